package projections

import (
	"fmt"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Verb names a request of the API.
type Verb string

// Call is the command for a verb whose whole work is one decision. The file that holds
// the verb's rule registers it with [rule], and the daemon needs no code for it.
type Call struct {
	Verb Verb
	// Key is the same when the caller repeats the request because the answer was lost.
	Key events.RequestKey
	By  events.Party
	// Session or Receipt is what the request names, if the verb's declaration has a target.
	Session events.SessionID
	Receipt bus.Receipt
	// Request is the verb's request type from package bus.
	Request any
}

// verbRule is the two functions of a verb, without their types.
type verbRule struct {
	decide func(*decision, Call) error
	answer func(*State, Call) any
}

var verbRules = map[Verb]verbRule{}

// rule registers how a verb is decided, and how it is answered once that decision is in the log.
func rule[Request, Answer any](verb Verb, decide func(*decision, Call, Request) error, answer func(*State, Call, Request) Answer) {
	verbRules[verb] = verbRule{
		func(d *decision, c Call) error { return decide(d, c, c.Request.(Request)) },
		func(st *State, c Call) any { return answer(st, c, c.Request.(Request)) },
	}
}

// HasRule reports whether a verb can be decided as a Call.
func HasRule(verb Verb) bool { return verbRules[verb].decide != nil }

// decide runs the verb's rule once for each Key. Otherwise a forced release that is repeated
// would free the next holder's claim, and an unseal would break the next barrier.
func (c Call) decide(d *decision) error {
	if !HasRule(c.Verb) {
		return fmt.Errorf("the verb %s has no rule", c.Verb)
	}
	if d.served(c.Key) != nil {
		return nil
	}
	err := verbRules[c.Verb].decide(d, c)
	served := events.RequestServed{Key: c.Key, Changed: len(d.frames) > 0}
	if !served.Changed {
		d.log(events.BusSession)
	}
	// The event joins the last frame, because a second frame would need a batch, which is slower.
	last := &d.frames[len(d.frames)-1]
	last.Events = append(last.Events, served)
	return err
}

// Answer returns the answer to a call that has been decided and applied.
func (st *State) Answer(c Call) any { return verbRules[c.Verb].answer(st, c) }

// sessionOf answers a call with its session, or with the session that replaced it.
func sessionOf[Request any](st *State, c Call, _ Request) bus.Session { return st.Current(c.Session) }

// receiptOf answers a call with its receipt as that now stands.
func receiptOf[Request any](st *State, c Call, _ Request) bus.Receipt { return st.Latest(c.Receipt) }

// servedRequest is a call that has been carried out.
type servedRequest struct {
	Key     events.RequestKey `msgpack:"key"`
	Changed bool              `msgpack:"changed,omitempty"`
	At      events.Time       `msgpack:"at"`
	Bid     events.BidID      `msgpack:"bid,omitempty"`
}

// repeatWithin is how long a request's key is remembered at least.
const repeatWithin = 24 * time.Hour

var requestKind = kind{
	apply:      func(f *fold, _ *session, e events.Event) { noteServed(f, e) },
	applyToBus: noteServed,
	prune: func(st *State, before events.Time) {
		st.Served = shrunk(st.Served, func(r servedRequest) bool { return r.At < before.Add(-repeatWithin) })
	},
}

func noteServed(f *fold, e events.Event) {
	if e, ok := e.(events.RequestServed); ok {
		f.Served = slices.DeleteFunc(f.Served, func(r servedRequest) bool { return f.now.Sub(r.At) > repeatWithin })
		f.Served = append(f.Served, servedRequest{e.Key, e.Changed, f.now, e.Bid})
	}
}

func (st *State) served(key events.RequestKey) *servedRequest {
	if i := slices.IndexFunc(st.Served, func(r servedRequest) bool { return r.Key == key }); i >= 0 {
		return &st.Served[i]
	}
	return nil
}

// DecidesHere reports whether this machine's log settles a verb for a message that another
// machine owns, so that the request need not go there.
func (st *State) DecidesHere(verb Verb, r bus.Receipt) bool {
	p := st.remoteMessageOf(r)
	return verb == "cancel" && (r.State.Final() || p != nil && p.location() == bus.AtSender) || verb == "dismiss" && p != nil && p.Abandoned || verb == "resend" && p != nil
}
