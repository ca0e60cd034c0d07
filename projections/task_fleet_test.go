package projections_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// fleetReach has a machine "up" that is in reach, "new" whose sessions are not read yet, "away" that has stopped, and "left".
func fleetReach() projections.Reach {
	return connectedLink().Reach([]projections.MemberFacts{
		{Name: "up", Last: heartbeatSaying(projections.HeartbeatUp), Live: true, InReach: true},
		{Name: "new", Last: heartbeatSaying(projections.HeartbeatUp), Live: true},
		{Name: "away", Last: heartbeatSaying(projections.HeartbeatStopped), Heard: heardAt},
		{Name: "left", Last: heartbeatSaying(projections.HeartbeatLeft)},
	})
}

func hubTask(id bus.TaskID, owner bus.Machine, state bus.TaskState) bus.Task {
	return bus.Task{TaskID: id, Name: strings.TrimRight(string(id), "12"), Machine: owner, State: state, History: []bus.TaskChange{{State: state}}, SettledAt: bus.Time{Time: heardAt}}
}

func TestATaskIsUnknownWhileItsOwnerIsOutOfReach(t *testing.T) {
	reach := fleetReach()
	needy, sent := hubTask("a", "away", bus.TaskPending), hubTask("a", "away", bus.TaskPending)
	needy.NeedsPerson, needy.IsBlocked, needy.Detail, sent.History = true, true, "it asks", nil
	for _, kept := range []bus.Task{
		sent, hubTask("a", reach.Self, bus.TaskWorking), hubTask("a", "up", bus.TaskWorking), hubTask("a", "new", bus.TaskWorking), hubTask("a", "away", bus.TaskFailed),
	} {
		if got := reach.Task(kept); got.State != kept.State || got.Detail != "" || got.IsRemote != (kept.Machine != reach.Self) {
			t.Errorf("%+v is shown as %+v", kept, got)
		}
	}
	for want, got := range map[string]bus.Task{
		"(its daemon was stopped); the task was pending and needed a person when that was last heard, at " + heardAt.UTC().Format(time.RFC3339) + ": it asks": reach.Task(reach.Task(needy)),
		"(it is no member of the hub); the task was landing when that was last heard":                                                                         reach.Task(hubTask("a", "revoked", bus.TaskLanding)),
		"(this machine is no member of a hub); the task was working when that was last heard":                                                                 projections.Reach{Self: "me"}.Task(hubTask("a", "up", bus.TaskWorking)),
	} {
		if got.State != bus.TaskUnknown || got.NeedsPerson || got.IsBlocked || string(got.Detail) != "machine "+string(got.Machine)+" is out of reach "+want {
			t.Errorf("want %q, got %+v", want, got)
		}
	}
}

// withTasks returns the state of the machine "me" with pending tasks, each named as its id.
func withTasks(t *testing.T, ids ...bus.TaskID) *projections.State {
	st, frame := projections.New("me"), events.Frame{Session: events.BusSession, Seq: 1, At: events.At(heardAt)}
	for _, id := range ids {
		frame.Events = append(frame.Events, events.TaskAdded{OfTask: events.OfTask{Task: id}, TaskName: string(id), Body: "text", Terms: events.TaskTerms{Repo: "/repo"}})
	}
	_, err := st.Apply(frame)
	must(t, err)
	return st
}

func TestEachTaskOfTheFleetIsListedAndFoundOnce(t *testing.T) {
	st, leftover := withTasks(t, "own"), hubTask("moved", "away", bus.TaskCancelled)
	leftover.MovedTo = "up"
	f := projections.Fleet{Reach: fleetReach(), Tasks: []bus.Task{
		hubTask("own", "up", bus.TaskWorking), leftover, hubTask("moved", "up", bus.TaskWorking), hubTask("gone", "left", bus.TaskFailed),
		hubTask("api1", "up", bus.TaskDone), hubTask("api2", "away", bus.TaskFailed),
	}}
	f.Reach.Self = "me"
	for want, request := range map[string]bus.TasksRequest{
		"api2@away moved@up own@me ": {}, "api2@away api1@up moved@up own@me ": {All: true}, "api2@away ": {All: true, Machine: "away"},
	} {
		var got string
		for _, task := range st.FleetTasks(request, f, events.At(heardAt.Add(25*time.Hour))).Tasks {
			got += fmt.Sprintf("%s@%s ", task.TaskID, task.Machine)
		}
		if got != want {
			t.Errorf("%+v lists %q, want %q", request, got, want)
		}
	}
	for query, want := range map[string]bus.Machine{"moved": "up", "api@away": "away", "api1": "up", "own@me": "me"} {
		if got, err := st.FindFleetTask(query, f); err != nil || got.Machine != want {
			t.Errorf("%s gives %+v, %v", query, got, err)
		}
	}
	_, err := st.FindFleetTask("api", f)
	wantCoded(t, "a name on two machines", err, bus.ErrBadRequest, "api2@away")
	_, err = st.FindFleetTask("api", projections.Fleet{Unread: errors.New("it is down")})
	wantCoded(t, "with no hub", err, bus.ErrUnavailable, "cannot be read: it is down")
}

