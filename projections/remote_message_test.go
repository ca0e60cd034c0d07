package projections_test

import (
	"bytes"
	"errors"
	"strings"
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
		m := events.BusMessage{ID: id, From: events.Party{Session: "parent"}, Body: "text of " + string(id)}
		s.log(events.BusSession, events.RemoteMessageStored{Message: m, To: events.Address{Machine: "there", Session: "worker"}})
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
	var snapshot bytes.Buffer
	err = s.Snapshot(&snapshot)
	if err == nil {
		s.State, err = projections.Restore("here", &snapshot)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

func reported(id events.MessageID, revision uint64, state bus.ReceiptState) events.Event {
	return events.RemoteReceiptChanged{ID: id, Revision: revision, Session: "worker", History: []events.Step{{At: 1, State: string(state)}}}
}

func TestARemoteMessageTakesItsOwnersReportsInOrder(t *testing.T) {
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
		if r, _ := s.Receipt(step.id); r.State != step.want || r.Machine != "there" || r.Preview != bus.Text("text of "+step.id) {
			t.Errorf("after %+v: %+v, want %s", step.event, r, step.want)
		}
	}
}

func TestPruningKeepsRemoteMessagesThatCallForSomething(t *testing.T) {
	s := newSender(t, "pending", "acked", "nacked")
	s.log(events.BusSession, reported("acked", 1, bus.Acked), reported("nacked", 1, bus.Nacked), events.RemoteBarrierRequested{ID: "barrier"})
	s.log(events.BusSession, events.Pruned{Before: s.now.Add(time.Hour)})
	for id, want := range map[events.MessageID]bool{"pending": true, "acked": false, "nacked": true} {
		if r, kept := s.Receipt(id); kept != want {
			t.Errorf("%s: %+v, %t", id, r, kept)
		}
	}
	nacked, _ := s.Receipt("nacked")
	resent, err := s.Decide(projections.Resend{Receipt: nacked, To: projections.Recipient{Session: bus.Session{Machine: "there", SessionID: "worker"}}}, s.now)
	if err != nil || resent[0].Events[0].(events.RemoteMessageStored).Message.Body != "text of nacked" {
		t.Errorf("the resend is %+v, %v", resent, err)
	}
	for stored := range s.PendingRemoteMessages {
		if stored.Message.Body != "text of pending" {
			t.Errorf("%+v is pending", stored)
		}
	}
	if callers := s.Callers(); len(callers) != 1 {
		t.Errorf("the barriers' callers are %+v", callers)
	}

	for _, e := range s.Entities() {
		if step, _ := s.Due(e, s.now); step != nil && e.Session() == "" {
			for _, frame := range step.Frames {
				s.log(frame.Session, frame.Events...)
			}
			if again, next := s.Due(e, s.now); again != nil || next != 0 {
				t.Errorf("%+v is still due", again)
			}
		}
	}
	if len(s.Receipts("parent")) != 1 {
		t.Errorf("the sender has %+v", s.Receipts("parent"))
	}
}

func TestAnOwnerThatPassesOverRequireCleanPassesNoBarrier(t *testing.T) {
	request, passed := bus.BarrierRequest{RequireClean: true}, bus.BarrierResult{OK: true, Machine: "there", SessionID: "w"}
	if err := projections.CheckConfirmed(request, passed); err == nil || !strings.Contains(err.Error(), "upgraded") {
		t.Errorf("an answer with no count gave %v", err)
	}
	passed.DirtyFiles = new(0)
	must(t, projections.CheckConfirmed(request, passed))
}

func TestALogThatHasLostFramesTakesNoMessageForUnsent(t *testing.T) {
	s := newSender(t)
	s.log(events.BusSession, events.RemoteMessageStored{Message: events.BusMessage{ID: "kept"}, To: events.Address{Machine: "there"}, Route: events.RouteLinkDown})
	r, _ := s.Receipt("kept")
	if !s.DecidesHere("cancel", r) {
		t.Fatalf("%+v cannot be cancelled here", r)
	}
	// The request has been routed, and the message then turns out to be one that may have left.
	s.DoubtDeliveries()
	if _, err := s.Decide(projections.Call{Verb: "cancel", Key: "key", Receipt: r, Request: bus.MessageRequest{}}, s.now); !errors.Is(err, projections.ErrHasLeft) {
		t.Errorf("the cancel gave %v", err)
	}
}

func TestAMessageInDoubtIsNeverLostFromSight(t *testing.T) {
	s := newSender(t, "back", "released")
	s.log(events.BusSession, events.Nacked{ID: "back", Reason: events.ReasonUnconfirmed}, events.Nacked{ID: "released", Reason: events.ReasonDropped})
	if page, _ := s.Report(bus.ReportRequest{}, projections.Fleet{}, s.now); len(page.Failed) != 2 || len(s.InDoubt()["there"]) != 2 {
		t.Errorf("the report has %+v, and in doubt are %v", page.Failed, s.InDoubt())
	}
	// Its owner had handed it back for a move, which this machine never completed.
	r, _ := s.Receipt("back")
	r.History, r.ResentAs = []bus.Change{{State: bus.Nacked, Reason: bus.ReasonMoved}}, events.DeriveID("moved away", "back")
	frames, err := s.Decide(projections.OwnerReports{Owner: "there", Receipts: []bus.Receipt{r}, Proofs: projections.Proofs{"back": events.DigestOf("text of back")}}, s.now)
	must(t, err)
	s.log(events.BusSession, frames[0].Events...)
	if r, _ = s.Receipt("back"); r.Reason != bus.ReasonMoved || !r.IsUnanswered || r.ResentAs != "" {
		t.Errorf("%+v", r)
	}
}
