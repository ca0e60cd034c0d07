package codex

import (
	"slices"
	"time"

	"github.com/ccbus/ccbus/events"
)

// leaveGrace is how long a message may be in neither the stored queue nor the rollout before it counts as deleted.
// Codex moves a message from the queue to the rollout in two steps.
const leaveGrace = 3 * time.Second

// queueRow is a row of the stored queue. The cursor keeps those that have been reported as queued or held, until a turn takes them.
type queueRow struct {
	Row     string         `msgpack:"r"`
	Key     events.Digest  `msgpack:"k"`
	Message events.Message `msgpack:"i"`
	// Dir is the folder of the row's database.
	Dir string `msgpack:"d,omitempty"`
	// Held says why no turn will take the message as things stand, or is empty.
	Held string `msgpack:"w,omitempty"`
	// Unreported: a rescan has dropped the events about the row, so it must be reported again.
	Unreported bool `msgpack:"u,omitempty"`
	// MissingSince is when the row was first found to be gone from the queue.
	MissingSince events.Time `msgpack:"l,omitempty"`
}

// keyOf returns the key by which a queued message is recognised in the rollout, where Codex gives it a new id.
func keyOf(it item) events.Digest {
	return events.DigestOf(it.ClientID + "\x00" + it.text())
}

// dequeue forgets the row of a message that a turn has taken. It returns the id that the row was reported under, if that differs.
func (t *tracker) dequeue(it item, message events.Message) (was events.MessageID) {
	key := keyOf(it)
	i := slices.IndexFunc(t.Queue, func(p queueRow) bool { return p.Key == key })
	if i < 0 || t.rereading() {
		return ""
	}
	if id := t.Queue[i].Message.ID; id != message.ID {
		was = id
	}
	t.Queue = slices.Delete(t.Queue, i, i+1)
	return was
}

// reconcile compares the thread's rows with those reported so far, and reports the differences. The rows must have been read
// after the rollout. exited says that the process seen at the last look has gone. It returns when to look again, or zero.
func (t *tracker) reconcile(s evidence, exited bool, now events.Time) (again events.Time) {
	rows := s.rows
	var kept []queueRow
	for _, p := range t.Queue {
		if i := slices.IndexFunc(rows, func(row queueRow) bool { return row.Row == p.Row }); i >= 0 {
			p.MissingSince, p.Dir = 0, rows[i].Dir
			if p.Message.Source != events.FromBus { // An edited bus message is no longer the message that was sent.
				p.Key = rows[i].Key
			}
		} else if t.reportLoss(&p, s, exited, now) {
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
		// A row stays in the queue for a moment after its turn has started.
		starting := t.anyTask(func(k *task) bool { return k.FirstKey == row.Key })
		if !starting && !slices.ContainsFunc(kept, func(p queueRow) bool { return p.Row == row.Row }) {
			t.report(&row, row.Message.At)
			kept = append(kept, row)
		}
	}
	t.Queue, t.Unrecorded = kept, ""
	return again
}

// holdDetail says why no turn will take a queued message, or is empty.
func (t *tracker) holdDetail(p queueRow) string {
	switch {
	case p.Dir != t.QueueDir && p.Dir != "":
		return "the message is in Codex's queue in " + p.Dir + ", which the thread no longer reads; resume the thread with that folder, or cancel and send again"
	case t.Paused:
		return "Esc paused this thread's queue; the queue continues after the next prompt that is typed in the thread"
	}
	return ""
}

func (t *tracker) report(p *queueRow, at events.Time) {
	message := p.Message
	message.At, p.Held, p.Unreported = at, t.holdDetail(*p), false
	if p.Held != "" {
		t.emit(events.MessageHeld{Message: message, Detail: p.Held})
	} else {
		t.emit(events.MessageQueued{Message: message})
	}
}

// reportLoss reports a message as lost whose row has gone. It returns false, and reports nothing, while a turn may still record it.
func (t *tracker) reportLoss(p *queueRow, s evidence, exited bool, now events.Time) bool {
	if p.MissingSince == 0 {
		p.MissingSince = now
	}
	switch {
	case t.Unrecorded != "":
		t.lose(p.Message, now, t.Unrecorded, "Codex took the message off its queue, and ended the turn without recording it")
		t.Unrecorded = ""
	case t.anyTask((*task).awaitsItem):
		return false
	case t.RolloutLostAt != 0:
		t.lose(p.Message, now, events.ReasonUnconfirmed, "the message left Codex's queue, and no rollout shows what became of it")
	case exited:
		t.lose(p.Message, now, events.ReasonSessionExited, "the message left Codex's queue as the process ended")
	case now.Sub(p.MissingSince) < leaveGrace || s.mayOweRecords():
		return false
	default:
		t.lose(p.Message, now, events.ReasonCancelled, "the message was deleted from Codex's queue")
	}
	return true
}
