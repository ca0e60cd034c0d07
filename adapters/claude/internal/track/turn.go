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
	// spoke: text from an old client, which does not say whether the message ended.
	spoke
	failed
	stopped
)

// leaving is why a turn seems to be over, though no record of its own says so. It stays
// open, since a second process looks the same, and its next record proves that it is not.
// The values are stored format.
type leaving uint8

const (
	notLeft leaving = iota
	// withdrawn: a prompt or a command has taken the place of a prompt that had no answer yet.
	withdrawn
	// orphaned: another process has taken up the session.
	orphaned
)

// maxBeside bounds the turns that stay open beside the latest.
const maxBeside = 8

// turn is an open turn.
type turn struct {
	Key     events.TurnKey `msgpack:"k,omitempty"`
	Start   events.Time    `msgpack:"s"`
	Verdict verdict        `msgpack:"v,omitempty"`
	// End is what is reported if the verdict stands.
	End events.TurnEnded `msgpack:"e,omitempty"`
	// Output: the model has said or done something since the last input. Worded: it has written text since its last tool call.
	Output bool `msgpack:"o,omitempty"`
	Worded bool `msgpack:"w,omitempty"`
	// Yielded: the last thing in the conversation is a message of the model's that calls no tool.
	Yielded bool `msgpack:"y,omitempty"`
	// ReplyAt, CallAt and SaidAt are the offsets of its last text, its last tool call and its last message.
	ReplyAt int64 `msgpack:"r,omitempty"`
	CallAt  int64 `msgpack:"c,omitempty"`
	SaidAt  int64 `msgpack:"sa,omitempty"`

	// Tip is its last record, and Spans say where all its records are.
	Tip   link   `msgpack:"tp,omitempty"`
	Spans []span `msgpack:"sp,omitempty"`
	// Doubt: a record of it may be lost. Bridged: the line that was last lost is its next, and an
	// ordinary step. Skipped: it has gone on past such a line, and the model has not spoken since.
	Doubt   bool    `msgpack:"d,omitempty"`
	Bridged bool    `msgpack:"b,omitempty"`
	Skipped bool    `msgpack:"sk,omitempty"`
	Left    leaving `msgpack:"l,omitempty"`
	// Orphan: it began before the live process did.
	Orphan bool `msgpack:"or,omitempty"`
	// Bereft: one of several processes has ended since its last message.
	Bereft bool `msgpack:"bf,omitempty"`
	// Restarted: a new process has begun it, to go on with a turn that an exit cut.
	Restarted bool `msgpack:"ra,omitempty"`
	// Passed: another turn has ended since its last message.
	Passed bool `msgpack:"ps,omitempty"`
	// Stranger: something unknown has been said to the model since it seemed to be over. Resumes: the client has told it to go on.
	Stranger bool `msgpack:"x,omitempty"`
	Resumes  bool `msgpack:"rs,omitempty"`

	// Index and Parent tell another input of the same batch from a new turn.
	Index  int64 `msgpack:"i,omitempty"`
	Parent link  `msgpack:"p,omitempty"`
	// Inherits: it cut the turn before short, whose interrupt marker may still come.
	Inherits bool `msgpack:"in,omitempty"`
	Terminal bool `msgpack:"t,omitempty"`
	// Unmarked: a team was at work, which holds back the mark of a clean end.
	Unmarked bool `msgpack:"um,omitempty"`
	// Mail: it carries bus mail. Owed: it does, or it goes on with the work of a turn that did.
	Mail bool `msgpack:"m,omitempty"`
	Owed bool `msgpack:"ow,omitempty"`
	// HookFailed: a Stop hook did not run to its end after the last reply.
	HookFailed bool `msgpack:"hf,omitempty"`
	// Armed: the client has announced that it will continue after the limit.
	Armed bool `msgpack:"a,omitempty"`
}

// decided reports whether the turn has ended without completing.
func (open *turn) decided() bool { return open.Verdict == failed || open.Verdict == stopped }

// atWork reports whether more of the turn is to be expected. Its reply is its last if another turn has ended since.
func (open *turn) atWork() bool {
	return open.Left == notLeft && (open.Verdict == undecided || !open.Passed)
}

