package track

import (
	"slices"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// link is the digest of a record's uuid. Zero means no record.
type link events.Digest

func linkOf(uuid record.Value) link {
	if !uuid.IsText() {
		return 0
	}
	return link(events.DigestOfBytes(uuid))
}

// span is a run of records in the file, given by the offsets of the first and the last.
type span [2]int64

// maxSpans bounds what is kept about a turn whose lines alternate with another's.
const maxSpans = 64

// place is where the current record stands in the transcript's tree.
type place struct {
	// owner is the open turn on whose branch the record is, or nil.
	owner *turn
	// behind: the record branches off from its owner before the owner's LastMessageAt.
	behind bool
	// afterLimit, afterCommand and afterCut: the record continues the branch of Limit, Command or Restartable.
	afterLimit, afterCommand, afterCut bool
	self                               link
}

// turns returns the open turns, the oldest first.
func (s *State) turns() []*turn {
	if s.Turn == nil {
		return nil
	}
	return append(slices.Clip(s.OlderTurns), s.Turn)
}

// locate finds the current record's place, adds the record to its owner, and sets a title that was waiting for the record.
func (t *Tracker) locate(r *record.Record) {
	parent := r.Parent
	if !parent.Present() && r.LogicalParent.Present() {
		parent = r.LogicalParent
	}
	follows := func(tip *link) bool {
		if parent != nil && linkOf(parent) != *tip {
			return false
		}
		*tip = t.self
		return true
	}
	t.place = place{self: linkOf(r.UUID)}
	t.afterLimit = t.Limit != nil && follows(&t.Limit.Tip)
	t.afterCommand = t.Command != nil && follows(&t.Command.Tip)
	t.afterCut = t.followsCut(parent)
	if t.Turn != nil {
		t.owner, t.behind = t.findOwner(r, parent)
	}
	t.extend()
	if s := t.Summary; s != nil && s.Leaf == t.self {
		t.Facts.suggest(s.Text)
		t.Summary = nil
	}
}

// holds reports whether the record at an offset is the turn's.
func (open *turn) holds(offset int64) bool {
	return slices.ContainsFunc(open.Spans, func(s span) bool { return s[0] <= offset && offset <= s[1] })
}

// findOwner returns the open turn that a record with this parent belongs to, or nil.
func (t *Tracker) findOwner(r *record.Record, parent record.Value) (_ *turn, behind bool) {
	if parent == nil {
		return t.byFileOrder(0), false
	}
	named := linkOf(parent)
	if named == t.Turn.Tip {
		// The chain is unbroken, so a line that was lost since the turn's last record was not the turn's.
		t.Turn.Uncertain, t.Turn.NextIsLost = t.Turn.Uncertain && t.Turn.PastLostStep, false
		return t.Turn, false
	}
	for _, open := range t.OlderTurns {
		if named == open.Tip {
			return open, false
		}
	}
	if !parent.Present() && r.Type.Is("user") {
		return nil, false
	}
	at, found := t.Lookup.Where(parent, t.offset)
	for _, open := range slices.Backward(t.turns()) {
		if found && open.holds(at) {
			return open, at < open.LastMessageAt
		}
	}
	// The parent of a compaction in the middle of a turn may be a record that it keeps from an earlier turn.
	if found && !isAutoCompaction(r) {
		return nil, false
	}
	if i := slices.IndexFunc(t.LostRecords, func(b lostRecord) bool { return b.Link == named }); i >= 0 && !found {
		lost := t.LostRecords[i]
		for _, open := range t.turns() {
			if open.Key == lost.Turn {
				return open, lost.Next <= open.LastMessageAt
			}
		}
		return nil, false
	}
	return t.byFileOrder(named), false
}

// lostRecord is an unreadable record whose turn is known. Several records may name it as their parent.
type lostRecord struct {
	Link link           `msgpack:"l"`
	Turn events.TurnKey `msgpack:"k"`
	// Next is the offset of the first record that does.
	Next int64 `msgpack:"n"`
}

// maxLostRecords bounds what is kept about lost records.
const maxLostRecords = 32

// byFileOrder returns the owner of a record whose parent is not in the file: the owner of the record before it. If two
// turns are at work, or a lost line may have started a turn, it returns nil and marks the turns as uncertain.
func (t *Tracker) byFileOrder(parent link) *turn {
	open := t.turns()
	if atWork := slices.DeleteFunc(slices.Clone(open), func(o *turn) bool { return !o.atWork() }); len(atWork) > 0 {
		open = atWork
	}
	switch only := open[0]; {
	case len(open) > 1 || only.Key != t.LastOwner:
	case t.UnreadLines == 0:
		return only
	case t.UnreadLines == 1 && only.NextIsLost:
		t.UnreadLines, only.NextIsLost, only.PastLostStep = 0, false, true
		if parent != 0 {
			t.LostRecords = appendBounded(t.LostRecords, maxLostRecords, lostRecord{parent, only.Key, t.offset})
		}
		return only
	}
	for _, each := range open {
		each.Uncertain, each.NextIsLost = each.EndSign == noSign, false
	}
	return nil
}

// extend makes the current record the last of its owner.
func (t *Tracker) extend() {
	open := t.owner
	if open == nil {
		t.LastOwner = 0
		return
	}
	if last := len(open.Spans) - 1; last >= 0 && t.LastOwner == open.Key {
		open.Spans[last][1] = t.offset
	} else {
		open.Spans = appendBounded(open.Spans, maxSpans, span{t.offset, t.offset})
	}
	t.previousTip, open.Tip, t.LastOwner = open.Tip, t.self, open.Key
}

// branchOff undoes extend, for a record that starts another turn or that another process wrote.
func (t *Tracker) branchOff() {
	open := t.owner
	if open == nil {
		return
	}
	if last := len(open.Spans) - 1; open.Spans[last][0] == t.offset {
		open.Spans = open.Spans[:last]
	} else {
		open.Spans[last][1] = t.offset - 1
	}
	t.owner, open.Tip, t.LastOwner = nil, t.previousTip, 0
}

// Gap notes that a part of the file could not be read. It may have held any record.
func (t *Tracker) Gap() {
	t.UnreadLines++
	for _, open := range t.turns() {
		open.Uncertain, open.NextIsLost = true, false
	}
}

// ReadCut applies what could be read of a record that was cut short. If that shows an ordinary next step of the only
// open turn, a later record whose parent is missing belongs to that turn too.
func (t *Tracker) ReadCut(r *record.Record) {
	if r.Parent == nil && r.Type.IsText() && !r.Type.Is("user") && !r.Type.Is("assistant") && !r.Type.Is("system") && !r.Type.Is("attachment") {
		return
	}
	step := r.Message.Model.IsText() && !r.Message.Model.Is("<synthetic>") || r.Type.Is("progress") ||
		r.AttachmentType.IsText() && !r.AttachmentType.Is("queued_command") ||
		isToolResult(r)
	open := t.Turn
	isNextStep := step && open != nil && len(t.OlderTurns) == 0 && linkOf(r.Parent) == open.Tip
	if t.Gap(); isNextStep {
		open.NextIsLost = true
	}
}
