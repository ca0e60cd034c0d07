package projections

import (
	"slices"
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
	if slices.ContainsFunc(d.Verdicts, func(v verdict) bool { return d.isOf(v, c.Session, r.ID) && v.Key == c.Key }) {
		return nil
	}
	s, own := d.standing(c.Session, r.ID)
	if own == nil && s.Seal.Barrier != nil || own != nil && own.Terms.Key != c.Key && isOtherProcess(own.Caller, c.Caller) {
		return bus.Errorf(bus.CodeSealed, "another barrier is in progress on %s; wait for it, or end it with `ccbus unseal %[1]s`", s.id)
	}
	final := c.finalID(d.State, s, own)
	if own != nil && own.finalID() != final {
		d.withdrawFinal(own)
	}
	d.log(s.id, events.BarrierRaised{ID: r.ID, By: c.By, Caller: c.Caller, Final: final, Terms: events.BarrierTerms{
		Key: c.Key, Run: c.Run, Final: r.Final, Expect: r.Expect, RequirePushed: r.RequirePushed, Hold: r.Hold,
		Timeout: events.MillisOf(time.Duration(r.Timeout)), Awaited: c.Awaited,
	}})
	if r.Final != "" && own == nil {
		return c.Disk.check(2 * len(r.Final))
	}
	return nil
}

// isOtherProcess reports whether a barrier's holder is known, and is not the caller. The caller must
// not resume such a barrier, since both would then run their commands.
func isOtherProcess(holder, caller events.Process) bool {
	return holder != events.Process{} && holder != caller
}

// finalID returns the id for the request's final message. An earlier one counts if its barrier is resumed,
// or is repeated while its seal lasts. The reply to any other barrier's final message answers nothing.
func (c RaiseBarrier) finalID(st *State, s *session, own *barrier) events.MessageID {
	r := c.Request
	var earlier events.MessageID
	if i := slices.IndexFunc(st.Verdicts, func(v verdict) bool { return v.OK && st.isOf(v, s.id, r.ID) }); own != nil {
		earlier = own.finalID()
	} else if i >= 0 {
		earlier = st.Verdicts[i].Final
	}
	switch m := st.busMessages[earlier]; {
	case r.Final == "":
		return ""
	case m != nil && m.Digest == events.DigestOf(r.Final):
		return earlier
	}
	return events.DeriveID("barrier", string(r.ID), string(c.Key))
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
}

func (c ConcludeBarrier) decide(d *decision) error {
	if s, b := d.standing(c.Session, c.ID); b != nil {
		d.log(s.id, events.BarrierConcluding{ID: c.ID})
	}
	return nil
}

// GiveUpBarrier lifts a barrier that its caller no longer wants. If Run is set, only that request has
// ended, and nothing happens if a repeat of the request has resumed the barrier.
type GiveUpBarrier struct {
	Session events.SessionID
	ID      events.BarrierID
	Run     string
}

func (c GiveUpBarrier) decide(d *decision) error {
	if s, b := d.standing(c.Session, c.ID); b != nil && (c.Run == "" || c.Run == b.Terms.Run) {
		d.endBarrier(s, events.BarrierEnded{ID: b.ID})
	}
	return nil
}

// GivenUp is the answer to a caller that has given its barrier up.
func (st *State) GivenUp(session events.SessionID, id events.BarrierID) bus.BarrierResult {
	s, _ := st.standing(session, id)
	return st.result(verdict{ID: id, Session: s.id, Generation: s.Generation, Reason: bus.BarrierCommandFailed, Detail: "its caller gave it up"})
}

// CallerEnded gives up the barriers, on any machine, of a process that has ended.
type CallerEnded events.Process

func (c CallerEnded) decide(d *decision) error {
	for s := range d.sessionsWithBarrier {
		if b := s.Seal.Barrier; b.Caller == events.Process(c) {
			d.endBarrier(s, events.BarrierEnded{ID: b.ID})
		}
	}
	for _, b := range d.Outbox.Barriers {
		if b.Caller == events.Process(c) && !b.GivenUp {
			d.log(events.BusSession, events.RemoteBarrierGivenUp{ID: b.ID})
		}
	}
	return nil
}

// Callers returns the processes whose end would give a barrier up.
func (st *State) Callers() (callers []events.Process) {
	for s := range st.sessionsWithBarrier {
		callers = append(callers, s.Seal.Barrier.Caller)
	}
	for _, b := range st.Outbox.Barriers {
		callers = append(callers, b.Caller)
	}
	return callers
}

// Restarted is the first command of a daemon's run. It suspends the barriers that the last
// run left, since their callers may have given up while no daemon could hear of it.
type Restarted struct{}

func (Restarted) decide(d *decision) error {
	for s := range d.sessionsWithBarrier {
		if b := s.Seal.Barrier; b.Phase != resting {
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
