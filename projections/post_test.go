package projections_test

import (
	"testing"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// sender is a log that goes through a snapshot after each frame.
type sender struct {
	*projections.State
	t   *testing.T
	now events.Time
}

func newSender(t *testing.T, ids ...events.MessageID) *sender {
	s := &sender{projections.New("here"), t, 1_000_000}
	s.log("parent", events.Quiet{})
	for _, id := range ids {
		mail := events.BusMessage{ID: id, From: events.Party{Session: "parent"}, Body: "text of " + string(id)}
		s.log(events.BusSession, events.RemoteMessageStored{Message: mail, To: events.Address{Machine: "there", Session: "worker"}})
	}
	return s
}

func (s *sender) log(session events.SessionID, list ...events.Event) {
	s.t.Helper()
	s.now = s.now.Add(time.Minute)
	_, err := s.Apply(events.Frame{Session: session, Seq: s.Seq(session) + 1, At: s.now, Events: list})
	if err != nil {
		s.t.Fatal(err)
	}
	data, err := s.Snapshot()
	if err == nil {
		s.State, err = projections.Restore("here", data)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

func reported(id events.MessageID, revision uint64, state bus.ReceiptState) events.Event {
	return events.RemoteReceiptChanged{ID: id, Revision: revision, Session: "worker", History: []events.Step{{At: 1, State: string(state)}}}
}

func TestPostedMailTakesItsOwnersReportsInOrder(t *testing.T) {
	s := newSender(t, "late", "restored", "abandoned")
	for _, step := range []struct {
		id    events.MessageID
		event events.Event
		want  bus.ReceiptState
	}{
		{"late", reported("late", 3, bus.Processing), bus.Processing},
		{"late", reported("late", 2, bus.Queued), bus.Processing},
		{"late", reported("late", 4, bus.Nacked), bus.Nacked},
		{"late", reported("late", 5, bus.Acked), bus.Nacked},
		{"restored", reported("restored", 9, bus.Retrying), bus.Retrying},
		{"restored", reported("restored", 4, bus.Acked), bus.Acked},
		{"restored", events.Nacked{ID: "restored", Reason: events.ReasonDropped}, bus.Acked},
		{"abandoned", events.RemoteReceiptChanged{ID: "abandoned", Revision: 1}, bus.Stored},
		{"abandoned", events.Nacked{ID: "abandoned", Reason: events.ReasonDropped}, bus.Nacked},
		{"abandoned", reported("abandoned", 4, bus.Acked), bus.Nacked},
	} {
		s.log(events.BusSession, step.event)
		if _, r, _ := s.Post(step.id); r.State != step.want || r.Machine != "there" || r.Preview != bus.Text("text of "+step.id) {
			t.Errorf("after %+v: %+v, want %s", step.event, r, step.want)
		}
	}
}

func TestPruningKeepsPostedMailThatCallsForSomething(t *testing.T) {
	s := newSender(t, "pending", "acked", "owed")
	s.log(events.BusSession, reported("acked", 1, bus.Acked), reported("owed", 1, bus.Nacked), events.RemoteBarrierRequested{ID: "barrier"})
	s.PruneAhead(s.now.Add(time.Hour))
	s.log(events.BusSession, events.Pruned{Before: s.now.Add(time.Hour)})
	for id, want := range map[events.MessageID]bool{"pending": true, "acked": false, "owed": true} {
		if p, _, kept := s.Post(id); kept != want || kept && p.Message.Body != "text of "+string(id) {
			t.Errorf("%s: %+v, %t", id, p, kept)
		}
	}
	if barriers := s.AskedBarriers(); len(barriers) != 1 {
		t.Errorf("the barriers are %+v", barriers)
	}

	due, _ := s.PostNotices(s.now)
	for _, addition := range due {
		s.log(addition.Session, addition.Events...)
	}
	if again, more := s.PostNotices(s.now); len(again) > 0 || more || len(s.Receipts("parent")) != 1 {
		t.Errorf("the sender has %+v, and %+v is still due", s.Receipts("parent"), again)
	}
}
