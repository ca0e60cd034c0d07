package projections

import (
	"cmp"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// recentAlerts is how many alerts are listed by default.
const recentAlerts = 20

// RecentAlerts returns the latest alerts, the newest first.
func (st *State) RecentAlerts(request bus.AlertsRequest, now events.Time) ([]bus.SentAlert, error) {
	if request.Limit < 0 || request.Limit > maxAlerts {
		return nil, badRequest("limit must be between 1 and %d", maxAlerts)
	}
	list := []bus.SentAlert{}
	for _, a := range slices.Backward(lastOf(st.Alerts.inOrder(func(*alert) bool { return true }), cmp.Or(request.Limit, recentAlerts))) {
		list = append(list, st.sentAlert(a, now))
	}
	return list, nil
}

// TestedAlert returns the alert of a [TestAlert], and whether every attempt to send it has ended.
func (st *State) TestedAlert(id events.AlertID, now events.Time) (_ bus.SentAlert, ended bool) {
	a := cmp.Or(st.Alerts.ByID[id], &alert{Cause: events.AlertCause{ID: id, Kind: events.AlertTest}, At: now})
	return st.sentAlert(a, now), !slices.ContainsFunc(a.Deliveries, (*alertDelivery).pending)
}

// AlertTargets describes where alerts go.
func (st *State) AlertTargets() []bus.AlertTarget {
	list := []bus.AlertTarget{}
	for _, t := range st.Alerts.Targets {
		list = append(list, bus.AlertTarget{
			Target: t.Label, On: t.On, Error: bus.Text(t.Failure), FailingSince: TimeOf(t.FailingSince), LastArrivedAt: TimeOf(t.ArrivedAt),
		})
	}
	return list
}

func (st *State) sentAlert(a *alert, now events.Time) bus.SentAlert {
	sent := bus.SentAlert{Deliveries: []bus.AlertDelivery{}}
	sent.Alert, _ = st.renderAlert(a, true, now)
	for _, d := range a.Deliveries {
		view := bus.AlertDelivery{Target: d.Label, State: d.State, Attempts: d.Attempts, Error: bus.Text(d.Failure), Output: bus.Text(d.Output)}
		switch {
		case d.State == bus.AlertArrived:
			view.ArrivedAt = TimeOf(d.EndedAt)
		case d.pending() && !d.InFlight && d.Attempts > 0:
			view.RetryAt = TimeOf(d.due(now))
		}
		if d.Sending != a.Cause.ID && d.State != bus.AlertPassed {
			view.DigestID = bus.Text(d.Sending)
		}
		sent.Deliveries = append(sent.Deliveries, view)
	}
	return sent
}

// renderAlert also returns the alert's part in the text of a digest.
func (st *State) renderAlert(a *alert, previews bool, now events.Time) (_ bus.Alert, brief string) {
	c := a.Cause
	view := bus.Alert{AlertID: c.ID, Kind: c.Kind, Attention: bus.Attention(c.Attention), MessageID: c.Message, At: TimeOf(a.At)}
	s, t := st.Sessions[c.Session], st.tasksByID[c.Task]
	if t != nil {
		s = st.workerSession(t)
	} else if s != nil {
		t = s.task
	}
	present, holds := st.findCause(c, now)
	if holds {
		c.Tool = present.Tool
	}
	var quote string
	if s != nil {
		if view.Session = new(PublicSession(s.view)); previews {
			view.Session, quote = new(s.view), s.quoteFor(c, holds && c.Task == "")
		}
	}
	if t != nil {
		if view.Task = new(PublicTask(t.view)); previews {
			view.Task = new(t.view)
		}
		if c.Task != "" && holds {
			quote = string(view.Task.Detail)
		}
	}
	switch {
	case c.Task != "" && t != nil, t != nil && sharedNeed(c) != "" && (!t.isOver() || a.At <= t.SettledAt):
		view.Text, brief = st.taskAlertText(t, c, quote)
	case s != nil:
		view.Text, brief = st.alertText(c, *view.Session, quote)
	default:
		view.Text = st.textWithoutSession(c)
		brief = view.Text
	}
	return view, brief
}

// quoteFor returns the text that goes with a cause, if the session still has it.
func (s *session) quoteFor(c events.AlertCause, holds bool) string {
	switch m, attention := s.byID[c.Message], bus.Attention(c.Attention); {
	case m != nil && attention == bus.AttentionQuestion:
		return m.Cause
	case m != nil:
		return m.Preview
	case holds && attention == bus.AttentionWaiting:
		return s.Presence.Wait.Preview
	case holds && attention == bus.AttentionBlocked:
		return s.Last.Error
	}
	return ""
}
