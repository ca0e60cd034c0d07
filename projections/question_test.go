package projections_test

import (
	"maps"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// ask prints the answer of a rule that logs nothing, or its refusal.
func (s *scenario) ask(question string, w words) {
	var answer []string
	var err error
	switch question {
	case "session":
		found := projections.Resolve(s.state.Views(), w[0])
		var view bus.Session
		view, err = projections.OnlySession(w[0], found, nil)
		answer = append(answer, string(view.SessionID)+word(s.state.IsSureSession(w[0], found), "whatever old files hold"))
	case "message":
		var r bus.Receipt
		r, err = projections.OnlyReceipt(s.id(w[0]), s.state.Find(s.id(w[0]), w.has("member")))
		answer = append(answer, string(r.MessageID)+"@"+string(r.Machine))
	case "ls":
		var selects func(*bus.Session) bool
		selects, err = projections.Selection(bus.Filter{All: w.has("all"), State: bus.ExecutionState(w.get("state")), Repo: w.get("repo")}, s.now.Std())
		for _, e := range entities(s.state) {
			if view := s.state.Current(e.Session()); err == nil && e == projections.SessionEntity(e.Session()) && selects(&view) {
				answer = append(answer, string(view.SessionID))
			}
		}
	case "until":
		var met func(bus.Session) bool
		if met, err = projections.Condition(bus.Condition(w[1])); err == nil && !met(s.state.Current(events.SessionID(w[0]))) {
			err = projections.TimedOut(projections.Unmet(bus.WaitRequest{Session: w[0], Until: bus.Condition(w[1])}, s.state.Current(events.SessionID(w[0]))))
		}
		answer = append(answer, "met")
	case "may-wait":
		// Each word is WAITER>TARGET. The last is the new wait.
		waits := projections.Waits{}
		for _, pair := range w {
			waiter, target, _ := strings.Cut(pair, ">")
			err = waits.Check(events.SessionID(waiter), []events.SessionID{events.SessionID(target)})
			waits[events.SessionID(waiter)] = append(waits[events.SessionID(waiter)], events.SessionID(target))
		}
		answer = append(answer, "yes")
	case "gives-way":
		// Each word is WAITER>TARGET, and all the waits have begun.
		waits := projections.Waits{}
		for _, pair := range w {
			waiter, target, _ := strings.Cut(pair, ">")
			waits[events.SessionID(waiter)] = append(waits[events.SessionID(waiter)], events.SessionID(target))
		}
		answer = append(answer, "gives way:")
		for _, waiter := range slices.Sorted(maps.Keys(waits)) {
			if waits.Recheck(waiter, waits[waiter]) != nil {
				answer = append(answer, string(waiter))
			}
		}
	case "await":
		request := bus.ReceiptRequest{Any: w.has("any"), ReturnOnWaiting: w.has("return-on-waiting")}
		var receipts []bus.Receipt
		for name := range strings.SplitSeq(w[0], ",") {
			receipts = append(receipts, s.receipt(name))
		}
		if !projections.WaitIsOver(request, receipts) {
			s.printf("waits, and needs the sessions %v", projections.AwaitedSessions(request, receipts))
			return
		}
		for _, r := range projections.WaitAnswer(request, receipts) {
			answer = append(answer, string(r.MessageID))
		}
	case "barriers":
		list := s.state.Barriers(bus.BarriersRequest{Since: s.span(w, "since")}, s.now)
		for _, b := range list {
			s.printf("%s on %s@%s by %s: %s%s%s", b.ID, b.SessionID, b.Machine, b.Holder.Name, b.State, word(b.Reason != "", "(%s)", b.Reason), word(b.Detail != "", "- %s", b.Detail))
		}
		answer = append(answer, word(true, "%d listed", len(list))[1:])
	case "accounts":
		s.printAccounts(w)
		return
	case "report":
		s.printReport(w)
		return
	case "accepted":
		answer, err = []string{"yes"}, s.state.CheckAccepted(events.Machine(w[0]))
	default:
		s.t.Fatalf("unknown question %q", question)
	}
	if err != nil {
		s.printf("refused (%s): %v", bus.ErrorOf(err).Code, err)
	} else {
		s.printf("%s", strings.Join(answer, " "))
	}
}
