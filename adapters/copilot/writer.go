package copilot

import (
	"slices"

	"github.com/ccbus/ccbus/events"
)

// maxWriters bounds the writers in a cursor. It is more than the processes that ever share a session.
const maxWriters = 8

// writer is one process that appends to a transcript. Several can do so at once. Each record names as its parent
// the previous record of the same process, so the records of one process form a chain.
type writer struct {
	// Head is the key of the writer's last record, and Latest is the time of its newest.
	Head   events.Digest `msgpack:"h,omitempty"`
	Latest events.Time   `msgpack:"l,omitempty"`
	// MayHaveGap: a record has been lost since Head, and it may have been this writer's.
	MayHaveGap bool  `msgpack:"x,omitempty"`
	Turn       *turn `msgpack:"t,omitempty"`
	// AfterBusMessage: the writer's latest turn, not counting wake-ups, carried a bus message, so replies are kept.
	AfterBusMessage bool `msgpack:"am,omitempty"`
	// Held: the process is a headless worker. Nobody can stop one of its turns but by ending the process.
	Held bool `msgpack:"hd,omitempty"`
	// WakeUp is a message from the client itself that no turn has taken yet.
	WakeUp *events.Message `msgpack:"wu,omitempty"`
}

// attribute returns the writer of a record, and makes the record that writer's Head.
func (t *tracker) attribute(r *record) *writer {
	w := t.writerOf(r)
	if tn := w.Turn; tn != nil && r.Parent != "" && !w.continuedBy(r) {
		// An assistant.message that is older than the current model call is a copy of an earlier one.
		copied := r.Type == assistantMessage && r.at < tn.CalledAt
		tn.ChainBroken, tn.RecordsLost = true, tn.RecordsLost || w.MayHaveGap || copied
	}
	w.Head, w.Latest, w.MayHaveGap = r.key(), max(w.Latest, r.at), false
	return w
}

func (w *writer) continuedBy(r *record) bool { return w.Head == events.DigestOf(r.Parent) }

// writerOf finds the writer of a record, or adds one. The parent alone is not enough: it may have been lost,
// and older versions name parents that they never write.
func (t *tracker) writerOf(r *record) *writer {
	if r.opens() {
		t.replaceWriters(r)
		return t.newWriter()
	}
	for _, is := range []func(*writer) bool{
		func(w *writer) bool { return w.continuedBy(r) },
		func(w *writer) bool { return w.Turn != nil && w.Turn.owns(r) },
		func(*writer) bool { return len(t.Writers) == 1 },
		// An end of a call does not name its turn. It can safely go to a turn that already has its reply.
		func(w *writer) bool { return r.Type == callEnd && w.Turn != nil && w.Turn.Answer == replied },
	} {
		if i := slices.IndexFunc(t.Writers, is); i >= 0 {
			return t.Writers[i]
		}
	}
	// The record may be any writer's, and may have ended that writer's turn.
	t.noteGap()
	return t.newWriter()
}

func (t *tracker) newWriter() *writer {
	if len(t.Writers) == maxWriters {
		idle := t.Writers[max(0, slices.IndexFunc(t.Writers, func(w *writer) bool { return w.Turn == nil }))]
		idle.MayHaveGap = true
		t.endWriter(idle, t.Latest)
	}
	w := new(writer)
	t.Writers = append(t.Writers, w)
	return w
}

// opens reports whether a record is the first of a process.
func (r *record) opens() bool {
	return !r.delegated() && (r.Type == sessionStart || r.Type == sessionResume && !r.data.WasActive)
}

// replaceWriters ends the writers whose processes were gone when r's process opened the session. A resume is written only
// with the first prompt but keeps its earlier date, so a writer with a record after that date is still alive.
func (t *tracker) replaceWriters(r *record) {
	if r.Type == sessionResume && r.data.AlreadyInUse {
		return
	}
	for _, w := range slices.Clone(t.Writers) {
		if w.continuedBy(r) {
			w.MayHaveGap = false // The new process saw the same last record, so no record of this writer was lost.
		} else if w.Latest > r.at && r.Parent != "" {
			continue
		}
		t.endWriter(w, r.at)
	}
}

// endWriter removes a writer whose process has ended, and ends its turn.
func (t *tracker) endWriter(w *writer, at events.Time) {
	t.endUnfinished(w, events.TurnEnded{At: at, Outcome: events.Interrupted, Exited: true})
	t.Writers = slices.DeleteFunc(t.Writers, func(other *writer) bool { return other == w })
}

// noteGap notes that records may be missing at this point. Each writer's next record shows whether the writer lost any.
func (t *tracker) noteGap() {
	for _, w := range t.Writers {
		w.MayHaveGap = true
	}
}

// busyWriters returns the writers that have a turn open.
func (t *tracker) busyWriters() (list []*writer) {
	for _, w := range t.Writers {
		if w.Turn != nil {
			list = append(list, w)
		}
	}
	return list
}
