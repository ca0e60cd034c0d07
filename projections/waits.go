package projections

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Waits has, for each session that is blocked in a wait, the sessions that it waits for.
type Waits map[events.SessionID][]events.SessionID

// Check refuses a wait that would close a circle. A session that waits is in the middle
// of a turn, so whatever it waits for must not be waiting for it.
func (w Waits) Check(waiter events.SessionID, targets []events.SessionID) error {
	unvisited := maps.Clone(w)
	for _, target := range targets {
		if circle := unvisited.path(target, waiter); circle != nil {
			return bus.Errorf(bus.CodeDeadlock, "this wait could never end: %s waits for %s", waiter, strings.Join(circle, ", which waits for "))
		}
	}
	return nil
}

// Recheck ends a wait that has begun and is part of a circle, which machines can close before they have heard of
// each other's waits. Only the session with the lowest id in the circle gives way.
func (w Waits) Recheck(waiter events.SessionID, targets []events.SessionID) error {
	higher := maps.Clone(w)
	maps.DeleteFunc(higher, func(other events.SessionID, _ []events.SessionID) bool { return other < waiter })
	if err := higher.Check(waiter, targets); err != nil {
		return bus.Errorf(bus.CodeDeadlock, "%v; a message that it waited for is still pending", err)
	}
	return nil
}

// Reached returns some sessions, and all that they wait for, directly or not.
func (w Waits) Reached(from []events.SessionID) (reached []events.SessionID) {
	seen := map[events.SessionID]bool{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if id := queue[0]; !seen[id] {
			seen[id], reached, queue = true, append(reached, id), append(queue, w[id]...)
		}
	}
	return reached
}

// path returns the chain of sessions by which from waits for to, or nil. It deletes the
// entries that it follows, since two machines may have closed a circle at the same moment.
func (w Waits) path(from, to events.SessionID) []string {
	if from == to {
		return []string{string(to)}
	}
	onward := w[from]
	delete(w, from)
	for _, next := range onward {
		if rest := w.path(next, to); rest != nil {
			return append([]string{string(from)}, rest...)
		}
	}
	return nil
}

var conditions = map[bus.Condition]func(bus.Session) bool{
	bus.UntilAlive:   func(v bus.Session) bool { return v.ExecutionState.Alive() },
	bus.UntilIdle:    func(v bus.Session) bool { return v.ExecutionState == bus.Idle },
	bus.UntilDrained: func(v bus.Session) bool { return v.IsDrained },
	bus.UntilGone:    func(v bus.Session) bool { return v.ExecutionState == bus.Gone },
}

// Condition returns the test that ends a wait for a session, or refuses the request.
func Condition(until bus.Condition) (func(bus.Session) bool, error) {
	if conditions[until] == nil {
		return nil, badRequest("until must be alive, idle, drained or gone")
	}
	return conditions[until], nil
}

// NotHeard returns another machine's session as it is shown when that machine has been asked for it, and has not answered.
// A link that is cut silently is noticed only when its lease ends, and until then the last view seems current.
func NotHeard(s bus.Session) bus.Session {
	if s.ExecutionState == bus.Unknown {
		return s
	}
	unknown := OutOfReach(s, time.Time{})
	unknown.StateReason = fmt.Sprintf("machine %s does not answer; the session was %s when that was last heard", s.Machine, s.ExecutionState)
	return unknown
}

// TimedOut is the error of a wait whose time has run out, given what it still waited for.
func TimedOut(pending error) error { return bus.Errorf(bus.CodeTimeout, "timed out: %v", pending) }

// Unmet says what a wait for a session still waits for, given the session as it was last seen.
func Unmet(request bus.WaitRequest, v bus.Session) error {
	if v.IsRemote && v.ExecutionState == bus.Unknown {
		return fmt.Errorf("%s is not known to be %s: %s", label(v), request.Until, v.StateReason)
	}
	if request.Until == bus.UntilAlive {
		return fmt.Errorf("no session %q is alive", request.Session)
	}
	return fmt.Errorf("%s is %s, and not %s", label(v), v.ExecutionState, request.Until)
}

// maxIDs bounds the receipts of one request.
const maxIDs = 10_000

// CheckReceiptRequest refuses a request for no receipts, or for too many.
func CheckReceiptRequest(request bus.ReceiptRequest) error {
	if len(request.IDs) == 0 || len(request.IDs) > maxIDs {
		return badRequest("give between 1 and %d message ids", maxIDs)
	}
	return nil
}

func isFinal(r bus.Receipt) bool { return r.State.Final() }

// AwaitedSessions returns the sessions that must each take a turn before a wait for receipts can end.
func AwaitedSessions(request bus.ReceiptRequest, receipts []bus.Receipt) (sessions []events.SessionID) {
	for _, r := range receipts {
		if !isFinal(r) {
			sessions = append(sessions, r.SessionID)
		}
	}
	// A wait for any of several receipts depends on a session only if all of them do.
	if sessions = slices.Compact(sessions); request.Any && (len(sessions) > 1 || slices.ContainsFunc(receipts, isFinal)) {
		return nil
	}
	return sessions
}

// WaitIsOver reports whether a wait for receipts has ended.
func WaitIsOver(request bus.ReceiptRequest, receipts []bus.Receipt) bool {
	pending, needsPerson := 0, false
	for _, r := range receipts {
		if !isFinal(r) {
			pending, needsPerson = pending+1, needsPerson || r.NeedsPerson
		}
	}
	return pending == 0 || request.Any && pending < len(receipts) || needsPerson && request.ReturnOnWaiting
}

// WaitAnswer returns the receipts that answer a wait: all of them, or with Any the first to settle.
func WaitAnswer(request bus.ReceiptRequest, receipts []bus.Receipt) []bus.Receipt {
	if settled := slices.DeleteFunc(slices.Clone(receipts), func(r bus.Receipt) bool { return !isFinal(r) }); request.Any && len(settled) > 0 {
		return []bus.Receipt{slices.MinFunc(settled, func(a, b bus.Receipt) int { return a.SettledAt.Compare(b.SettledAt.Time) })}
	}
	return receipts
}
