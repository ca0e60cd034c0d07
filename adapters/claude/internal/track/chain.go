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
	// on is the open turn on whose branch it is, or nil.
	on *turn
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
	return append(slices.Clip(s.Beside), s.Turn)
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
		t.on, t.behind = t.owner(r, parent)
	}
	t.extend()
}

// holds reports whether the record at an offset is the turn's.
func (open *turn) holds(offset int64) bool {
	return slices.ContainsFunc(open.Spans, func(s span) bool { return s[0] <= offset && offset <= s[1] })
}

// owner returns the open turn that a record with this parent belongs to, or nil.
func (t *Tracker) owner(r *record.Record, parent record.Value) (_ *turn, behind bool) {
	if parent == nil {
		return t.byFileOrder(0), false
	}
	named := linkOf(parent)
	if named == t.Turn.Tip {
		// What was lost since its last record is no part of it.
		t.Turn.Doubt, t.Turn.Bridged = t.Turn.Doubt && t.Turn.Skipped, false
		return t.Turn, false
	}
	for _, open := range t.Beside {
		if named == open.Tip {
			return open, false
		}
	}
	// A compaction in the middle of a turn may name a record that it keeps, from before that turn.
	compacts := r.Compaction.Get("trigger").Is("auto")
	if !parent.Present() && r.Type.Is("user") {
		return nil, false
	}
	at, found := t.World.Where(parent, t.offset)
	for _, open := range slices.Backward(t.turns()) {
		if found && open.holds(at) {
			return open, at < open.SaidAt
		}
	}
	if found && !compacts {
		return nil, false
	}
	if i := slices.IndexFunc(t.Bridges, func(b bridge) bool { return b.Lost == named }); i >= 0 && !found {
		return t.Bridges[i].leadsTo(t.turns())
	}
	return t.byFileOrder(named), false
}

// bridge is a record that is lost, and that is known to have been a turn's. Several may name it as their parent.
type bridge struct {
	Lost link           `msgpack:"l"`
	Turn events.TurnKey `msgpack:"k"`
	// Next is the offset of the first of them.
	Next int64 `msgpack:"n"`
}

// maxBridges bounds what is kept about lost records.
const maxBridges = 32

// leadsTo returns the bridge's turn, or nil if that has ended.
func (b bridge) leadsTo(open []*turn) (_ *turn, behind bool) {
	for _, each := range open {
		if each.Key == b.Turn {
			return each, b.Next <= each.SaidAt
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
	case len(open) > 1 || only.Key != t.Writing:
	case t.Holes == 0:
		return only
	case t.Holes == 1 && only.Bridged:
		t.Holes, only.Bridged, only.Skipped = 0, false, true
		if parent != 0 {
			t.Bridges = append(t.Bridges[max(len(t.Bridges)+1-maxBridges, 0):], bridge{parent, only.Key, t.offset})
		}
		return only
	}
	for _, each := range open {
		each.Doubt, each.Bridged = each.Left == notLeft, false
	}
	return nil
}

// extend makes the present record the last of its turn.
func (t *Tracker) extend() {
	open := t.on
	if open == nil {
		t.Writing = 0
		return
	}
	if last := len(open.Spans) - 1; last >= 0 && t.Writing == open.Key {
		open.Spans[last][1] = t.offset
	} else {
		open.Spans = append(open.Spans[max(len(open.Spans)+1-maxSpans, 0):], span{t.offset, t.offset})
	}
	t.before, open.Tip, t.Writing = open.Tip, t.self, open.Key
}

// branchOff takes the present record out of its turn again: another process wrote it.
func (t *Tracker) branchOff() {
	open := t.on
	if open == nil {
		return
	}
	if last := len(open.Spans) - 1; open.Spans[last][0] == t.offset {
		open.Spans = open.Spans[:last]
	} else {
		open.Spans[last][1] = t.offset - 1
	}
	t.on, open.Tip, t.Writing = nil, t.before, 0
}

// relocate keeps the open turns' places true when a record is read that has been read before.
func (t *Tracker) relocate(r *record.Record) {
	self := linkOf(r.UUID)
	for _, open := range t.turns() {
		switch {
		case self != 0 && events.TurnKey(self) == open.Key && len(open.Spans) == 0:
			open.Spans = []span{{t.offset, t.offset}}
		case self == open.Tip && len(open.Spans) == 1 && len(t.Beside) == 0:
			// A record's place is where it first stands. What lies between that and a repeat may be another's.
			if _, repeats := t.World.Where(r.UUID, t.offset); !repeats {
				open.Spans[0][1] = max(open.Spans[0][1], t.offset)
			}
		case self == 0 || linkOf(r.Parent) != open.Tip:
		case t.Reread != 0 || t.rehung(r):
			// It is the turn's next, though it is no news: a compaction writes older records again.
			open.Tip = self
		default:
			// The turn's next record was read before its parent, and so was not counted for it.
			open.Doubt = true
		}
	}
}

// rehung reports whether a record stands earlier in the file too, with another parent.
func (t *Tracker) rehung(r *record.Record) bool {
	at, found := t.World.Where(r.UUID, t.offset)
	if !found {
		return false
	}
	first := t.World.Record(at)
	return first != nil && linkOf(first.Parent) != linkOf(r.Parent)
}

// rewound drops the offsets of a file that is no longer the one being read.
func (t *Tracker) rewound() {
	for _, open := range t.turns() {
		open.Spans, open.SaidAt, open.ReplyAt, open.CallAt = nil, 0, 0, 0
	}
	if t.Restartable != nil {
		t.Restartable.Spans = nil
	}
}

// Gap says that something could not be read, which may have been any record.
func (t *Tracker) Gap() {
	t.Holes++
	for _, open := range t.turns() {
		open.Doubt, open.Bridged = true, false
	}
}

// Cut takes what could be read of a record that was cut short. If that shows it to be
// an ordinary step of a turn, a later record whose parent is missing is that turn's too.
func (t *Tracker) Cut(r *record.Record) {
	if r.Parent == nil && r.Type.IsText() && !r.Type.Is("user") && !r.Type.Is("assistant") && !r.Type.Is("system") && !r.Type.Is("attachment") {
		return
	}
	step := r.Message.Model.IsText() && !r.Message.Model.Is("<synthetic>") || r.Type.Is("progress") ||
		r.Attachment.Type.IsText() && !r.Attachment.Type.Is("queued_command") ||
		slices.ContainsFunc(r.Message.Blocks, func(b record.Block) bool { return b.Type.Is("tool_result") })
	open := t.Turn
	bridges := step && open != nil && len(t.Beside) == 0 && linkOf(r.Parent) == open.Tip
	if t.Gap(); bridges {
		open.Bridged = true
	}
}
