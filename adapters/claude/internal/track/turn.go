package track

import (
	"cmp"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// verdict is how a turn has ended if its latest record is its last. The values are stored format.
type verdict uint8

const (
	undecided verdict = iota
	// replied: the model has finished its reply, though a hook or an error may follow.
	replied
	// maybeReplied: the model has written text, and the client is too old to record whether that was all.
	maybeReplied
	failed
	stopped
)

// endSign is why a turn seems to be over, though none of its own records says so. The turn stays open, because a second
// process leaves the same signs, and the model's next record in the turn clears the sign. Of two signs, the first
// stands. The values are stored format.
type endSign uint8

const (
	noSign endSign = iota
	// withdrawn: a prompt or a command has taken the place of a prompt that had no answer yet.
	withdrawn
	// orphaned: another process has resumed the session.
	orphaned
)

// maxOlderTurns bounds the turns that stay open beside the latest.
const maxOlderTurns = 8

// turn is an open turn.
type turn struct {
	Key     events.TurnKey `msgpack:"k,omitempty"`
	Start   events.Time    `msgpack:"s"`
	Verdict verdict        `msgpack:"v,omitempty"`
	// End is the event to report if the verdict stands.
	End events.TurnEnded `msgpack:"e,omitempty"`
	// HasOutput: the model has written text or called a tool since the turn's last message. EndsInText: it has written
	// text since its last tool call.
	HasOutput  bool `msgpack:"o,omitempty"`
	EndsInText bool `msgpack:"w,omitempty"`
	// Yielded: the turn's last step is output of the model that calls no tool.
	Yielded bool `msgpack:"y,omitempty"`
	// ReplyAt is the offset of the turn's last text. LastMessageAt is that of its first
	// prompt, its last absorbed message or the model's last record, whichever came last.
	ReplyAt       int64 `msgpack:"r,omitempty"`
	LastMessageAt int64 `msgpack:"sa,omitempty"`

	// Tip is the turn's last record, and Spans say where all its records are in the file.
	Tip   link   `msgpack:"tp,omitempty"`
	Spans []span `msgpack:"sp,omitempty"`
	// LastCall is the turn's last tool call. The result of an earlier call is on a branch without it.
	LastCall link `msgpack:"lc,omitempty"`
	// Uncertain: a record of the turn may be lost. NextIsLost: the last unreadable line was the turn's next record, and
	// an ordinary step. PastLostStep: the turn has gone on past such a line, with no record of the model since.
	Uncertain    bool    `msgpack:"d,omitempty"`
	NextIsLost   bool    `msgpack:"b,omitempty"`
	PastLostStep bool    `msgpack:"sk,omitempty"`
	EndSign      endSign `msgpack:"l,omitempty"`
	// Orphan: the turn started before the live process did.
	Orphan bool `msgpack:"or,omitempty"`
	// MaybeOrphan: one of several processes has ended since the model's last record in the turn.
	MaybeOrphan bool `msgpack:"bf,omitempty"`
	// Restarted: a supervisor's new process started the turn, to continue one that an exit cut.
	Restarted bool `msgpack:"ra,omitempty"`
	// Overtaken: a turn with a later LastMessageAt has ended.
	Overtaken bool `msgpack:"ps,omitempty"`
	// UnknownPrompt: since the turn seemed to be over, the model was given a hidden record that no rule covers.
	// Resumes: the client has asked the model again, so the model's next record is this turn's whatever the verdict.
	UnknownPrompt bool `msgpack:"x,omitempty"`
	Resumes       bool `msgpack:"rs,omitempty"`

	// Index and Parent are the turnIndex and parent of the first prompt. A batch's other prompts have the same Index.
	Index  int64 `msgpack:"i,omitempty"`
	Parent link  `msgpack:"p,omitempty"`
	// Prompt is the digest of its promptId, which the subagents that the turn starts have too.
	Prompt events.Digest `msgpack:"pi,omitempty"`
	// ExpectsMarker: the turn cut the previous turn short, whose interrupt marker may still be written.
	ExpectsMarker bool `msgpack:"in,omitempty"`
	Terminal      bool `msgpack:"t,omitempty"`
	// InTeam: an agent team was at work, and the client then holds back turn_duration.
	InTeam bool `msgpack:"um,omitempty"`
	// HasBusMessage: the turn has taken a bus message. WantsReply: it has, or it carries on the work of such a turn.
	HasBusMessage bool `msgpack:"m,omitempty"`
	WantsReply    bool `msgpack:"ow,omitempty"`
	// HookFailed: a Stop hook did not run to its end after the last reply.
	HookFailed bool `msgpack:"hf,omitempty"`
	// ContinueArmed: the client has announced that it will continue after the limit.
	ContinueArmed bool `msgpack:"a,omitempty"`
	// Denials are kept only for a headless turn.
	Denials Denials `msgpack:"dn,omitempty"`
}

// decided reports whether the turn has ended without completing.
func (open *turn) decided() bool { return open.Verdict == failed || open.Verdict == stopped }

// atWork reports whether more records of the turn are to be expected. After a verdict, none is once it is overtaken.
func (open *turn) atWork() bool {
	return open.EndSign == noSign && (open.Verdict == undecided || !open.Overtaken)
}

// beginning is what is known about the record that starts a turn.
type beginning struct {
	// known: the record is a message of a kind that the tracker has a rule for.
	known bool
	// wasQueued: the message waited in the queue, so it may have cut the previous turn short.
	wasQueued bool
	// typed: a person typed the message into an idle terminal.
	typed bool
	// continues is the turn that the client is continuing by itself, or nil.
	continues *cutTurn
}

// joins reports whether a prompt belongs to the batch of prompts that started its owner.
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

// start opens a turn with the current record, and ends the turns that the record shows to be over.
func (t *Tracker) start(r *record.Record, b beginning) {
	next := &turn{
		Key: events.TurnKey(t.self), Start: t.at, Index: r.TurnPosition.Get("turnIndex").Int(), Parent: linkOf(r.Parent),
		Terminal: t.MarksStart && r.Entrypoint.Is("cli"), LastMessageAt: t.offset, WantsReply: t.WantsReply, Prompt: PromptOf(r),
	}
	if t.self == 0 {
		next.Key = events.TurnKey(t.offset + 1)
	}
	if before := t.owner; before != nil {
		t.branchOff()
		if next.ExpectsMarker = b.wasQueued && before.Verdict == undecided && before.EndSign == noSign; next.ExpectsMarker {
			// The client puts the rest of the previous turn, and then this turn's reply, on the previous branch.
			next.Spans = before.Spans
		}
		before.ContinueArmed = before.ContinueArmed || b.continues != nil
		t.endPrevious(before, b)
	}
	t.endDecided()
	if len(t.OlderTurns) >= maxOlderTurns {
		// The oldest turn ends, but turns with a bus message are spared for as long as possible.
		t.endAtExit(t.OlderTurns[max(slices.IndexFunc(t.OlderTurns, func(open *turn) bool { return !open.HasBusMessage }), 0)], false)
	}
	if b.typed && t.afterLimit || t.Restartable != nil && b.continues == nil {
		// Such a turn cancels the client's automatic continue, and no record says so.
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

// endPrevious ends the turn on whose branch a new turn starts, unless another process may still be running it.
func (t *Tracker) endPrevious(open *turn, b beginning) {
	switch {
	case open.decided():
	case open.EndSign != noSign, t.behind && (!b.wasQueued || open.Verdict != undecided):
		return
	case open.Verdict == undecided && !b.known:
		// The unknown record may be a part of the previous turn, or the start of another.
		open.Uncertain = true
	case open.WantsReply && open.Verdict == replied && t.wouldMarkEnd(open), open.Terminal && open.HasBusMessage && open.Verdict == undecided && !b.wasQueued:
		// A terminal records every clean end, and every Esc on a bus message. So another process wrote this record.
		open.EndSign = orphaned
		return
	case open.Verdict == maybeReplied && b.known:
		open.Verdict, t.RecordsStopHooks = replied, false
	}
	t.end(open, false)
}

// noteWithdrawn marks an unanswered turn as withdrawn if a record has the same parent as the turn's prompt. That is the
// only trace of Esc on a typed prompt before any output.
func (t *Tracker) noteWithdrawn(r *record.Record) {
	for _, open := range t.turns() {
		if open != t.owner && !open.HasOutput && !open.HasBusMessage && open.Parent == linkOf(r.Parent) {
			open.EndSign = cmp.Or(open.EndSign, withdrawn)
		}
	}
}

func (t *Tracker) take(msg events.Message) {
	if msg.Source == events.FromBus {
		t.owner.HasBusMessage, t.owner.WantsReply, t.WantsReply = true, true, true
	}
	if t.Facts.Title == "" && msg.Source != events.FromClient {
		t.Facts.Title = msg.Preview
	}
	t.emit(events.MessageTaken{Message: msg, Turn: t.owner.Key, Inherited: t.prefix.parkedHere && t.offset < t.prefix.ownFrom})
}

// judge sets the verdict of the current record's owner, if it has one.
func (t *Tracker) judge(v verdict, end events.TurnEnded) {
	if open := t.owner; open != nil {
		end.At = t.at
		open.Verdict, open.End = v, end
		open.ContinueArmed, open.HookFailed, open.Resumes, open.UnknownPrompt = false, false, false, false
	}
}
