package track

import (
	"cmp"
	"slices"
	"strings"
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

// turn is the open turn.
type turn struct {
	Start   events.Time `msgpack:"s"`
	Verdict verdict     `msgpack:"v,omitempty"`
	// End is what is reported if the verdict stands.
	End events.TurnEnded `msgpack:"e,omitempty"`
	// Output: the model has said or done something since the last input.
	Output bool `msgpack:"o,omitempty"`
	// ReplyAt and CallAt are the offsets of its last text and its last tool call.
	ReplyAt int64 `msgpack:"r,omitempty"`
	CallAt  int64 `msgpack:"c,omitempty"`

	// Index and Parent tell another input of the same batch from a new turn.
	Index  int64         `msgpack:"i,omitempty"`
	Parent events.Digest `msgpack:"p,omitempty"`
	// Inherits: it cut the turn before short, whose interrupt marker may still come.
	Inherits bool `msgpack:"in,omitempty"`
	Terminal bool `msgpack:"t,omitempty"`
	Mail     bool `msgpack:"m,omitempty"`
	// HookFailed: a Stop hook did not run to its end after the last reply.
	HookFailed bool `msgpack:"hf,omitempty"`
	// Armed: the client has announced that it will continue after the limit.
	Armed bool `msgpack:"a,omitempty"`
}

func (t *Tracker) user(r *record.Record) {
	blocks := r.Message.Blocks
	if slices.ContainsFunc(blocks, func(b record.Block) bool { return b.Type.Is("tool_result") }) {
		t.toolResult(r)
		if !slices.ContainsFunc(blocks, func(b record.Block) bool { return b.Type.Is("text") && isMarker(b.Text.Text()) }) {
			return
		}
	}
	text := r.Message.Prose()
	command, isCommand := typedCommand(text)
	switch {
	case r.Summary.True():
	case r.Meta.True() && strings.HasPrefix(text, "Continue from where you left off"):
		// A host's nudge after a resume. If the model answers it, that opens a turn.
	case r.TurnOrigin.Present():
		t.Modern = true
		t.prompt(r)
	case isMarker(text):
		t.interrupted()
	case strings.HasPrefix(text, "Stop hook feedback:"), r.Companion.Present():
		t.moved()
		t.judge(undecided, events.TurnEnded{})
	case isCommand:
		t.command(r, command)
	case hasAnyPrefix(text, "<local-command-", "<bash-", "<user-memory-input>"):
		t.Command = nil
	case r.Origin.Present() && !t.Modern, !r.Meta.True() && !t.Modern, !t.Modern && isPeer(r, nil, text):
		t.prompt(r)
	}
}

func isMarker(text string) bool { return strings.HasPrefix(text, "[Request interrupted by user") }

// prompt follows a record that starts a turn, or adds to the batch that did.
func (t *Tracker) prompt(r *record.Record) {
	t.moved()
	in := t.input(r)
	queuedAt := t.unqueue(&in)
	if !t.joins(r, in, queuedAt) {
		continues := r.TurnOrigin.Is("auto_continuation") || r.Origin.Get("kind").Is("auto-continuation")
		t.start(r, continues, queuedAt != 0)
		t.Owed = t.Owed && in.Source == events.FromClient
	}
	if queuedAt == 0 {
		t.Early = append(t.Early, brief(in))
		if r.TurnOrigin.Is("human") && in.Source == events.FromUser {
			// Only an idle terminal takes a prompt past its queue, so that was empty.
			t.loseQueued(func(q queued) bool { return q.Input.At < t.at.Add(-time.Minute) }, events.ReasonSessionExited, endedFirst)
		}
	}
	t.take(in)
}

// joins reports whether a prompt belongs to the open turn. A prompt that replaces
// one that was taken back has its index too, and also its parent.
func (t *Tracker) joins(r *record.Record, in events.Input, queuedAt events.Time) bool {
	open := t.Turn
	if open == nil || open.Output || open.Verdict != undecided || open.Index != r.TurnPosition.Get("turnIndex").Int() ||
		open.Parent == events.DigestOfBytes(r.Parent) {
		return false
	}
	if queuedAt != 0 {
		return queuedAt <= open.Start
	}
	return in.Source != events.FromUser && t.at.Sub(open.Start) < time.Second
}

// start ends the open turn, and opens the one that a record belongs to. Only an input
// that was queued can have cut the turn before it short.
func (t *Tracker) start(r *record.Record, continues, wasQueued bool) {
	inherits := wasQueued && t.Turn != nil && t.Turn.Verdict == undecided
	switch open := t.Turn; {
	case open == nil:
	case open.Terminal && (t.Owed && open.Verdict == replied && t.Timed || open.Mail && open.Verdict == undecided && !wasQueued):
		// A terminal marks every clean end, and every Esc on mail. So its process ended, and this is the next one.
		t.endAtExit(true)
	default:
		open.Armed = open.Armed || continues
		t.end(false)
	}
	t.Turn = &turn{
		Start: t.at, Index: r.TurnPosition.Get("turnIndex").Int(), Parent: events.DigestOfBytes(r.Parent),
		Inherits: inherits, Terminal: t.Modern && r.Entrypoint.Is("cli"),
	}
	t.Early, t.Command, t.Limited = nil, nil, false
	t.emit(events.TurnStarted{At: t.at, Continues: continues})
}

func (t *Tracker) take(in events.Input) {
	if in.Source == events.FromBus {
		t.Turn.Mail, t.Owed = true, true
	}
	t.emit(events.InputTaken{Input: in})
}

// command follows a slash command, which the client may deal with by itself.
func (t *Tracker) command(r *record.Record, text string) {
	if text == "/clear" && t.Latest == 0 {
		t.Cleared = t.at
	}
	in := events.Input{Source: events.FromClient, Digest: events.DigestOf(text), At: t.at}
	if t.unqueue(&in) != 0 {
		t.lose(in, events.ReasonDropped, "")
	}
	if !t.Modern && r.Type.Is("user") {
		t.Command = new(t.input(r))
	}
}

func (t *Tracker) interrupted() {
	t.moved()
	if t.Turn != nil && t.Turn.Inherits {
		t.Turn.Inherits = false
		return
	}
	t.judge(stopped, events.TurnEnded{Outcome: events.Interrupted})
}

// hookStopped follows a hook telling the client not to go on. After a reply, that is only the end of the turn.
func (t *Tracker) hookStopped(*record.Record) {
	if t.Turn != nil && t.Turn.Verdict == undecided {
		t.judge(stopped, events.TurnEnded{Outcome: events.Interrupted, Error: "a hook stopped it"})
	}
}

// Gap says that a line could not be read. It may have begun the next turn, whose reply
// must not count for one that has failed.
func (t *Tracker) Gap() {
	if t.Turn != nil && (t.Turn.Verdict == failed || t.Turn.Verdict == stopped) {
		t.end(false)
	}
}

// judge records the latest evidence about the open turn, if there is one.
func (t *Tracker) judge(v verdict, end events.TurnEnded) {
	if t.Turn != nil {
		end.At = t.at
		t.Turn.Verdict, t.Turn.End, t.Turn.Armed, t.Turn.HookFailed = v, end, false, false
	}
}

func hasText(r *record.Record) bool {
	return slices.ContainsFunc(r.Message.Blocks, func(b record.Block) bool { return b.Type.Is("text") && !b.Text.Blank() })
}

func (t *Tracker) assistant(r *record.Record) {
	synthetic := r.Message.Model.Is("<synthetic>") || r.Fault.Flag.True()
	var failure events.TurnEnded
	if synthetic {
		if failure = t.failure(r); failure.Outcome == "" {
			if r.Message.Prose() == "No response requested." {
				t.resumed()
			}
			return
		}
	}
	t.moved()
	if command := t.Command; t.Turn == nil || command != nil {
		if t.start(r, false, false); command != nil {
			t.take(*command)
		}
	}
	t.takeAbsorbed()
	switch {
	case !synthetic:
		t.output(r)
	case r.Message.StopReason.Is("tool_use"):
		// The stream broke after a tool call, and the turn goes on.
		t.judge(undecided, events.TurnEnded{})
	default:
		t.judge(failed, failure)
	}
}

// resumed follows the made-up reply with which a new process closes a cut turn.
func (t *Tracker) resumed() {
	if t.Turn != nil {
		t.endAtExit(false)
	}
	if t.Modern {
		t.loseQueued(func(q queued) bool {
			return q.Input.At < min(t.at.Add(-stampSlack), t.Newest) && q.Input.At < cmp.Or(t.Started, t.at)
		},
			events.ReasonSessionExited, endedFirst)
	}
}

// output follows what the model itself wrote.
func (t *Tracker) output(r *record.Record) {
	r.Message.Model.Store(&t.Facts.Model)
	open, text, calls := t.Turn, hasText(r), t.toolCalls(r)
	if text {
		open.ReplyAt = t.offset
	}
	if (text || calls) && !r.Aborted.True() {
		open.Output, open.Inherits = true, false
	}
	switch stop := r.Message.StopReason; {
	case !text && !calls && open.Verdict == replied && stop.Is("end_turn"):
		// Another block of the message that gave the reply.
	case !text || calls || r.Aborted.True():
		t.judge(undecided, events.TurnEnded{})
	case stop.Is("end_turn") || stop.Is("stop_sequence"):
		t.judge(replied, events.TurnEnded{Outcome: events.Completed})
	case !stop.Present() && !t.Modern:
		t.judge(spoke, events.TurnEnded{Outcome: events.Completed})
	default:
		t.judge(undecided, events.TurnEnded{})
	}
}

// timed follows the record that a terminal writes after a clean end.
func (t *Tracker) timed(r *record.Record) {
	t.Timed = true
	t.countAgents(r.PendingAgents.Int())
	switch open := t.Turn; {
	case open == nil, !open.Output && open.Verdict == undecided && t.at < open.Start:
		return
	case open.Verdict == failed || open.Verdict == stopped:
	case open.Output && open.ReplyAt > open.CallAt:
		t.judge(replied, events.TurnEnded{Outcome: events.Completed})
	default:
		t.judge(failed, events.TurnEnded{Outcome: events.Errored, Error: "the turn ended with no reply"})
	}
	t.moved()
	t.end(false)
}

// endAtExit ends the open turn, whose process has ended. A reply is not enough
// where a Stop hook may have been running: its feedback dies with the process.
func (t *Tracker) endAtExit(busy bool) {
	open := t.Turn
	if open.Verdict == spoke || open.Verdict == replied && (busy || open.Terminal && t.Timed) {
		open.Verdict = undecided
	}
	t.end(true)
}

// end reports the open turn as it stands.
func (t *Tracker) end(exited bool) {
	open := t.Turn
	end := open.End
	if open.Verdict == undecided {
		end = events.TurnEnded{At: max(open.Start, end.At), Outcome: events.Interrupted, Exited: exited}
	}
	if end.Outcome == events.Completed && t.Owed && open.ReplyAt != 0 {
		if r := t.World.Record(open.ReplyAt); r != nil && r.Type.Is("assistant") {
			end.Reply = events.CutReply(r.Message.Prose())
		}
	}
	end.Background = len(t.Tasks) > 0 && !exited
	t.Turn, t.Limited = nil, end.Outcome == events.UsageLimited
	t.emit(end)
	if open.Armed && t.Limited {
		t.emit(events.ContinueArmed{})
	}
}
