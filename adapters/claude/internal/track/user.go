package track

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

const (
	hookStop      = "Operation stopped by hook"
	commandOutput = "<local-command-stdout>"
)

// command is an old client's slash command, which may turn out to start a turn.
type command struct {
	Input events.Message `msgpack:"i"`
	Tip   link           `msgpack:"t,omitempty"`
	// Local: the client has answered it, and has said nothing about it to the model.
	Local bool `msgpack:"l,omitempty"`
}

// user follows a record that is said to the model, by a person, a tool or the client.
func (t *Tracker) user(r *record.Record) {
	t.takePlace(r)
	blocks := r.Message.Blocks
	if slices.ContainsFunc(blocks, func(b record.Block) bool { return b.Type.Is("tool_result") }) {
		t.toolResult(r)
		if !slices.ContainsFunc(blocks, func(b record.Block) bool { return b.Type.Is("text") && isMarker(b.Text.Text()) }) {
			return
		}
	}
	text := r.Message.Prose()
	typed, isCommand := typedCommand(text)
	switch {
	case r.Summary.True():
	case r.Meta.True() && strings.HasPrefix(text, "Continue from where you left off"):
		t.nudged(r)
	case r.TurnOrigin.Present():
		t.Modern = true
		t.prompt(r)
	case isMarker(text):
		t.interrupted()
	case r.StopsTurn.True(), strings.HasPrefix(text, hookStop) && t.on != nil && !t.on.Output && t.on.Verdict == undecided:
		t.promptStopped(text)
	case strings.HasPrefix(text, "Stop hook feedback:"):
		t.goOn()
	case r.Companion.Present(), r.Meta.True() && strings.HasPrefix(text, "Output token limit hit"):
		t.mayResume()
	case isCommand:
		t.command(r, typed)
	case isBareCommand(r, text):
		t.command(r, text)
	case hasAnyPrefix(text, "<local-command-", "<bash-", "<user-memory-input>"):
		t.answeredLocally(text)
	case !r.Meta.True(), r.TurnPosition.Present(), r.Origin.Present() && !t.Modern, isPeer(r, nil, text) && !t.Modern:
		t.prompt(r)
	default:
		t.aside()
	}
}

func isMarker(text string) bool { return strings.HasPrefix(text, "[Request interrupted by user") }

// isBareCommand reports whether a record that bears no mark of a prompt is a slash command as it
// was typed, which is how a skill for a subagent is recorded, or an old client's refusal of one.
func isBareCommand(r *record.Record, text string) bool {
	return !r.Meta.True() && !r.PermissionMode.Present() && !r.TurnPosition.Present() &&
		(slashCommand.MatchString(text) || hasAnyPrefix(text, "Unknown slash command: ", "Unknown skill: ", "This slash command can only be invoked"))
}

// prompt follows a record that starts a turn, or adds to the batch that did.
func (t *Tracker) prompt(r *record.Record) {
	t.moved()
	in := t.input(r)
	if strings.HasPrefix(in.Preview, commandOutput) {
		in = t.commandOf(r, in)
	}
	queuedAt, merged := t.unqueuePrompt(r, &in)
	known, typed := knownOrigin(r), queuedAt == 0 && r.TurnOrigin.Is("human") && in.Source == events.FromUser
	if !known || !t.joins(r, in, queuedAt) {
		t.Owed = t.Owed && in.Source == events.FromClient
		b := beginning{known: known, typed: typed, wasQueued: queuedAt != 0}
		if t.continues(r) {
			b.continues = &t.Limit.Turn
		}
		t.start(r, b)
	}
	if queuedAt == 0 {
		t.Early = append(t.Early, brief(in))
	}
	if typed {
		// Only an idle terminal takes a prompt past its queue, so that was empty.
		t.loseEarlierQueue(t.at.Add(-time.Minute))
	}
	t.take(in)
	for _, each := range merged {
		t.take(each)
	}
}