// leave notes the first sign that the turn is over.
func (open *turn) leave(why leaving) {
	if open.Left == notLeft {
		open.Left = why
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
	continues *cut
}

// joins reports whether a prompt belongs to the batch that began its turn.
func (t *Tracker) joins(r *record.Record, in events.Message, queuedAt events.Time) bool {
	open := t.on
	if open == nil || open.Output || open.Verdict != undecided || open.Left != notLeft || open.Index != r.TurnPosition.Get("turnIndex").Int() {
		return false
	}
	if queuedAt != 0 {
		return queuedAt <= open.Start
	}
	return in.Source != events.FromUser && t.at.Sub(open.Start) < time.Second
}

// start opens a turn with the present record, and ends those that the record shows to be over.
func (t *Tracker) start(r *record.Record, b beginning) {
	next := &turn{
		Key: events.TurnKey(t.self), Start: t.at, Index: r.TurnPosition.Get("turnIndex").Int(), Parent: linkOf(r.Parent),
		Terminal: t.Modern && r.Entrypoint.Is("cli"), SaidAt: t.offset, Owed: t.Owed,
	}
	if t.self == 0 {
		next.Key = events.TurnKey(t.offset + 1)
	}
	if before := t.on; before != nil {
		t.branchOff()
		if next.Inherits = b.wasQueued && before.Verdict == undecided && before.Left == notLeft; next.Inherits {
			// The client hangs what is left of that turn, and then this one's reply, on that turn's branch.
			next.Spans = before.Spans
		}
		before.Armed = before.Armed || b.continues != nil
		t.follow(before, b)
	}
	t.giveWay()
	if b.typed && t.afterLimit || t.Restartable != nil && b.continues == nil {
		// That calls off an automatic continue, and leaves no record of it.
		t.emit(events.ContinueOff{At: t.at})
	}
	if from := b.continues; from != nil {
		next.Key, next.Mail, next.Owed = from.Key, from.Mail, next.Owed || from.Mail
	}
	t.emit(events.TurnStarted{At: t.at, Continues: b.continues != nil, Turn: next.Key, Beside: t.Turn != nil})
	t.Beside, t.Turn, t.on = t.turns(), next, next
	t.Early, t.Command, t.Limit, t.Restartable, t.Limited, t.Writing = nil, nil, nil, nil, false, 0
	t.extend()
}

// follow deals with a turn on whose branch the next one begins.
func (t *Tracker) follow(open *turn, b beginning) {
	switch {
	case open.decided():
	case open.Left != notLeft, t.behind && (!b.wasQueued || open.Verdict != undecided):
		return
	case open.Verdict == undecided && !b.known:
		// What has come may be a part of that turn, or its end.
		open.Doubt = true
	case open.Owed && open.Verdict == replied && t.marksEnd(open), open.Terminal && open.Mail && open.Verdict == undecided && !b.wasQueued:
		// A terminal marks every clean end, and every Esc on mail. So this is another process.
		open.Left = orphaned
		return
	case open.Verdict == spoke && b.known:
		open.Verdict, t.Hooked = replied, false
	}
	t.end(open, false)
}

// takePlace follows a prompt or a command that stands where a prompt with no answer stood.
func (t *Tracker) takePlace(r *record.Record) {
	for _, open := range t.turns() {
		if open != t.on && !open.Output && !open.Mail && open.Parent == linkOf(r.Parent) {
			open.leave(withdrawn)
		}
	}
}

// giveWay deals with the turns that are open on other branches when one begins.
func (t *Tracker) giveWay() {
	t.endDecided()
	if len(t.Beside) >= maxBeside {
		// One that carries mail goes last.
		t.endAtExit(t.Beside[max(slices.IndexFunc(t.Beside, func(open *turn) bool { return !open.Mail }), 0)], false)
	}
}

func (t *Tracker) take(in events.Message) {
	if in.Source == events.FromBus {
		t.on.Mail, t.on.Owed, t.Owed = true, true, true
	}
	t.Facts.opensWith(in)
	t.emit(events.MessageTaken{Message: in, Turn: t.on.Key, Inherited: t.lead.handedOn && t.offset < t.lead.ownFrom})
}

// judge records the latest evidence about the present record's turn, if it has one.
func (t *Tracker) judge(v verdict, end events.TurnEnded) {
	if open := t.on; open != nil {
		end.At = t.at
		open.Verdict, open.End = v, end
		open.Armed, open.HookFailed, open.Resumes, open.Stranger = false, false, false, false
	}
}
