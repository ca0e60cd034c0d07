package projections

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// verdict is how a barrier ended. It answers the request that waits for it, and is listed until the retention ends.
type verdict struct {
	ID      events.BarrierID `msgpack:"id"`
	Session events.SessionID `msgpack:"session"`
	// Machine is empty for a session of this machine.
	Machine  events.Machine `msgpack:"machine,omitempty"`
	By       events.Party   `msgpack:"by,omitempty"`
	PID      int            `msgpack:"pid,omitempty"`
	RaisedAt events.Time    `msgpack:"raised,omitempty"`
	At       events.Time    `msgpack:"at"`

	OK         bool              `msgpack:"ok,omitempty"`
	Reason     bus.BarrierReason `msgpack:"reason,omitempty"`
	Detail     string            `msgpack:"detail,omitempty"`
	Generation uint64            `msgpack:"gen,omitempty"`
	Head       string            `msgpack:"head,omitempty"`
	Dirty      *int              `msgpack:"dirty,omitempty"`

	Key    events.RequestKey `msgpack:"key,omitempty"`
	Final  events.MessageID  `msgpack:"final,omitempty"`
	Checks events.Digest     `msgpack:"checks,omitempty"`
	// Acted means that the caller was told to run its command.
	Acted bool `msgpack:"acted,omitempty"`
	// Void means that no request takes this for its answer: the barrier was given up, unsealed or raised again.
	Void bool `msgpack:"void,omitempty"`
}

// checksOf identifies what a barrier demands of its session.
func checksOf(t events.BarrierTerms) events.Digest {
	return events.DigestOf(fmt.Sprintf("%q %q %t %t", t.Final, t.Expect, t.RequirePushed, t.RequireClean))
}

// unnamed leaves out the name of a session of this machine, which may have to be forgotten. A list looks it up.
func unnamed(p events.Party) events.Party {
	if p.Session != "" && !p.Remote {
		p.Name = ""
	}
	return p
}

func (f *fold) noteVerdict(s *session, b *barrier, e events.BarrierEnded) {
	v := verdict{
		ID: b.ID, Session: s.id, By: unnamed(b.By), PID: b.Caller.PID, RaisedAt: b.RaisedAt, At: f.now,
		OK: e.Succeeded, Reason: bus.BarrierReason(e.Reason), Detail: e.Detail, Generation: s.Generation, Head: b.Inspected.Head, Dirty: b.dirtyFiles(),
		Key: b.Terms.Key, Final: b.finalID(), Checks: checksOf(b.Terms), Acted: b.Passed && b.Terms.Hold,
	}
	switch {
	case e.CommandFailed:
		v.Reason, v.Void = bus.BarrierCommandFailed, true
	case !v.OK && v.Reason == "":
		v.Reason, v.Void = bus.BarrierAbandoned, true
	}
	f.Verdicts = append(f.Verdicts, v)
}

// unsealed ends the barrier that stands on a session. A caller that has not heard of an earlier one's success yet must not count on its seal.
func (f *fold) unsealed(s *session) {
	if b := s.Seal.Barrier; b != nil {
		f.noteVerdict(s, b, events.BarrierEnded{Reason: string(bus.BarrierUnsealed), Detail: unsealedDetail})
	}
	for i, v := range f.Verdicts {
		if v.Machine == "" && (v.OK || v.Reason == bus.BarrierUnsealed) && f.Successor(v.Session) == s.id {
			f.Verdicts[i].Void = true
		}
	}
}

const unsealedDetail = "the session was unsealed while the barrier ran"

// forgetVerdicts erases what the verdicts on a session may quote of its messages.
func (f *fold) forgetVerdicts(session events.SessionID) {
	for i, v := range f.Verdicts {
		if v.Session == session {
			f.Verdicts[i].Detail = ""
		}
	}
}

// lastVerdict returns how the barrier with an id last ended on a session of this machine, or nil.
func (st *State) lastVerdict(session events.SessionID, id events.BarrierID) *verdict {
	for i, v := range slices.Backward(st.Verdicts) {
		if v.ID == id && v.Machine == "" && st.Successor(v.Session) == st.Successor(session) {
			return &st.Verdicts[i]
		}
	}
	return nil
}

// Barriers returns the barriers that stand, and those that ended in the request's period, in the order in which they were raised.
// They lack their sessions' names.
func (st *State) Barriers(request bus.BarriersRequest, now events.Time) []bus.Barrier {
	since, list := now.Add(-cmp.Or(time.Duration(request.Since), 7*24*time.Hour)), []bus.Barrier{}
	for _, v := range st.Verdicts {
		if v.At >= since {
			list = append(list, st.endedBarrier(v))
		}
	}
	var standing []bus.Barrier
	for s := range st.sessionsWithBarrier {
		standing = append(standing, st.standingBarrier(s, s.Seal.Barrier))
	}
	slices.SortFunc(standing, func(a, b bus.Barrier) int { return cmp.Compare(a.SessionID, b.SessionID) })
	for _, b := range st.Outbox.Barriers {
		if !b.GivenUp {
			standing = append(standing, st.barrierView(b.verdict(0), bus.BarrierForwarded))
		}
	}
	list = append(list, standing...)
	slices.SortStableFunc(list, func(a, b bus.Barrier) int { return a.RaisedAt.Compare(b.RaisedAt.Time) })
	return list
}

func (st *State) endedBarrier(v verdict) bus.Barrier {
	state := bus.BarrierFailed
	switch {
	case v.OK:
		state = bus.BarrierSucceeded
	case v.Reason == barrierUnreadable:
		v.Reason = bus.BarrierReason(bus.CodeFailed)
	case v.Reason == bus.BarrierAbandoned && v.Acted:
		v.Detail = cmp.Or(v.Detail, "its holder gave it up") + "; it had passed, so its command may have run"
	case v.Reason == bus.BarrierAbandoned:
		v.Detail = cmp.Or(v.Detail, "its holder gave it up")
	}
	view := st.barrierView(v, state)
	view.OK = &v.OK
	return view
}

func (st *State) standingBarrier(s *session, b *barrier) bus.Barrier {
	v, state := verdict{ID: b.ID, Session: s.id, By: b.By, PID: b.Caller.PID, RaisedAt: b.RaisedAt}, bus.BarrierSuspended
	switch {
	case b.Phase == draining:
		state, v.Detail = bus.BarrierDraining, st.judgeDrain(s, b).waitsFor
	case b.Phase == concluding:
		state = bus.BarrierConcluding
	case b.Passed:
		state = bus.BarrierActing
	default:
		v.Detail = "the daemon has restarted, and its request has not been repeated"
	}
	if b.Passed {
		v.Generation, v.Head = b.Generation, b.Inspected.Head
	}
	return st.barrierView(v, state)
}

func (st *State) barrierView(v verdict, state bus.BarrierState) bus.Barrier {
	view := bus.Barrier{
		ID: v.ID, SessionID: v.Session, Machine: cmp.Or(v.Machine, st.machine), Holder: SenderOf(v.By),
		State: state, Reason: v.Reason, Detail: bus.Text(v.Detail), Generation: v.Generation, Head: bus.Text(v.Head),
		RaisedAt: TimeOf(v.RaisedAt), EndedAt: TimeOf(v.At),
	}
	if s := st.Sessions[v.By.Session]; s != nil && !v.By.Remote {
		view.Holder.Name = s.view.Name
	}
	if v.PID != 0 {
		view.HolderPID = &v.PID
	}
	return view
}
