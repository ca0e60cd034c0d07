package track

import (
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// continuedIn follows the record that names the session in which the conversation goes on.
// An open turn stays open, until HandOn or Stay says what has become of it.
func (t *Tracker) continuedIn(r *record.Record) {
	if next := events.SessionID(r.ContinuedIn.Text()); events.SubjectSafe(next) && next != t.Session {
		t.Parking.ContinuedIn, t.Parking.ContinuedAt = next, t.at
		t.endDecided()
	}
}

// Parked returns the session that has taken the conversation over, and when, or zero values.
func (t *Tracker) Parked() (events.SessionID, events.Time) {
	return t.Parking.ContinuedIn, t.Parking.ContinuedAt
}

// CompleteParking forgets the open turn and the queue, which are the other session's now.
func (t *Tracker) CompleteParking() {
	t.forgetTurns()
	t.ForgetQueue()
}

// CancelParking says that the conversation is this session's again. The turn that it was parked in
// may have been finished elsewhere, which this file cannot show.
func (t *Tracker) CancelParking() {
	t.Parking.ContinuedIn, t.Parking.ContinuedAt = "", 0
	t.endTurns(events.Unconfirmed)
}

// followReturn notices a parked session that has been resumed.
func (t *Tracker) followReturn(r *record.Record) {
	if at := t.Parking.ContinuedAt; at != 0 && t.at > at && (t.Started > at || !r.Type.Is("system")) {
		t.CancelParking()
	}
}

// ParkedCopies says which records of a background session's file it has copied from the
// session that was parked. They count for nothing, except for those of a turn that was
// parked in the middle and goes on here.
type ParkedCopies struct {
	// Since is a time after the last copy and before the first record of its own, or zero.
	Since events.Time
	// ParkedHere: the other session's file names this one. Otherwise this may be a fork of it.
	ParkedHere bool

	// turn is the offset of the last copied turn if that is open, and batch is its index.
	open        bool
	turn, batch int64
	// own is the offset of the first record that is no copy, which is stamped ownAt.
	own   int64
	ownAt events.Time
	// last is the offset of the last record that was looked at.
	last int64
}

// Add takes in the file's next record, and reports whether more are needed.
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
		// The model goes on unasked only with a turn that was open.
		p.open = p.open && !prompt && !isClosingReply(r)
		return p.open && !assistant
	case prompt && (!p.open || index != p.batch):
		p.open, p.turn, p.batch = true, offset, index
	case r.Subtype.Is("turn_duration"), user && isInterruptMarker(r.Message.Prose()), r.Fault.Flag.True() && !r.Message.StopReason.Is("tool_use"):
		p.open = false
	}
	return true
}

// Undecided reports whether the file does not show yet if the last copied turn goes on.
func (p *ParkedCopies) Undecided() bool { return p.open && p.own == 0 }

// SetParkedCopies says which of the records to come are copies.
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

// isParkedCopy reports whether the present record is a copy that counts for nothing. One of the
// turn that goes on here counts from when this session took that up.
func (t *Tracker) isParkedCopy(r *record.Record) bool {
	if r.Type.Is("queue-operation") {
		return false
	}
	if t.offset < t.prefix.ownFrom {
		t.at = t.prefix.takenUp
	}
	return t.offset < t.prefix.copiedTo
}
