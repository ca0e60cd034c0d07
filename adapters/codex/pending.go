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

// queued is a row of the stored queue.
type queued struct {
	Row   string
	Key   events.Digest
	Input events.Message
	// Dir is the folder of its database.
	Dir string
}

// pending is a row that has been reported, and that no turn has taken.
type pending struct {
	Row   string         `msgpack:"r"`
	Key   events.Digest  `msgpack:"k"`
	Input events.Message `msgpack:"i"`
	Dir   string         `msgpack:"d,omitempty"`
	// Held says why no turn will take it as things stand.
	Held string `msgpack:"w,omitempty"`
	// Unreported: a rescan has dropped what was reported of it.
	Unreported bool `msgpack:"u,omitempty"`
	// Left is when the row was first missed.
	Left events.Time `msgpack:"l,omitempty"`
}

// keyOf recognises a queued item in the rollout, where it has a new id.
func keyOf(message item) events.Digest {
	return events.DigestOf(message.ClientID + "\x00" + message.text())
}

// dequeue forgets the pending item that an input is, and returns its id if that was another.
func (t *tracker) dequeue(message item, input events.Message) (was events.MessageID) {
	key := keyOf(message)
	i := slices.IndexFunc(t.Queue, func(p pending) bool { return p.Key == key })
	if i < 0 || t.rereading() {
		return ""
	}
	if id := t.Queue[i].Input.ID; id != input.ID {
		was = id
	}
	t.Queue = slices.Delete(t.Queue, i, i+1)
	return was
}

// reconcile takes the thread's rows, which were read after its rollout. exited
// says that the process of the last look is gone. It returns when to look again.
func (t *tracker) reconcile(rows []queued, exited bool, now events.Time) (again events.Time) {
	var kept []pending
	for _, p := range t.Queue {
		if i := slices.IndexFunc(rows, func(row queued) bool { return row.Row == p.Row }); i >= 0 {
			p.Left, p.Dir = 0, rows[i].Dir
			if p.Input.Source != events.FromBus { // Mail that someone edits is no longer that mail.
				p.Key = rows[i].Key
			}
		} else if t.settle(&p, exited, now) {
			continue
		} else if due := p.Left.Add(leaveGrace); due > now {
			again = again.Sooner(due)
		}
		if p.Unreported {
			t.report(&p, p.Input.At)
		} else if p.Left == 0 && p.Held != t.holdOn(p) {
			t.report(&p, now)
		}
		kept = append(kept, p)
	}
	for _, row := range rows {
		// A row outlasts the start of its turn by a moment.
		starting := t.anyTask(func(k *task) bool { return k.Key == row.Key })
		if !starting && !slices.ContainsFunc(kept, func(p pending) bool { return p.Row == row.Row }) {
			p := pending{Row: row.Row, Key: row.Key, Input: row.Input, Dir: row.Dir}
			t.report(&p, row.Input.At)
			kept = append(kept, p)
		}
	}
	t.Queue, t.Swallowed = kept, ""
	return again
}

// holdOn says why no turn will take an item, or is empty.
func (t *tracker) holdOn(p pending) string {
	switch {
	case p.Dir != t.QueueDir && p.Dir != "":
		return "it is in Codex's queue in " + p.Dir + ", which the thread no longer reads; resume the thread with that folder, or cancel it and send it again"
	case t.Paused:
		return pausedDetail
	}
	return ""
}

func (t *tracker) report(p *pending, at events.Time) {
	input := p.Input
	input.At, p.Held, p.Unreported = at, t.holdOn(*p), false
	if p.Held != "" {
		t.emit(events.MessageHeld{Message: input, Detail: p.Held})
	} else {
		t.emit(events.MessageQueued{Message: input})
	}
}

// settle reports the loss of an item whose row is gone, unless a turn may yet record it.
func (t *tracker) settle(p *pending, exited bool, now events.Time) bool {
	if p.Left == 0 {
		p.Left = now
	}
	lost := events.MessageLost{Message: p.Input}
	lost.Message.At = now
	switch {
	case t.Swallowed != "":
		lost.Reason, lost.Detail = t.Swallowed, "Codex took it off its queue, and ended the turn without recording it"
		t.Swallowed = ""
	case t.anyTask((*task).awaitsItem):
		return false
	case t.SeveredAt != 0:
		lost.Reason, lost.Detail = events.ReasonUnconfirmed, "it left Codex's queue, and no rollout shows what became of it"
	case exited:
		lost.Reason, lost.Detail = events.ReasonSessionExited, "it left Codex's queue as the process ended"
	case now.Sub(p.Left) < leaveGrace:
		return false
	default:
		lost.Reason, lost.Detail = events.ReasonCancelled, "it was deleted from Codex's queue"
	}
	t.emit(lost)
	return true
}
