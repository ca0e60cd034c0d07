package track

import (
	"slices"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/events"
)

// copiedPrefix finds the copied records at the start of a file. A fork begins with another session's history, which
// shows only afterwards: the copied prompts all carry the promptId of the fork's own first prompt. In old clients the
// copies carry the other session's id instead.
type copiedPrefix struct {
	open bool
	// copying: one copied prompt has been found, so more may follow. prompt is the first promptId.
	copying bool
	prompt  string
	// foreign: the last record carries another session's id. answered: so has a record of the model.
	foreign, answered bool

	// In a background session, the records before the offset copiedTo are copies of the parked session's. Those from
	// there to ownFrom are copies of an open turn, which this session continued at takenUp.
	copiedTo, ownFrom int64
	takenUp           events.Time
	// parkedHere: the other session's file says that it was parked as this session.
	parkedHere bool
}

// FromStart notes that no conversation has been read from this file yet, so its first records may be copies.
func (t *Tracker) FromStart() { t.prefix.open = true }

// Undecided reports whether the events so far may still turn out to be a fork's copies.
func (t *Tracker) Undecided() bool {
	return t.prefix.open && t.prefix.copying || t.offset < max(t.prefix.copiedTo, t.prefix.ownFrom)
}

// Replaced notes that the file is being read again from its start.
func (t *Tracker) Replaced() { t.RereadUntil = t.Newest }

// isCopy reports whether a record has been read before, or was copied from another session.
func (t *Tracker) isCopy(r *record.Record, stamp events.Time) bool {
	// A fork may write its queue records first. Later records dated before its process started are the parent's.
	forked := t.prefix.open && t.Latest == 0 && t.Started != 0 && t.Newest >= t.Started && stamp != 0 && stamp < t.Started.Add(-stampSlack)
	if r.ForkedFrom.Present() || forked || t.isParkedCopy(r) {
		return true
	}
	suspect := stamp <= t.Latest || r.Subtype.Is("compact_boundary")
	if r.UUID.IsText() && t.Lookup.Repeats(r.UUID, t.offset, suspect) {
		return true
	}
	if t.RereadUntil != 0 && stamp <= t.RereadUntil {
		return true
	}
	t.RereadUntil = 0
	if at := t.Parking.ContinuedAt; at != 0 && t.at > at && (t.Started > at || !r.Type.Is("system")) {
		t.CancelParking() // The parked session has been resumed.
	}
	if t.prefix.open && r.UUID.IsText() {
		t.followPrefix(r)
	}
	return false
}

func (t *Tracker) followPrefix(r *record.Record) {
	l := &t.prefix
	if r.SessionID.IsText() {
		foreign := !r.SessionID.Is(string(t.Session))
		if l.foreign && !foreign && (l.answered || leavesUnanswered(r)) {
			t.retract()
			l.prompt = ""
		}
		l.foreign, l.answered = foreign, l.answered || foreign && r.Type.Is("assistant")
	}
	switch {
	case !r.TurnOrigin.Present() || r.Summary.True() || !r.PromptID.IsText():
	case l.prompt == "":
		l.prompt = r.PromptID.Text()
	case r.PromptID.Is(l.prompt):
		l.copying = true
		t.retract()
	case !l.foreign:
		l.open = false
	}
}

// leavesUnanswered reports whether a record leaves the prompt before it unanswered. A prompt that is answered here is
// this session's whatever id it carries: old clients give an accepted plan the id of the session that made the plan.
func leavesUnanswered(r *record.Record) bool {
	return r.Type.Is("user") && !isInterruptMarker(r.Message.Prose()) || isClosingReply(r)
}

// isClosingReply reports whether a record is the synthetic reply with which a new process closes an open turn.
func isClosingReply(r *record.Record) bool {
	return r.Type.Is("assistant") && r.Message.Model.Is("<synthetic>") && !r.APIError.True()
}

// retract takes back the events and the state that came from copied records. The queue is the fork's own, and stays.
func (t *Tracker) retract() {
	t.Events = slices.DeleteFunc(t.Events, func(e events.Event) bool {
		q, isQueued := e.(events.MessageQueued)
		return !isQueued || !slices.ContainsFunc(t.Queue, func(own queued) bool { return own.Message.ID == q.Message.ID })
	})
	t.forgetTurns()
	t.Meter = driver.Meter{}
	t.Holds, t.Tasks, t.Sends, t.ReplyTo = nil, nil, nil, nil
	t.ClearedAt, t.Facts.CreatedAt = 0, 0
}
