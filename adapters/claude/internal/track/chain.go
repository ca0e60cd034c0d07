package track

import (
	"slices"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// Each record names the one that it follows, so a transcript is a tree. Two processes
// that host one session write two branches of it, whose lines are mixed in the file.
// A record counts only for the turn on whose branch it is.

// link stands for the uuid of a record. The zero link is none.
type link events.Digest

func linkOf(uuid record.Value) link {
	if !uuid.IsText() {
		return 0
	}
	return link(events.DigestOfBytes(uuid))
}

// span is a run of records in the file, by the offsets of its first and its last.
type span [2]int64

// maxSpans bounds what is kept about a turn whose lines alternate with another's.
const maxSpans = 64

// place is where the present record stands in the tree.
type place struct {
	// owner is the open turn on whose branch it is, or nil.
	owner *turn
	// behind: it does not follow the last that was said in that turn.
	behind bool
	// afterLimit, afterCommand and afterCut: its branch has led to it from the last limit, the
	// last slash command, or the turn that an exit cut.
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

// locate finds the present record's place, and adds the record to its branch.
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
		// What was lost since its last record is no part of it.
		t.Turn.Uncertain, t.Turn.NextIsLost = t.Turn.Uncertain && t.Turn.PastLostStep, false
		return t.Turn, false
	}
	for _, open := range t.OlderTurns {
		if named == open.Tip {
			return open, false
		}
	}
	// A compaction in the middle of a turn may name a record that it keeps, from before that turn.
	compacts := r.Compaction.Get("trigger").Is("auto")
	if !parent.Present() && r.Type.Is("user") {
		return nil, false
	}
	at, found := t.Lookup.Where(parent, t.offset)
	for _, open := range slices.Backward(t.turns()) {
		if found && open.holds(at) {
			return open, at < open.LastMessageAt
		}
	}
	if found && !compacts {
		return nil, false
	}
	if i := slices.IndexFunc(t.LostRecords, func(b lostRecord) bool { return b.Link == named }); i >= 0 && !found {
		return t.LostRecords[i].owner(t.turns())
	}
	return t.byFileOrder(named), false
}

// lostRecord is a record that is lost, and that is known to have been a turn's. Several may name it as their parent.
type lostRecord struct {
	Link link           `msgpack:"l"`
	Turn events.TurnKey `msgpack:"k"`
	// Next is the offset of the first of them.
	Next int64 `msgpack:"n"`
}

// maxLostRecords bounds what is kept about lost records.
const maxLostRecords = 32

// owner returns the bridge's turn, or nil if that has ended.
func (b lostRecord) owner(open []*turn) (_ *turn, behind bool) {
	for _, each := range open {
		if each.Key == b.Turn {
			return each, b.Next <= each.LastMessageAt
		}
	}
	return nil, false
}

// byFileOrder returns the turn of a record whose parent is not in the file. That is the turn
// of the record before it, unless a second turn is at work or a lost line may have begun one.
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
			t.LostRecords = append(t.LostRecords[max(len(t.LostRecords)+1-maxLostRecords, 0):], lostRecord{parent, only.Key, t.offset})
		}
		return only
	}
	for _, each := range open {
		each.Uncertain, each.NextIsLost = each.EndSign == noSign, false
	}
	return nil
}

// extend makes the present record the last of its turn.
func (t *Tracker) extend() {
	open := t.owner
	if open == nil {
		t.LastOwner = 0
		return
	}
	if last := len(open.Spans) - 1; last >= 0 && t.LastOwner == open.Key {
		open.Spans[last][1] = t.offset
	} else {
		open.Spans = append(open.Spans[max(len(open.Spans)+1-maxSpans, 0):], span{t.offset, t.offset})
	}
	t.previousTip, open.Tip, t.LastOwner = open.Tip, t.self, open.Key
}

// branchOff takes the present record out of its turn again: another process wrote it.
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

// relocate keeps the open turns' places true when a record is read that has been read before.
func (t *Tracker) relocate(r *record.Record) {
	self := linkOf(r.UUID)
	for _, open := range t.turns() {
		switch {
		case self != 0 && events.TurnKey(self) == open.Key && len(open.Spans) == 0:
			open.Spans = []span{{t.offset, t.offset}}
		case self == open.Tip && len(open.Spans) == 1 && len(t.OlderTurns) == 0:
			// A record's place is where it first stands. What lies between that and a repeat may be another's.
			if _, repeats := t.Lookup.Where(r.UUID, t.offset); !repeats {
				open.Spans[0][1] = max(open.Spans[0][1], t.offset)
			}
		case self == 0 || linkOf(r.Parent) != open.Tip:
		case t.RereadUntil != 0 || t.hasNewParent(r):
			// It is the turn's next, though it is no news: a compaction writes older records again.
			open.Tip = self
		default:
			// The turn's next record was read before its parent, and so was not counted for it.
			open.Uncertain = true
		}
	}
}

// hasNewParent reports whether a record stands earlier in the file too, with another parent.
func (t *Tracker) hasNewParent(r *record.Record) bool {
	at, found := t.Lookup.Where(r.UUID, t.offset)
	if !found {
		return false
	}
	first := t.Lookup.Record(at)
	return first != nil && linkOf(first.Parent) != linkOf(r.Parent)
}

// rewound drops the offsets of a file that is no longer the one being read.
func (t *Tracker) rewound() {
	for _, open := range t.turns() {
		open.Spans, open.LastMessageAt, open.ReplyAt, open.CallAt = nil, 0, 0, 0
	}
	if t.Restartable != nil {
		t.Restartable.Spans = nil
	}
}

// Gap says that something could not be read, which may have been any record.
func (t *Tracker) Gap() {
	t.UnreadLines++
	for _, open := range t.turns() {
		open.Uncertain, open.NextIsLost = true, false
	}
}

// ReadCut takes what could be read of a record that was cut short. If that shows it to be
// an ordinary step of a turn, a later record whose parent is missing is that turn's too.
func (t *Tracker) ReadCut(r *record.Record) {
	if r.Parent == nil && r.Type.IsText() && !r.Type.Is("user") && !r.Type.Is("assistant") && !r.Type.Is("system") && !r.Type.Is("attachment") {
		return
	}
	step := r.Message.Model.IsText() && !r.Message.Model.Is("<synthetic>") || r.Type.Is("progress") ||
		r.Attachment.Type.IsText() && !r.Attachment.Type.Is("queued_command") ||
		slices.ContainsFunc(r.Message.Blocks, func(b record.Block) bool { return b.Type.Is("tool_result") })
	open := t.Turn
	isNextStep := step && open != nil && len(t.OlderTurns) == 0 && linkOf(r.Parent) == open.Tip
	if t.Gap(); isNextStep {
		open.NextIsLost = true
	}
}
