package codex

import (
	"slices"
	"time"

	"github.com/ccbus/ccbus/events"
)

// leaveGrace is how long an item may be in neither the queue nor the rollout
// before it counts as deleted. Codex moves it from one to the other in two steps.
const leaveGrace = 3 * time.Second

const pausedDetail = "Esc paused this thread's queue; it goes on after the next prompt that is typed there"

// queueRow is a row of the stored queue.
type queueRow struct {
	Row     string
	Key     events.Digest
	Message events.Message
	// Dir is the folder of its database.
	Dir string
}

// reportedRow is a row that has been reported, and that no turn has taken.
type reportedRow struct {
	Row     string         `msgpack:"r"`
	Key     events.Digest  `msgpack:"k"`
	Message events.Message `msgpack:"i"`
	Dir     string         `msgpack:"d,omitempty"`
	// Held says why no turn will take it as things stand.
	Held string `msgpack:"w,omitempty"`
	// Unreported: a rescan has dropped what was reported of it.
	Unreported bool `msgpack:"u,omitempty"`
	// MissingSince is when the row was first missed.
	MissingSince events.Time `msgpack:"l,omitempty"`
}

// keyOf recognises a queued item in the rollout, where it has a new id.
func keyOf(it item) events.Digest {
	return events.DigestOf(it.ClientID + "\x00" + it.text())
}

// dequeue forgets the pending item that an input is, and returns its id if that was another.
func (t *tracker) dequeue(it item, message events.Message) (was events.MessageID) {
	key := keyOf(it)
	i := slices.IndexFunc(t.Queue, func(p reportedRow) bool { return p.Key == key })
	if i < 0 || t.rereading() {
		return ""
	}
	if id := t.Queue[i].Message.ID; id != message.ID {
		was = id
	}
	t.Queue = slices.Delete(t.Queue, i, i+1)
	return was
}

// reconcile takes the thread's rows, which were read after its rollout. exited
// says that the process of the last look is gone. It returns when to look again.
func (t *tracker) reconcile(rows []queueRow, exited bool, now events.Time) (again events.Time) {
	var kept []reportedRow
	for _, p := range t.Queue {
		if i := slices.IndexFunc(rows, func(row queueRow) bool { return row.Row == p.Row }); i >= 0 {
			p.MissingSince, p.Dir = 0, rows[i].Dir
			if p.Message.Source != events.FromBus { // Mail that someone edits is no longer that mail.
				p.Key = rows[i].Key
			}
		} else if t.reportLoss(&p, exited, now) {
			continue
		} else if due := p.MissingSince.Add(leaveGrace); due > now {
			again = again.Sooner(due)
		}
		if p.Unreported {
			t.report(&p, p.Message.At)
		} else if p.MissingSince == 0 && p.Held != t.holdDetail(p) {
			t.report(&p, now)
		}
		kept = append(kept, p)
	}
	for _, row := range rows {
		// A row outlasts the start of its turn by a moment.
		starting := t.anyTask(func(k *task) bool { return k.FirstKey == row.Key })
		if !starting && !slices.ContainsFunc(kept, func(p reportedRow) bool { return p.Row == row.Row }) {
			p := reportedRow{Row: row.Row, Key: row.Key, Message: row.Message, Dir: row.Dir}
			t.report(&p, row.Message.At)
			kept = append(kept, p)
		}
	}
	t.Queue, t.Unrecorded = kept, ""
	return again
}

// holdDetail says why no turn will take an item, or is empty.
func (t *tracker) holdDetail(p reportedRow) string {
	switch {
	case p.Dir != t.QueueDir && p.Dir != "":
		return "it is in Codex's queue in " + p.Dir + ", which the thread no longer reads; resume the thread with that folder, or cancel it and send it again"
	case t.Paused:
		return pausedDetail
	}
	return ""
}

func (t *tracker) report(p *reportedRow, at events.Time) {
	message := p.Message
	message.At, p.Held, p.Unreported = at, t.holdDetail(*p), false
	if p.Held != "" {
		t.emit(events.MessageHeld{Message: message, Detail: p.Held})
	} else {
		t.emit(events.MessageQueued{Message: message})
	}
}

// reportLoss reports the loss of an item whose row is gone, unless a turn may yet record it.
func (t *tracker) reportLoss(p *reportedRow, exited bool, now events.Time) bool {
	if p.MissingSince == 0 {
		p.MissingSince = now
	}
	lost := events.MessageLost{Message: p.Message}
	lost.Message.At = now
	switch {
	case t.Unrecorded != "":
		lost.Reason, lost.Detail = t.Unrecorded, "Codex took it off its queue, and ended the turn without recording it"
		t.Unrecorded = ""
	case t.anyTask((*task).awaitsItem):
		return false
	case t.RolloutLostAt != 0:
		lost.Reason, lost.Detail = events.ReasonUnconfirmed, "it left Codex's queue, and no rollout shows what became of it"
	case exited:
		lost.Reason, lost.Detail = events.ReasonSessionExited, "it left Codex's queue as the process ended"
	case now.Sub(p.MissingSince) < leaveGrace:
		return false
	default:
		lost.Reason, lost.Detail = events.ReasonCancelled, "it was deleted from Codex's queue"
	}
	t.emit(lost)
	return true
}
