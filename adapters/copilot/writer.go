package copilot

import (
	"slices"

	"github.com/ccbus/ccbus/events"
)

// maxWriters is more processes than ever share a session.
const maxWriters = 8

// writer is one process's part of a transcript. The client lets several append to one
// file, and each record names as its parent the one before it of the same process.
type writer struct {
	// Head is its last record, written at Latest.
	Head   events.Digest `msgpack:"h,omitempty"`
	Latest events.Time   `msgpack:"l,omitempty"`
	// MayHaveGap: something has been lost since Head, which may have been a record of its own.
	MayHaveGap bool  `msgpack:"x,omitempty"`
	Turn       *turn `msgpack:"t,omitempty"`
	// AfterBusMessage: the last input that was not the client's own was bus mail.
	AfterBusMessage bool `msgpack:"am,omitempty"`
	// WakeUp is an input of the client's own that no turn has taken yet.
	WakeUp *events.Message `msgpack:"wu,omitempty"`
}

// attribute returns the writer of a record, which becomes its head.
func (t *tracker) attribute(r *record) *writer {
	w := t.writerOf(r)
	if tn := w.Turn; tn != nil && r.Parent != "" && !w.continuedBy(r) {
		// A message that is older than its model call is a copy of an earlier one.
		copied := r.Type == assistantMessage && r.at < tn.CalledAt
		tn.ChainBroken, tn.RecordsLost = true, tn.RecordsLost || w.MayHaveGap || copied
	}
	w.Head, w.Latest, w.MayHaveGap = r.key(), max(w.Latest, r.at), false
	return w
}

func (w *writer) continuedBy(r *record) bool { return w.Head == events.DigestOf(r.Parent) }

// writerOf does not rely on the parent alone: it may have been lost, and older versions
// name events that they never write.
func (t *tracker) writerOf(r *record) *writer {
	if r.opens() {
		t.replaceWriters(r)
		return t.newWriter()
	}
	for _, is := range []func(*writer) bool{
		func(w *writer) bool { return w.continuedBy(r) },
		func(w *writer) bool { return w.Turn != nil && w.Turn.owns(r) },
		func(*writer) bool { return len(t.Writers) == 1 },
		// Whichever process ends a call, only a turn that has its reply is completed by that.
		func(w *writer) bool { return r.Type == callEnd && w.Turn != nil && w.Turn.Answer == replied },
	} {
		if i := slices.IndexFunc(t.Writers, is); i >= 0 {
			return t.Writers[i]
		}
	}
	// It may be any writer's, and may have ended that one's turn.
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

// replaceWriters ends the writers that had gone when a process opened the session. A
// resumed one records that only with its first prompt, and one that has written in between lives on.
func (t *tracker) replaceWriters(r *record) {
	if r.Type == sessionResume && r.data.AlreadyInUse {
		return
	}
	for _, w := range slices.Clone(t.Writers) {
		if w.continuedBy(r) {
			w.MayHaveGap = false // The new process found no more of it either.
		} else if w.Latest > r.at && r.Parent != "" {
			continue
		}
		t.endWriter(w, r.at)
	}
}

// endWriter ends a writer whose process has.
func (t *tracker) endWriter(w *writer, at events.Time) {
	t.endUnfinished(w, events.TurnEnded{At: at, Outcome: events.Interrupted, Exited: true})
	t.Writers = slices.DeleteFunc(t.Writers, func(other *writer) bool { return other == w })
}

// noteGap says that records may be missing here. Each writer's next shows whether any were its own.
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
