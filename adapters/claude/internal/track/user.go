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

// command is an old client's slash command, which starts a turn if the model answers it.
type command struct {
	Message events.Message `msgpack:"i"`
	Tip     link           `msgpack:"t,omitempty"`
	// Local: the client has answered the command itself, and has told the model nothing about it.
	Local bool `msgpack:"l,omitempty"`
}

// user handles a user record: text that a person, a tool or the client gives to the model.
func (t *Tracker) user(r *record.Record) {
	t.noteWithdrawn(r)
	if isToolResult(r) {
		t.toolResult(r)
		if !slices.ContainsFunc(r.Message.Blocks, func(b record.Block) bool { return b.Type.Is("text") && isInterruptMarker(b.Text.Text()) }) {
			return
		}
	}
	text := r.Message.Prose()
	typed, isCommand := typedCommand(text)
	switch {
	case r.Summary.True():
	case r.Meta.True() && strings.HasPrefix(text, "Continue from where you left off"):
		t.toldToContinue(r)
	case r.TurnOrigin.Present():
		t.MarksStart = true
		t.prompt(r)
	case isInterruptMarker(text):
		t.interrupted()
	case r.StopsTurn.True(), strings.HasPrefix(text, hookStop) && t.owner != nil && !t.owner.HasOutput && t.owner.Verdict == undecided:
		t.promptStopped(text)
	case strings.HasPrefix(text, "Stop hook feedback:"):
		t.backToWork()
	case r.Companion.Present(), r.Meta.True() && strings.HasPrefix(text, "Output token limit hit"):
		t.mayResume()
	case isCommand:
		t.command(r, typed)
	case isBareCommand(r, text):
		t.command(r, text)
	case hasAnyPrefix(text, "<local-command-", "<bash-", "<user-memory-input>"):
		t.answeredLocally(text)
	case !r.Meta.True(), r.TurnPosition.Present(), r.Origin.Present() && !t.MarksStart, isPeer(r, nil, text) && !t.MarksStart:
		t.prompt(r)
	default:
		t.hiddenRecord()
	}
}

func isInterruptMarker(text string) bool {
	return strings.HasPrefix(text, "[Request interrupted by user")
}

// isBareCommand reports whether a record that has none of a prompt's fields is a slash command as it was typed, or an
// old client's refusal of a command. A skill that runs in a subagent is recorded this way.
func isBareCommand(r *record.Record, text string) bool {
	return !r.Meta.True() && !r.PermissionMode.Present() && !r.TurnPosition.Present() &&
		(slashCommand.MatchString(text) || hasAnyPrefix(text, "Unknown slash command: ", "Unknown skill: ", "This slash command can only be invoked"))
}

// prompt handles a record that starts a turn, or adds a message to the batch that started one.
func (t *Tracker) prompt(r *record.Record) {
	t.advance()
	msg := t.message(r)
	if strings.HasPrefix(msg.Preview, commandOutput) {
		msg = t.commandOf(r, msg)
	}
	queuedAt, merged := t.unqueuePrompt(r, &msg)
	known, typed := knownOrigin(r), queuedAt == 0 && r.TurnOrigin.Is("human") && msg.Source == events.FromUser
	if !known || !t.joins(r, msg, queuedAt) {
		t.WantsReply = t.WantsReply && msg.Source == events.FromClient
		b := beginning{known: known, typed: typed, wasQueued: queuedAt != 0}
		if t.continues(r) {
			b.continues = &t.Limit.Turn
		}
		t.start(r, b)
	}
	if queuedAt == 0 {
		t.TakenEarly = append(t.TakenEarly, withoutPreview(msg))
	}
	if typed {
		// A prompt bypasses the queue only in an idle terminal, so the terminal's queue was empty.
		t.loseEarlierQueue(t.at.Add(-time.Minute))
	}
	t.take(msg)
	for _, each := range merged {
		t.take(each)
	}
}