// commandOf returns the command that a record is the output of. When a command sets the
// model to work, its output bears the mark of the turn.
func (t *Tracker) commandOf(r *record.Record, output events.Message) events.Message {
	if at, found := t.World.Where(r.Parent, t.offset); found {
		if parent := t.World.Record(at); parent != nil && parent.Type.Is("user") {
			in := t.input(parent)
			in.Offset = at
			return in
		}
	}
	return events.Message{ID: output.ID, Source: events.FromClient, At: output.At}
}

// command follows a slash command, which the client may deal with by itself.
func (t *Tracker) command(r *record.Record, text string) {
	if text == "/clear" && t.Latest == 0 {
		t.Cleared = t.at
	}
	in := events.Message{Source: events.FromClient, Digest: events.DigestOf(text), At: t.at}
	i := t.findQueued(in)
	if i < 0 && t.Batch > 0 {
		i = t.firstBlank()
	}
	if t.Batch = 0; t.unqueueAt(i, &in) != 0 {
		t.lose(in, events.ReasonDropped, "")
	}
	if !r.Type.Is("user") {
		return
	}
	// An old client queues a command that is typed during a turn, so that turn was over.
	if open := t.on; open != nil && open.Verdict == spoke && !t.behind && open.Left == notLeft {
		open.Verdict = replied
		t.end(open, false)
	}
	if !t.Modern {
		t.Command = &command{Input: t.input(r), Tip: t.self}
	}
}

// answeredLocally follows the output of a command that the client has dealt with.
func (t *Tracker) answeredLocally(text string) {
	if t.afterCommand {
		t.Command.Local = true
	}
	if line, ok := strings.CutPrefix(text, "<bash-input>"); ok {
		// While it is queued, it looks like a prompt.
		in := events.Message{Source: events.FromClient, Digest: events.DigestOf(strings.TrimSuffix(line, "</bash-input>")), At: t.at}
		if t.Batch = 0; t.unqueue(&in) != 0 {
			t.lose(in, events.ReasonUnconfirmed, "the session ran it as a shell command")
		}
	}
	if output, ok := strings.CutPrefix(text, commandOutput); ok {
		t.announcement(output)
	}
	if match := skillLaunch.FindStringSubmatch(text); match != nil {
		t.addTask(task{ID: strings.Clone(match[1]), Agent: true})
	}
}

// skillLaunch names the background subagent that a command has started.
var skillLaunch = regexp.MustCompile(`<forked-skill-launch>[^<]*"agentId":"([\w-]{1,64})"`)

// aside follows a hidden record that no rule covers. It may add to a turn, or begin one that answers no input.
func (t *Tracker) aside() {
	if t.afterCommand && t.at.Sub(t.Command.Input.At) < stampSlack {
		t.Command.Local = false
	}
	if open := t.on; open != nil && (open.Verdict != undecided || open.Orphan && open.Left != notLeft) {
		open.Stranger, open.Resumes = true, false
	}
}

// goOn follows the model being sent back to work, as by a Stop hook.
func (t *Tracker) goOn() {
	t.moved()
	if open := t.on; open != nil && !open.decided() {
		open.Yielded = false
		t.judge(undecided, events.TurnEnded{})
	}
}

// mayResume follows the client asking the model again, as after a reply that was too long,
// or one that was cut off and is stamped as whole.
func (t *Tracker) mayResume() {
	t.goOn()
	if open := t.on; open != nil && open.Verdict != stopped && open.End.Outcome != events.UsageLimited {
		open.Resumes = true
	}
}

func (t *Tracker) interrupted() {
	t.moved()
	if t.on != nil && t.on.Inherits {
		t.on.Inherits = false
		return
	}
	t.judge(stopped, events.TurnEnded{Outcome: events.Interrupted})
}

// promptStopped follows a prompt hook that keeps a recorded prompt from the model.
func (t *Tracker) promptStopped(text string) {
	t.moved()
	if t.on != nil && !t.on.Output {
		why := strings.TrimPrefix(strings.TrimPrefix(text, hookStop), ": ")
		t.judge(stopped, events.TurnEnded{Outcome: events.Interrupted, Refused: true, Error: events.Preview(why)})
	}
}