func TestAReportHasWhatNeedsAPersonOnOtherMachines(t *testing.T) {
	asks, old := hubTask("asks", "up", bus.TaskWorking), hubTask("old", "up", bus.TaskDone)
	asks.NeedsPerson, asks.SessionID, old.SettledAt = true, "worker", bus.Time{Time: heardAt.Add(-48 * time.Hour)}
	session := func(id bus.SessionID, task bus.TaskID, attention bus.Attention) bus.Session {
		return bus.Session{SessionID: id, Machine: "up", TaskID: task, Attention: attention, UnansweredCount: 1, LastActivityAt: bus.Time{Time: heardAt}}
	}
	r, _ := withTasks(t).Report(bus.ReportRequest{}, projections.Fleet{
		Reach: fleetReach(), Tasks: []bus.Task{asks, old, hubTask("done", "away", bus.TaskDone), hubTask("lost", "away", bus.TaskWorking)},
		Sessions: []bus.Session{
			session("worker", "asks", bus.AttentionQuestion), session("stuck", "", bus.AttentionWaiting), session("fine", "", ""), session("deaf", "", bus.AttentionUnanswered),
		},
	}, events.At(heardAt))
	var got []string
	for i, list := range [][]bus.ReportItem{r.NeedsPerson, r.Failed, r.Pending, r.Done} {
		for _, item := range list {
			got = append(got, fmt.Sprintf("%d %s %s: %s", i, item.State, item.Attention, item.Next))
		}
	}
	for _, absent := range r.OutOfReach {
		got = append(got, fmt.Sprintf("%s: %s", absent.Machine, absent.Detail))
	}
	if want := `0  waiting: ccbus show stuck@up
0 working question: ccbus task show asks@up
1  unanswered: ccbus receipts deaf@up
2 unknown : ccbus task show lost@away
3 done : ccbus task show done@away
away: its daemon was stopped
new: its views are still being read`; strings.Join(got, "\n") != want {
		t.Errorf("the report has\n%s", strings.Join(got, "\n"))
	}
}

func TestARelayTellsEachChangeOnceAndLeavesNothingStale(t *testing.T) {
	st, now := withTasks(t, "own"), events.At(heardAt)
	var relay projections.TaskRelay
	var stream []bus.Task
	want := func(step string, views []bus.Task, words string) {
		t.Helper()
		var got string
		for _, view := range views {
			if got += fmt.Sprintf("%s %s;", view.Name, view.State); len(stream) > 0 && view.Revision <= stream[len(stream)-1].Revision {
				t.Errorf("%s: the revision of %s has not risen", step, view.Name)
			}
			stream = append(stream, view)
		}
		if got != words {
			t.Errorf("%s gives %q, want %q", step, got, words)
		}
	}
	f := projections.Fleet{Reach: fleetReach(), Tasks: []bus.Task{hubTask("a", "up", bus.TaskWorking), hubTask("b", "up", bus.TaskDone)}}
	f.Tasks[0].Revision, f.Tasks[1].Revision = 1, 1
	relay.Begin(nil)
	want("the start", relay.Update(st, f, nil, now), "a working;b done;")
	want("no change", relay.Update(st, f, nil, now), "")
	want("a sent task", relay.Pass([]bus.Task{hubTask("sent", "away", bus.TaskWorking)}, "me", now), "sent unknown;")
	if kept := relay.FromHub(); len(kept) != 2 || kept[0].Name == "sent" || kept[1].Name == "sent" {
		t.Errorf("after a rewrite it publishes %+v", kept)
	}
	want("the end", relay.End(st, now), "a unknown;")

	relay, now = projections.TaskRelay{}, now.Add(time.Second)
	relay.Begin(stream)
	want("a restart", relay.Update(st, f, nil, now), "a working;")
	want("a removal", relay.Update(st, projections.Fleet{Reach: f.Reach}, f.Tasks, now), "a cancelled;")
	if own := relay.Pass(st.TaskViews(), "me", now); own[0].Revision != 1 || own[0].IsRemote {
		t.Errorf("this machine's task is published as %+v", own[0])
	}
}
