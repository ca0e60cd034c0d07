package projections_test

import (
	"cmp"
	"fmt"
	"strconv"
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func (w words) turn() events.TurnKey {
	key, _ := strconv.Atoi(w.get("turn"))
	return events.TurnKey(key)
}

// tokensUsed reports N tokens of input, and twice, three and four times as many of the other kinds.
func (s *scenario) tokensUsed(w words) events.Event {
	n, err := strconv.ParseInt(w[0], 10, 64)
	must(s.t, err)
	tokens := events.Tokens{Input: n, Output: 2 * n, CacheRead: 3 * n, CacheWrite: 4 * n}
	return events.TokensUsed{Uses: []events.Use{{At: cmp.Or(s.after(w, "at"), s.now), Turn: w.turn(), Tokens: tokens}}}
}

// printTokens prints the tokens of a session, of its receipts, and of each of some last stretches of time.
func (s *scenario) printTokens(id events.SessionID, windows words) {
	text := func(t *bus.Tokens) string {
		switch {
		case t == nil:
			return "null"
		case *t != bus.Tokens{Input: t.Input, Output: 2 * t.Input, CacheRead: 3 * t.Input, CacheWrite: 4 * t.Input}:
			return fmt.Sprint(*t)
		}
		return fmt.Sprint(t.Input)
	}
	view, _ := s.state.Session(id)
	line := "session=" + text(view.Tokens)
	for _, r := range s.state.Receipts(id) {
		line += " " + s.short(r.MessageID) + "=" + text(r.Tokens)
	}
	for _, window := range windows {
		line += " " + window + "=" + text(new(s.state.TokensSince(id, s.now.Add(-s.duration(window)))))
	}
	s.printf("%s", line)
}

func TestARemoteSendersReceiptHasTheTokens(t *testing.T) {
	s := newSender(t, "m")
	owners, _ := s.Receipt("m")
	owners.Revision, owners.Tokens = 2, &bus.Tokens{Input: 1, Output: 2, CacheRead: 3, CacheWrite: 4}
	frames, err := s.Decide(projections.OwnerReports{Owner: "there", Receipts: []bus.Receipt{s.PublicReceipt(owners)}}, s.now)
	must(t, err)
	s.log(events.BusSession, frames[0].Events...)
	if got, _ := s.Receipt("m"); got.Tokens == nil || *got.Tokens != *owners.Tokens {
		t.Errorf("the sender has %+v", got.Tokens)
	}
}
