package track

import (
	"slices"

	"github.com/ccbus/ccbus/events"
)

// byLiveProcess reports whether the present record seems to be of the process that began
// at Started. Times ahead of the clock are from before that was set back.
func (t *Tracker) byLiveProcess() bool {
	ahead := func(at events.Time) bool { return at > t.Now.Add(stampSlack) }
	if ahead(t.Started) {
		return t.at >= t.Started || ahead(t.Newest) && !ahead(t.at)
	}
	return t.at >= t.Started && !ahead(t.at)
}

// markOrphans marks what earlier processes had in memory, once for the one that began at Started.
// Nothing ends yet: if the clock was set back, records of theirs may still follow.
func (t *Tracker) markOrphans() {
	if t.Started == 0 || t.Started == t.ProcessStart {
		return
	}
	before := t.Started
	if t.Newest > t.Now.Add(stampSlack) && t.Started <= t.Now {
		// The clock has been set back, so their records look younger than they are.
		before = t.Newest + 1
	}
	for _, open := range t.turns() {
		if open.Start < before {
			open.Orphan = true
			open.noteEndSign(orphaned)
		}
	}
	for _, msg := range t.waiting() {
		if msg.At < before {
			t.Orphans = append(t.Orphans, msg.ID)
		}
	}
	t.forgetWork()
	t.ProcessStart, t.replaced = t.Started, t.ProcessStart != 0
}

// waiting returns the inputs that are queued or held.
func (t *Tracker) waiting() (list []events.Message) {
	for _, q := range t.Queue {
		list = append(list, q.Message)
	}
	for _, h := range t.Holds {
		list = append(list, h.Message)
	}
	return list
}

// EndEarlierProcesses ends what earlier processes had in memory. It is called with the transcript read to its end.
func (t *Tracker) EndEarlierProcesses() {
	t.markOrphans()
	for _, open := range t.turns() {
		if open.Orphan && open.EndSign != noSign {
			t.cutShort(open, false, t.Supervised)
		}
	}
	t.loseWaiting(func(msg events.Message) bool { return slices.Contains(t.Orphans, msg.ID) })
}

// OneExited says that a process has ended while another stays. No record says which had a turn
// or a queued input, so those end with the first unless the other shows that it has them.
func (t *Tracker) OneExited() {
	for _, open := range t.turns() {
		open.MaybeOrphan = true
	}
	for i := range t.Queue {
		t.Queue[i].MaybeOrphan = true
	}
}

// Exited ends what a process had in memory before a time. busySince is when it last
// went to work, if it was known to be at work when it died, or zero.
func (t *Tracker) Exited(before, busySince events.Time) {
	for _, open := range t.turns() {
		// The entry of a process that was killed stays, so the turn may be a later one's.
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

// resumed follows the record with which a new process closes a turn that it finds open.
// The process that began the turn may still be at work on it.
func (t *Tracker) resumed() {
	t.ResumedAt = t.at
	if open := t.owner; open != nil {
		t.branchOff()
		if open.noteEndSign(orphaned); open.decided() {
			t.end(open, false)
		}
	}
	if t.MarksStart {
		t.loseEarlierQueue(min(t.at.Add(-stampSlack), t.Newest))
	}
}

// loseEarlierQueue gives up what was queued before a time, on a sign that the queue has
// been lost since. Another process gives the same sign, so this spares what a live one may
// have, and bus mail, which would run twice. Those end with their process.
func (t *Tracker) loseEarlierQueue(before events.Time) {
	if t.Started != 0 {
		before = min(before, t.Started)
	}
	t.loseQueued(func(q queued) bool { return q.Message.At < before && q.Message.Source != events.FromBus }, events.ReasonSessionExited, endedFirst)
}

// ForgetQueue forgets the queue, which /clear has handed to another session.
func (t *Tracker) ForgetQueue() { t.Queue, t.Holds, t.Dequeued, t.Orphans = nil, nil, 0, nil }
