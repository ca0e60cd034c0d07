package track

import (
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// verdict is what the latest record says about a turn's end. The values are stored format.
type verdict uint8

const (
	undecided verdict = iota
	// replied: the model ended its message, though a hook or an error may follow.
	replied
	// maybeReplied: text from an old client, which does not say whether the message ended.
	maybeReplied
	failed
	stopped
)

// endSign is why a turn seems to be over, though no record of its own says so. It stays
// open, since a second process looks the same, and its next record proves that it is not.
// The values are stored format.
type endSign uint8

const (
	noSign endSign = iota
	// withdrawn: a prompt or a command has taken the place of a prompt that had no answer yet.
	withdrawn
	// orphaned: another process has taken up the session.
	orphaned
)

// maxOlderTurns bounds the turns that stay open beside the latest.
const maxOlderTurns = 8

// turn is an open turn.
type turn struct {
	Key     events.TurnKey `msgpack:"k,omitempty"`
	Start   events.Time    `msgpack:"s"`
	Verdict verdict        `msgpack:"v,omitempty"`
	// End is what is reported if the verdict stands.
	End events.TurnEnded `msgpack:"e,omitempty"`
	// HasOutput: the model has said or done something since the last input. Worded: it has written text since its last tool call.
	HasOutput  bool `msgpack:"o,omitempty"`
	EndsInText bool `msgpack:"w,omitempty"`
	// Yielded: the last thing in the conversation is a message of the model's that calls no tool.
	Yielded bool `msgpack:"y,omitempty"`
	// ReplyAt, CallAt and SaidAt are the offsets of its last text, its last tool call and its last message.
	ReplyAt       int64 `msgpack:"r,omitempty"`
	CallAt        int64 `msgpack:"c,omitempty"`
	LastMessageAt int64 `msgpack:"sa,omitempty"`

	// Tip is its last record, and Spans say where all its records are.
	Tip   link   `msgpack:"tp,omitempty"`
	Spans []span `msgpack:"sp,omitempty"`
	// Uncertain: a record of it may be lost. Bridged: the line that was last lost is its next, and an
	// ordinary step. Skipped: it has gone on past such a line, and the model has not spoken since.
	Uncertain    bool    `msgpack:"d,omitempty"`
	NextIsLost   bool    `msgpack:"b,omitempty"`
	PastLostStep bool    `msgpack:"sk,omitempty"`
	EndSign      endSign `msgpack:"l,omitempty"`
	// Orphan: it began before the live process did.
	Orphan bool `msgpack:"or,omitempty"`
	// MaybeOrphan: one of several processes has ended since its last message.
	MaybeOrphan bool `msgpack:"bf,omitempty"`
	// Restarted: a new process has begun it, to go on with a turn that an exit cut.
	Restarted bool `msgpack:"ra,omitempty"`
	// Overtaken: another turn has ended since its last message.
	Overtaken bool `msgpack:"ps,omitempty"`
	// UnknownPrompt: something unknown has been said to the model since it seemed to be over. Resumes: the client has told it to go on.
	UnknownPrompt bool `msgpack:"x,omitempty"`
	Resumes       bool `msgpack:"rs,omitempty"`

	// Index and Parent tell another input of the same batch from a new turn.
	Index  int64 `msgpack:"i,omitempty"`
	Parent link  `msgpack:"p,omitempty"`
	// ExpectsMarker: it cut the turn before short, whose interrupt marker may still come.
	ExpectsMarker bool `msgpack:"in,omitempty"`
	Terminal      bool `msgpack:"t,omitempty"`
	// InTeam: a team was at work, which holds back the mark of a clean end.
	InTeam bool `msgpack:"um,omitempty"`
	// HasBusMessage: it carries bus mail. Owed: it does, or it goes on with the work of a turn that did.
	HasBusMessage bool `msgpack:"m,omitempty"`
	WantsReply    bool `msgpack:"ow,omitempty"`
	// HookFailed: a Stop hook did not run to its end after the last reply.
	HookFailed bool `msgpack:"hf,omitempty"`
	// ContinueArmed: the client has announced that it will continue after the limit.
	ContinueArmed bool `msgpack:"a,omitempty"`
}

// decided reports whether the turn has ended without completing.
func (open *turn) decided() bool { return open.Verdict == failed || open.Verdict == stopped }

// atWork reports whether more of the turn is to be expected. Its reply is its last if another turn has ended since.
func (open *turn) atWork() bool {
	return open.EndSign == noSign && (open.Verdict == undecided || !open.Overtaken)
}

// noteEndSign notes the first sign that the turn is over.
func (open *turn) noteEndSign(why endSign) {
	if open.EndSign == noSign {
		open.EndSign = why
	}
}

// beginning is what is known about the record that starts a turn.
type beginning struct {
	// known: it is an instruction or a wake-up that the tracker has a rule for.
	known bool
	// wasQueued: it waited in the queue, so it can have cut the turn before it short.
	wasQueued bool
	// typed: a person typed it into an idle terminal.
	typed bool
	// continues is the turn that the client goes on with by itself, or nil.
	continues *cutTurn
}

// joins reports whether a prompt belongs to the batch that began its turn.
func (t *Tracker) joins(r *record.Record, msg events.Message, queuedAt events.Time) bool {
	open := t.owner
	if open == nil || open.HasOutput || open.Verdict != undecided || open.EndSign != noSign || open.Index != r.TurnPosition.Get("turnIndex").Int() {
		return false
	}
	if queuedAt != 0 {
		return queuedAt <= open.Start
	}
	return msg.Source != events.FromUser && t.at.Sub(open.Start) < time.Second
}

// start opens a turn with the present record, and ends those that the record shows to be over.
func (t *Tracker) start(r *record.Record, b beginning) {
	next := &turn{
		Key: events.TurnKey(t.self), Start: t.at, Index: r.TurnPosition.Get("turnIndex").Int(), Parent: linkOf(r.Parent),
		Terminal: t.MarksStart && r.Entrypoint.Is("cli"), LastMessageAt: t.offset, WantsReply: t.WantsReply,
	}
	if t.self == 0 {
		next.Key = events.TurnKey(t.offset + 1)
	}
	if before := t.owner; before != nil {
		t.branchOff()
		if next.ExpectsMarker = b.wasQueued && before.Verdict == undecided && before.EndSign == noSign; next.ExpectsMarker {
			// The client hangs what is left of that turn, and then this one's reply, on that turn's branch.
			next.Spans = before.Spans
		}
		before.ContinueArmed = before.ContinueArmed || b.continues != nil
		t.endPrevious(before, b)
	}
	t.makeRoom()
	if b.typed && t.afterLimit || t.Restartable != nil && b.continues == nil {
		// That calls off an automatic continue, and leaves no record of it.
		t.emit(events.ContinueOff{At: t.at})
	}
	if from := b.continues; from != nil {
		next.Key, next.HasBusMessage, next.WantsReply = from.Key, from.HasBusMessage, next.WantsReply || from.HasBusMessage
	}
	t.emit(events.TurnStarted{At: t.at, Continues: b.continues != nil, Turn: next.Key, Beside: t.Turn != nil})
	t.OlderTurns, t.Turn, t.owner = t.turns(), next, next
	t.TakenEarly, t.Command, t.Limit, t.Restartable, t.Limited, t.LastOwner = nil, nil, nil, nil, false, 0
	t.extend()
}

// endPrevious deals with a turn on whose branch the next one begins.
func (t *Tracker) endPrevious(open *turn, b beginning) {
	switch {
	case open.decided():
	case open.EndSign != noSign, t.behind && (!b.wasQueued || open.Verdict != undecided):
		return
	case open.Verdict == undecided && !b.known:
		// What has come may be a part of that turn, or its end.
		open.Uncertain = true
	case open.WantsReply && open.Verdict == replied && t.wouldMarkEnd(open), open.Terminal && open.HasBusMessage && open.Verdict == undecided && !b.wasQueued:
		// A terminal marks every clean end, and every Esc on mail. So this is another process.
		open.EndSign = orphaned
		return
	case open.Verdict == maybeReplied && b.known:
		open.Verdict, t.RecordsStopHooks = replied, false
	}
	t.end(open, false)
}

// noteWithdrawn follows a prompt or a command that stands where a prompt with no answer stood.
func (t *Tracker) noteWithdrawn(r *record.Record) {
	for _, open := range t.turns() {
		if open != t.owner && !open.HasOutput && !open.HasBusMessage && open.Parent == linkOf(r.Parent) {
			open.noteEndSign(withdrawn)
		}
	}
}

// makeRoom deals with the turns that are open on other branches when one begins.
func (t *Tracker) makeRoom() {
	t.endDecided()
	if len(t.OlderTurns) >= maxOlderTurns {
		// One that carries mail goes last.
		t.endAtExit(t.OlderTurns[max(slices.IndexFunc(t.OlderTurns, func(open *turn) bool { return !open.HasBusMessage }), 0)], false)
	}
}

func (t *Tracker) take(msg events.Message) {
	if msg.Source == events.FromBus {
		t.owner.HasBusMessage, t.owner.WantsReply, t.WantsReply = true, true, true
	}
	t.Facts.defaultTitle(msg)
	t.emit(events.MessageTaken{Message: msg, Turn: t.owner.Key, Inherited: t.prefix.parkedHere && t.offset < t.prefix.ownFrom})
}

// judge records the latest evidence about the present record's turn, if it has one.
func (t *Tracker) judge(v verdict, end events.TurnEnded) {
	if open := t.owner; open != nil {
		end.At = t.at
		open.Verdict, open.End = v, end
		open.ContinueArmed, open.HookFailed, open.Resumes, open.UnknownPrompt = false, false, false, false
	}
}
