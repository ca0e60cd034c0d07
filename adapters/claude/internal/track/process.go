package track

import (
	"cmp"
	"slices"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// byLiveProcess reports whether the current record seems to be from the process that began at Started. A time in the
// future was stamped before the clock was set back.
func (t *Tracker) byLiveProcess() bool {
	ahead := func(at events.Time) bool { return at > t.Now.Add(stampSlack) }
	if ahead(t.Started) {
		return t.at >= t.Started || ahead(t.Newest) && !ahead(t.at)
	}
	return t.at >= t.Started && !ahead(t.at)
}

// markOrphans marks the turns and messages that earlier processes had in memory. It acts once for each new process.
// Nothing ends yet: if the clock was set back, more records of an earlier process may follow.
func (t *Tracker) markOrphans() {
	if t.Started == 0 || t.Started == t.ProcessStart {
		return
	}
	before := t.Started
	if t.Newest > t.Now.Add(stampSlack) && t.Started <= t.Now {
		// The clock has been set back, so the earlier processes' records look newer than the live process.
		before = t.Newest + 1
	}
	for _, open := range t.turns() {
		if open.Start < before {
			open.Orphan, open.EndSign = true, cmp.Or(open.EndSign, orphaned)
		}
	}
	for _, q := range t.Queue {
		if q.Message.At < before {
			t.Orphans = append(t.Orphans, q.Message.ID)
		}
	}
	for _, h := range t.Holds {
		if h.Message.At < before {
			t.Orphans = append(t.Orphans, h.Message.ID)
		}
	}
	t.forgetWork()
	t.ProcessStart, t.replaced = t.Started, t.ProcessStart != 0
}

// EndEarlierProcesses ends the turns and messages of earlier processes. The transcript must have been read to its end.
func (t *Tracker) EndEarlierProcesses() {
	t.markOrphans()
	for _, open := range t.turns() {
		if open.Orphan && open.EndSign != noSign {
			t.cutShort(open, false, t.Supervised)
		}
	}
	t.loseWaiting(func(msg events.Message) bool { return slices.Contains(t.Orphans, msg.ID) })
}

// OneExited notes that one process has ended while another lives. No record says which of them had a turn or a queued
// message, so Settle ends those once the session is at rest, unless the live process has gone on with them.
func (t *Tracker) OneExited() {
	for _, open := range t.turns() {
		open.MaybeOrphan = true
	}
	for i := range t.Queue {
		t.Queue[i].MaybeOrphan = true
	}
}

// Exited ends the turns and messages that an ended process had from before a time. If the process was known to be busy
// when it died, busySince is when it became busy. Otherwise it is zero.
func (t *Tracker) Exited(before, busySince events.Time) {
	for _, open := range t.turns() {
		// A killed process leaves its registry entry behind, so the turn may be that of a later process.
		later := busySince < t.ResumedAt && t.ResumedAt <= open.Start
		busy := busySince != 0 && open == t.Turn && !open.Overtaken && !later
		if open.Start < before {
			t.cutShort(open, busy, t.Supervised)
		}
	}
	if t.Restartable != nil && !t.Supervised {
		t.stopAwaitingRestart()
	}
	t.loseWaiting(func(msg events.Message) bool { return msg.At < before })
	t.forgetWork()
}

// forgetWork drops the background work of a process that has ended.
func (t *Tracker) forgetWork() { t.Tasks, t.Sends, t.Scheduled, t.Team = nil, nil, false, false }

func (t *Tracker) loseWaiting(lost func(events.Message) bool) {
	t.loseQueued(func(q queued) bool { return lost(q.Message) }, events.ReasonSessionExited, endedFirst)
	t.loseHeld(func(h hold) bool { return lost(h.Message) }, events.ReasonSessionExited, "the session ended while it held the message")
	t.Orphans = nil
}

// resumed handles the record with which a new process closes a turn that it finds open. The process that started the
// turn may still be running it.
func (t *Tracker) resumed() {
	t.ResumedAt = t.at
	if open := t.owner; open != nil {
		t.branchOff()
		if open.EndSign = cmp.Or(open.EndSign, orphaned); open.decided() {
			t.end(open, false)
		}
	}
	if t.MarksStart {
		t.loseEarlierQueue(min(t.at.Add(-stampSlack), t.Newest))
	}
}

// loseEarlierQueue reports the messages queued before a time as lost, after a sign that the queue has been emptied
// since. A second process leaves the same sign, so this spares the messages that a live process may have, and bus
// messages, which would then run twice. Those end when their process does.
func (t *Tracker) loseEarlierQueue(before events.Time) {
	if t.Started != 0 {
		before = min(before, t.Started)
	}
	t.loseQueued(func(q queued) bool { return q.Message.At < before && q.Message.Source != events.FromBus }, events.ReasonSessionExited, endedFirst)
}

// ForgetQueue forgets the queue and the holds, which another session has taken over, as after /clear.
func (t *Tracker) ForgetQueue() { t.Queue, t.Holds, t.Dequeued, t.Orphans = nil, nil, 0, nil }

// A supervisor starts a background session again when its process dies. The new process may tell the model to continue
// the turn that the exit cut. Otherwise it writes nothing.

// followsCut reports whether a parent is on the branch of State.Restartable, and if so adds the current record to it.
func (t *Tracker) followsCut(parent record.Value) bool {
	if t.Restartable == nil || !parent.Present() {
		return false
	}
	if at, found := t.Lookup.Where(parent, t.offset); !found || !t.Restartable.holds(at) {
		return false
	}
	t.Restartable.Spans = append(t.Restartable.Spans, span{t.offset, t.offset})
	return true
}

// toldToContinue handles a new process telling the model to continue. In a supervisor's process that starts a turn
// which inherits the messages of the turn that was cut. In any other process it only shows a resume.
func (t *Tracker) toldToContinue(r *record.Record) {
	supervised := r.Get("sessionKind").Is("bg") && r.TurnPosition.Present()
	if open := t.owner; supervised && open != nil && !open.decided() {
		t.branchOff()
		t.cutShort(open, false, true)
		t.afterCut = t.Restartable == open
	}
	if !supervised || !t.afterCut {
		t.resumed()
		return
	}
	t.advance()
	t.start(r, beginning{known: true, continues: &cutTurn{Key: t.Restartable.Key, HasBusMessage: t.Restartable.HasBusMessage}})
	t.owner.Restarted = true
}

// stopAwaitingRestart reports that no process will continue the turn that an exit cut.
func (t *Tracker) stopAwaitingRestart() {
	t.Restartable = nil
	t.emit(events.ContinueOff{At: t.Now})
}
