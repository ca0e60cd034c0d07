package projections

import (
	"cmp"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// RaiseBarrier seals a session, and has its barrier wait until the session is drained.
// A request that is repeated takes up the barrier with its id, or gets the verdict if that has ended.
type RaiseBarrier struct {
	Session events.SessionID
	Request bus.BarrierRequest
	By      events.Party
	// Caller is zero if the caller's process is not known. The barrier then ends with its request.
	Caller events.Process
	// Key, Run and Awaited are as in events.BarrierTerms.
	Key     events.RequestKey
	Run     string
	Awaited []events.MessageID
	Disk    Disk
}

func (c RaiseBarrier) decide(d *decision) error {
	r := c.Request
	if err := checkBarrier(r); err != nil {
		return err
	}
	s, own := d.standing(c.Session, r.ID)
	switch v := d.lastVerdict(s.id, r.ID); {
	case v == nil || v.Void:
	case v.Key == c.Key, c.repeats(v, s) && s.IsDrained:
		return nil
	case c.repeats(v, s):
		return conflict("the barrier %.80q has already held through its command, but %s is not drained just now: %s; try again once it is", r.ID, label(s.view), d.undrained(s))
	}
	if own == nil && s.Seal.Barrier != nil || own != nil && own.Terms.Key != c.Key && (isOtherProcess(own.Caller, c.Caller) || !own.isFromMachineOf(c.By)) {
		return anotherBarrier(s)
	}
	final := c.finalID(d.State, s, own)
	if own != nil && own.finalID() != final {
		d.withdrawFinal(own)
	}
	d.log(s.id, events.BarrierRaised{ID: r.ID, By: c.By, Caller: c.Caller, Final: final, Terms: c.terms()})
	if r.Final != "" && own == nil {
		return c.Disk.check(2 * len(r.Final))
	}
	return nil
}

func anotherBarrier(s *session) error {
	return bus.Errorf(bus.CodeSealed, "another barrier is in progress on %s; wait for it, or end it with `ccbus unseal %[1]s`", s.id)
}

// isFromMachineOf reports whether a barrier was raised on a caller's machine. Only that machine knows if the
// holder lives, so a caller on another must neither resume the barrier nor end it, even under the same id.
func (b *barrier) isFromMachineOf(caller events.Party) bool {
	return b.By.Remote == caller.Remote && (!caller.Remote || b.By.Machine == caller.Machine)
}

func (c RaiseBarrier) terms() events.BarrierTerms {
	r := c.Request
	return events.BarrierTerms{
		Key: c.Key, Run: c.Run, Final: r.Final, Expect: r.Expect, RequirePushed: r.RequirePushed, RequireClean: r.RequireClean, Hold: r.Hold,
		Timeout: events.MillisOf(time.Duration(r.Timeout)), Awaited: c.Awaited,
	}
}

// repeats reports whether a request asks again for a barrier that has held through its command, with no
// message taken since. Such a request raises no barrier, so that the command does not run twice.
func (c RaiseBarrier) repeats(v *verdict, s *session) bool {
	return c.Request.Hold && v.OK && v.Acted && v.Checks == checksOf(c.terms()) &&
		v.Session == s.id && s.Seal.Barrier == nil && s.EffectiveGeneration <= v.Generation
}

// isOtherProcess reports whether a barrier's holder is known, and is not the caller. The caller must
// not resume such a barrier, since both would then run their commands.
func isOtherProcess(holder, caller events.Process) bool {
	return holder != events.Process{} && holder != caller
}

// finalID returns the id for the request's final message. An earlier one counts if its barrier is resumed, is repeated while
// its seal lasts, or was given up and is raised again before the session has got anything else. The reply to any other barrier's final message answers nothing.
func (c RaiseBarrier) finalID(st *State, s *session, own *barrier) events.MessageID {
	r := c.Request
	var earlier events.MessageID
	if v := st.lastVerdict(s.id, r.ID); own != nil {
		earlier = own.finalID()
	} else if v != nil && (v.OK && !v.Void || st.leftFinalStanding(v, s)) {
		earlier = v.Final
	}
	switch m := st.busMessages[earlier]; {
	case r.Final == "":
		return ""
	case m != nil && m.Digest == events.DigestOf(r.Final):
		return earlier
	}
	return events.DeriveID("barrier", string(r.ID), string(c.Key))
}

// leftFinalStanding reports whether a barrier was given up, and its final message is still the session's last and has not failed.
func (st *State) leftFinalStanding(v *verdict, s *session) bool {
	m := st.busMessages[v.Final]
	return (v.Reason == bus.BarrierAbandoned || v.Reason == bus.BarrierCommandFailed) &&
		m != nil && m.State != bus.Nacked && m.session == s.id && m.Generation == s.Generation
}

func checkBarrier(r bus.BarrierRequest) error {
	switch {
	case len(r.ID) > maxName:
		return badRequest("a barrier's id has at most %d bytes", maxName)
	case r.Expect != "" && (r.Final == "" || strings.Contains(r.Expect, "\n")):
		return badRequest("expect is one line of the reply to final, and needs that")
	case r.Final != "":
		return bus.CheckBody(r.Final)
	}
	return nil
}

// ConcludeBarrier has a barrier that was held up for its caller's command look for a breach.
type ConcludeBarrier struct {
	Session events.SessionID
	ID      events.BarrierID
	By      events.Party
	// KeepSeal is as in bus.ConcludeRequest.
	KeepSeal bool
}

func (c ConcludeBarrier) decide(d *decision) error {
	switch s, b := d.standing(c.Session, c.ID); {
	case b == nil:
	case !b.isFromMachineOf(c.By):
		return anotherBarrier(s)
	case c.KeepSeal:
		d.log(s.id, events.Sealed{By: b.By}, events.BarrierConcluding{ID: c.ID})
	default:
		d.log(s.id, events.BarrierConcluding{ID: c.ID})
	}
	return nil
}

// GiveUpBarrier lifts a barrier that its caller no longer wants. If Run is set, only that request has
// ended, and nothing happens if a repeat of the request has resumed the barrier.
type GiveUpBarrier struct {
	Session events.SessionID
	ID      events.BarrierID
	By      events.Party
	Run     string
	// Failure says how the caller's command failed, if that is the cause.
	Failure string
}

func (c GiveUpBarrier) decide(d *decision) error {
	if s, b := d.standing(c.Session, c.ID); b != nil && b.isFromMachineOf(c.By) && (c.Run == "" || c.Run == b.Terms.Run) {
		d.endBarrier(s, events.BarrierEnded{ID: b.ID, CommandFailed: c.Failure != "", Detail: events.Preview(c.Failure)})
	}
	return nil
}

// GivenUp is the answer to a caller that has given its barrier up.
func (st *State) GivenUp(c GiveUpBarrier) bus.BarrierResult {
	s, _ := st.standing(c.Session, c.ID)
	return st.result(verdict{ID: c.ID, Session: s.id, Generation: s.Generation, Reason: bus.BarrierCommandFailed, Detail: cmp.Or(events.Preview(c.Failure), "its caller gave it up")})
}

// CallerEnded gives up the barriers, on any machine, of a process that has ended, and frees its claims.
type CallerEnded events.Process

func (c CallerEnded) decide(d *decision) error {
	for s := range d.sessionsWithBarrier {
		if b := s.Seal.Barrier; b.Caller == events.Process(c) && b.Phase == concluding {
			d.log(s.id, events.Sealed{By: b.By}) // Its command has run, and nobody will hear its verdict.
		} else if b.Caller == events.Process(c) {
			d.endBarrier(s, events.BarrierEnded{ID: b.ID, Detail: "its holder's process ended"})
		}
	}
	d.releaseClaimsOf(events.Process(c))
	for _, b := range d.Outbox.Barriers {
		if b.Caller == events.Process(c) && !b.GivenUp {
			d.log(events.BusSession, events.RemoteBarrierGivenUp{ID: b.ID})
		}
	}
	return nil
}

// Callers returns the processes whose end would give a barrier up, or free a claim.
func (st *State) Callers() (callers []events.Process) {
	for s := range st.sessionsWithBarrier {
		callers = append(callers, s.Seal.Barrier.Caller)
	}
	for _, b := range st.Outbox.Barriers {
		callers = append(callers, b.Caller)
	}
	for _, c := range st.HeldClaims {
		callers = append(callers, c.Process)
	}
	for _, b := range st.Bids {
		callers = append(callers, b.Claim.Process)
	}
	return callers
}

// Restarted is the first command of a daemon's run. It suspends the barriers that the last
// run left draining, and gives up its pending bids, since their callers may have given up while no daemon could hear of it.
type Restarted struct{}

func (Restarted) decide(d *decision) error {
	d.giveUpBids((*bid).isPending)
	for s := range d.sessionsWithBarrier {
		if b := s.Seal.Barrier; b.Phase == draining {
			d.log(s.id, events.BarrierSuspended{ID: b.ID})
		}
	}
	return nil
}

// endBarrier logs a barrier's last events, and deals with its final message.
func (d *decision) endBarrier(s *session, end ...events.Event) {
	d.withdrawFinal(s.Seal.Barrier)
	d.log(s.id, end...)
}

// withdrawFinal cancels a barrier's final message if the bus still has it. The caller
// learns of that message from the barrier's result, and so needs no notice.
func (d *decision) withdrawFinal(b *barrier) {
	switch m := d.busMessages[b.finalID()]; {
	case m == nil:
	case m.inBus():
		d.log(m.session, events.Nacked{ID: m.ID, Reason: events.ReasonCancelled, Detail: "its barrier has ended"}, events.NoticeSettled{ID: m.ID})
	case m.NoticeDue:
		d.log(m.session, events.NoticeSettled{ID: m.ID})
	}
}
