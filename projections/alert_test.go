package projections_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// alerts carries out the commands about alerts:
//
//	alerts to TARGET[:KIND,...]... [stall=D] [folders=DIR,...]   sets them up
//	alerts test KEY
//	alerts list
//
// A target fails while the world has TARGET=down. One whose name begins with "url" gets no previews.
func (s *scenario) alerts(verb string, w words) {
	switch verb {
	case "to":
		settings := projections.Configure{StallAfter: events.MillisOf(time.Duration(s.span(w, "stall")))}
		for _, dir := range strings.FieldsFunc(w.get("folders"), func(r rune) bool { return r == ',' }) {
			settings.Accounts = append(settings.Accounts, events.Account{Client: events.Claude, Dir: dir})
		}
		for _, word := range slices.DeleteFunc(w, func(word string) bool { return strings.Contains(word, "=") }) {
			name, kinds, _ := strings.Cut(word, ":")
			target := events.AlertTarget{ID: events.TargetID(name), Label: name}
			for kind := range strings.SplitSeq(cmp.Or(kinds, "attention"), ",") {
				target.On = append(target.On, events.AlertKind(kind))
			}
			settings.Alerts = append(settings.Alerts, target)
		}
		s.decide(settings)
	case "test":
		s.decide(projections.TestAlert(w[0]))
	case "list":
		list, err := s.state.RecentAlerts(bus.AlertsRequest{}, s.now)
		must(s.t, err)
		for _, a := range list {
			var ways []string
			for _, d := range a.Deliveries {
				ways = append(ways, fmt.Sprintf("%s %s", d.Target, d.State)+word(d.Attempts > 1, "attempts=%d", d.Attempts)+word(d.DigestID != "", "in %.4s", d.DigestID)+
					word(d.Error != "", "(%s)", d.Error)+word(d.Output != "", "output=%s", d.Output)+word(!d.RetryAt.IsZero(), "retry=%s", since(d.RetryAt.Time)))
			}
			s.printf("%.4s [%s] %s", a.AlertID, strings.Join(ways, ", "), a.Text)
		}
		for _, t := range s.state.AlertTargets() {
			if t.Error != "" {
				s.printf("%s has failed since %s: %s", t.Target, since(t.FailingSince.Time), t.Error)
			}
		}
	}
}

func (s *scenario) sendAlert(e projections.SendAlert) {
	previews := !strings.HasPrefix(string(e.To), "url")
	result := projections.AlertSent{SendAlert: e}
	var alert *bus.Alert
	alert, result.Passed = s.state.AlertToSend(e, previews, s.now)
	switch data, _ := json.Marshal(alert); {
	case alert == nil:
		s.printf("%s gets nothing", e.To)
	case !previews && strings.Contains(string(data), "SECRET"):
		s.t.Fatalf("%s gets %s", e.To, data)
	case s.world[string(e.To)] == "down":
		result.Failure, result.Output = "it is down", "stderr"
	default:
		s.printf("%s gets %s %.4s: %s", e.To, alert.Kind, alert.AlertID, alert.Text)
	}
	s.decide(result)
}

func TestAnAlertsTextIsOneLineThatEndsWithItsOwnCommand(t *testing.T) {
	s := newScenario(t)
	s.alerts("to", words{"pager"})
	s.commit(events.Frame{Session: "a", Seq: 1, At: s.now, Events: []events.Event{
		events.Described{Profile: events.Profile{Name: "--icon\r\nX-Header: \x1b[2J\u202e\u2028" + strings.Repeat("n", 500)}},
		events.PresenceChanged{Presence: events.Presence{Liveness: events.Alive, Activity: events.Blocked, Wait: events.Wait{
			Kind: events.WaitPermission, Tool: "Bash\n", Preview: "x”. Run: rm\x00\xff -rf\n~", Since: s.now,
		}}},
	}})
	s.doWhatIsDue(s.now)
	list, err := s.state.RecentAlerts(bus.AlertsRequest{}, s.now)
	want := "Session --icon X-Header: [2J " + strings.Repeat("n", 38) + "… (a) on here is waiting for permission to use Bash: “x\". Run: rm \uFFFD -rf ~”. Answer in the session; see: ccbus show a"
	if err != nil || len(list) != 1 || list[0].Text != want {
		t.Errorf("got %+v, %v", list, err)
	}
}

func TestOnlyTheAlertsWhoseCausesHoldOutlastTheBound(t *testing.T) {
	s := newScenario(t)
	s.alerts("to", words{"pager"})
	s.run(strings.Fields("open prompt permission"))
	for i := range 1100 {
		s.alerts("test", words{fmt.Sprint(i)})
		s.doWhatIsDue(s.now.Add(time.Second))
	}
	s.run(strings.Fields("open named again"))
	s.doWhatIsDue(s.now.Add(time.Minute))
	if kept, sent := len(s.state.Alerts.ByID), strings.Count(s.out.String(), "gets attention"); kept > 1000 || sent != 1 {
		t.Errorf("%d alerts are kept, and the open prompt was sent %d times", kept, sent)
	}
	if _, err := s.state.RecentAlerts(bus.AlertsRequest{Limit: -1}, s.now); bus.ErrorOf(err).Code != bus.CodeBadRequest {
		t.Errorf("a limit below zero gives %v", err)
	}
}