// commandOf returns the command whose output is in a record. When a command starts a turn, its output is the prompt.
func (t *Tracker) commandOf(r *record.Record, output events.Message) events.Message {
	if at, found := t.Lookup.Where(r.Parent, t.offset); found {
		if parent := t.Lookup.Record(at); parent != nil && parent.Type.Is("user") {
			msg := t.message(parent)
			msg.Offset = at
			return msg
		}
	}
	return events.Message{ID: output.ID, Source: events.FromClient, At: output.At}
}

// command handles a slash command, which the client may run without the model.
func (t *Tracker) command(r *record.Record, text string) {
	if text == "/clear" && t.Latest == 0 {
		t.ClearedAt = t.at
	}
	msg := events.Message{Source: events.FromClient, Digest: events.DigestOf(text), At: t.at}
	i := t.findQueued(msg)
	if i < 0 && t.Batch > 0 {
		i = t.firstBlank()
	}
	if t.Batch = 0; t.unqueueAt(i, &msg) != 0 {
		t.lose(msg, events.ReasonDropped, "")
	}
	if !r.Type.Is("user") {
		return
	}
	// An old client queues a command that is typed during a turn, so the turn was over before this command ran.
	if open := t.owner; open != nil && open.Verdict == maybeReplied && !t.behind && open.EndSign == noSign {
		open.Verdict = replied
		t.end(open, false)
	}
	if !t.MarksStart {
		t.Command = &command{Message: t.message(r), Tip: t.self}
	}
}

// answeredLocally handles the output of a command that the client has run itself.
func (t *Tracker) answeredLocally(text string) {
	if t.afterCommand {
		t.Command.Local = true
	}
	if line, ok := strings.CutPrefix(text, "<bash-input>"); ok {
		// A queued shell command looks like a prompt, so it has a receipt that must end.
		msg := events.Message{Source: events.FromClient, Digest: events.DigestOf(strings.TrimSuffix(line, "</bash-input>")), At: t.at}
		if t.Batch = 0; t.unqueue(&msg) != 0 {
			t.lose(msg, events.ReasonUnconfirmed, "the session ran it as a shell command")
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

// hiddenRecord handles an isMeta record that no rule covers. It may add to a turn, or start one that has no message.
func (t *Tracker) hiddenRecord() {
	if t.afterCommand && t.at.Sub(t.Command.Message.At) < stampSlack {
		t.Command.Local = false
	}
	if open := t.owner; open != nil && (open.Verdict != undecided || open.Orphan && open.EndSign != noSign) {
		open.UnknownPrompt, open.Resumes = true, false
	}
}

// backToWork handles the model being sent back to work, as by a Stop hook.
func (t *Tracker) backToWork() {
	t.advance()
	if open := t.owner; open != nil && !open.decided() {
		open.Yielded = false
		t.judge(undecided, events.TurnEnded{})
	}
}

// mayResume handles the client asking the model again, as after a reply that was too long, or cut but stamped whole.
func (t *Tracker) mayResume() {
	t.backToWork()
	if open := t.owner; open != nil && open.Verdict != stopped && open.End.Outcome != events.UsageLimited {
		open.Resumes = true
	}
}

func (t *Tracker) interrupted() {
	t.advance()
	if t.owner != nil && t.owner.ExpectsMarker {
		t.owner.ExpectsMarker = false
		return
	}
	t.judge(stopped, events.TurnEnded{Outcome: events.Interrupted})
}

// promptStopped handles a prompt hook that keeps an already recorded prompt from the model.
func (t *Tracker) promptStopped(text string) {
	t.advance()
	if t.owner != nil && !t.owner.HasOutput {
		why := strings.TrimPrefix(strings.TrimPrefix(text, hookStop), ": ")
		t.judge(stopped, events.TurnEnded{Outcome: events.Interrupted, Refused: true, Error: events.Preview(why)})
	}
}
