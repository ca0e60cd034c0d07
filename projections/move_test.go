package projections_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// move serves "call move TO from=SESSION" or "call move TO ids=A,B" as the daemon would. With "cut" the request is lost
// after its first decision. waiter=SESSION waits for awaits=A,B, and with behind=SESSION that one waits for the waiter.
// A message's name gains a ' with each move. With - for TO, back=A,B asks for those messages to be handed back.
func (s *scenario) move(key events.RequestKey, by events.Party, w words) {
	c := projections.Move{Key: key, By: by, To: s.destination(w[0], w), From: s.recipient(w.get("from"), w).Session, Receipts: s.receiptsNamed(w.get("ids"))}
	if back := w.get("back"); back != "" {
		c.HandBack = &projections.HandBack{}
		for _, r := range s.receiptsNamed(back) {
			c.HandBack.IDs = append(c.HandBack.IDs, r.MessageID)
		}
	}
	if waiter := events.SessionID(w.get("waiter")); waiter != "" {
		c.Waits = projections.Waits{events.SessionID(w.get("behind")): {waiter}}
		c.Waiting = []projections.ReceiptWait{{Waiter: waiter, Request: bus.ReceiptRequest{Any: w.has("any")}, Receipts: s.receiptsNamed(w.get("awaits"))}}
	}
	for v := range s.state.Views() {
		for _, r := range s.state.PendingReceipts(v.SessionID) {
			s.names[projections.ResendID(r)] = s.short(r.MessageID) + "'"
			s.away(r.MessageID)
		}
	}
	for {
		frames, _ := s.state.Decide(c, s.now)
		if !s.decide(c) {
			s.decide(projections.GiveUpMove{Move: c})
			return
		}
		if c.Asked = projections.AskedBack(frames); w.has("cut") {
			return
		} else if c.Asked == "" {
			break
		}
		s.doWhatIsDue(s.now)
	}
	var moved []string
	answer := s.state.MoveAnswer(c)
	if c.HandBack != nil {
		answer = s.state.HandedBack(by.Machine, *c.HandBack)
	}
	for _, r := range answer {
		moved = append(moved, s.short(r.MessageID))
	}
	s.printf("answers %v", moved)
}

// showMove prints what "follow MESSAGE", "next SESSION" or "inbox SESSION" asks for.
func (s *scenario) showMove(what, name string) {
	switch what {
	case "follow":
		first := s.receipt(name)
		last := s.state.Followed(first)
		s.printf("%s@%s %s%s%s", s.short(last.MessageID), last.SessionID, receiptWords(last), word(last.From != first.From, "from another sender"), word(first.IsUnanswered, "unanswered"))
	case "next":
		for _, r := range s.state.PendingReceipts(events.SessionID(name)) {
			s.printf("%s: %s", s.short(r.MessageID), s.state.OptionsOf(r.MessageID, epoch))
		}
	case "inbox":
		view, _ := s.state.Session(events.SessionID(name))
		s.printf("%s", cmp.Or(view.InboxProblem, "no problem"))
	}
}

func TestAMoveThatDoesNotFitChangesNothing(t *testing.T) {
	s := newScenario(t)
	var many []string
	for i := range projections.MaxPending - 1 {
		many = append(many, fmt.Sprint("send old", i))
	}
	for _, command := range []string{"a ended; send m1; send m2", "b ended; " + strings.Join(many, "; "), "call move b from=a"} {
		s.run(strings.Fields(command))
	}
	if !strings.HasSuffix(s.out.String(), "refused (inbox_full): b has 999 messages pending, and no room for 2 more: the limit is 1000\n") || len(s.state.PendingReceipts("a")) != 2 {
		t.Errorf("two were not refused: %v", s.state.PendingReceipts("a"))
	}
	if s.run(strings.Fields("call move b ids=m1")); len(s.state.PendingReceipts("b")) != projections.MaxPending {
		t.Error("one did not fit")
	}
}
