package track

import (
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// parking names the background session that has taken the conversation over, and when. It is zero again once the
// conversation goes on in this session. Its tags are stored format.
type parking struct {
	ContinuedIn events.SessionID `msgpack:"in,omitempty"`
	ContinuedAt events.Time      `msgpack:"at,omitempty"`
}

// continuedIn handles the record that parks a session: the conversation goes on in the background session that it
// names. An open turn stays open until CompleteParking or CancelParking.
func (t *Tracker) continuedIn(r *record.Record) {
	if next := events.SessionID(r.ContinuedIn.Text()); events.SubjectSafe(next) && next != t.Session {
		t.Parking = parking{next, t.at}
		t.endDecided()
	}
}

// CompleteParking forgets the open turns and the queue, which belong to the background session now.
func (t *Tracker) CompleteParking() {
	t.forgetTurns()
	t.ForgetQueue()
}

// CancelParking notes that the conversation is this session's again. A turn that was open when it was parked ends as
// unconfirmed, because it may have been finished in the other session.
func (t *Tracker) CancelParking() {
	t.Parking = parking{}
	for _, open := range t.turns() {
		if !open.decided() {
			open.Verdict, open.End = stopped, events.TurnEnded{At: max(open.Start, open.End.At), Outcome: events.Unconfirmed}
		}
		t.end(open, false)
	}
}

// ParkedCopies finds the records that a background session's file has copied from the parked session. The tracker skips
// them, except for those of a turn that was open at the parking and goes on here.
type ParkedCopies struct {
	// Since is a time after the last copy and before the session's first own record, or zero.
	Since events.Time
	// ParkedHere: the other session's file names this session. Otherwise this session may be a fork.
	ParkedHere bool

	// open: the last copied turn has not ended. turn is its offset, and batch its turnIndex.
	open        bool
	turn, batch int64
	// own and ownAt are the offset and the time of the first record that is not a copy.
	own   int64
	ownAt events.Time
	// last is the offset of the last record that was added.
	last int64
}

// Add applies the file's next record, and reports whether more are needed.
func (p *ParkedCopies) Add(r *record.Record, offset int64) bool {
	p.last = offset
	user, assistant := r.Type.Is("user"), r.Type.Is("assistant")
	if r.Sidechain.True() || !user && !assistant && !r.Type.Is("system") {
		return true
	}
	at := events.At(r.Timestamp.Time())
	prompt := user && r.TurnOrigin.Present() && !r.Summary.True()
	if p.own == 0 && (p.Since != 0 && at >= p.Since || prompt && r.PromptID.IsText()) {
		p.own, p.ownAt = offset, at
	}
	switch index := r.TurnPosition.Get("turnIndex").Int(); {
	case p.own != 0:
		// The copied turn goes on here only if the model's next record comes before any prompt or closing reply.
		p.open = p.open && !prompt && !isClosingReply(r)
		return p.open && !assistant
	case prompt && (!p.open || index != p.batch):
		p.open, p.turn, p.batch = true, offset, index
	case r.Subtype.Is("turn_duration"), user && isInterruptMarker(r.Message.Prose()), r.APIError.True() && !r.Message.StopReason.Is("tool_use"):
		p.open = false
	}
	return true
}

// Undecided reports whether it is still unknown if the last copied turn goes on here.
func (p *ParkedCopies) Undecided() bool { return p.open && p.own == 0 }

// SetParkedCopies tells the tracker which of the coming records are copies.
func (t *Tracker) SetParkedCopies(p ParkedCopies) {
	switch {
	case p.own == 0:
		t.prefix = copiedPrefix{copiedTo: p.last + 1}
	case p.open:
		t.prefix = copiedPrefix{copiedTo: p.turn, ownFrom: p.own, takenUp: p.ownAt, parkedHere: p.ParkedHere}
	default:
		t.prefix = copiedPrefix{copiedTo: p.own}
	}
}

// isParkedCopy reports whether the current record is a copy to skip. A copied record of the turn that goes on here is
// not skipped, but is given the time at which this session continued the turn.
func (t *Tracker) isParkedCopy(r *record.Record) bool {
	if r.Type.Is("queue-operation") {
		return false
	}
	if t.offset < t.prefix.ownFrom {
		t.at = t.prefix.takenUp
	}
	return t.offset < t.prefix.copiedTo
}
