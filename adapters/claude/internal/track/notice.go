package track

import (
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

const originalPrompt = "Original prompt: "

// system follows what the client tells its user.
func (t *Tracker) system(r *record.Record) {
	if r.Subtype.Is("turn_duration") {
		t.timed(r)
		return
	}
	if r.HookErrors.First().Present() && t.Turn != nil {
		t.Turn.HookFailed = true
	}
	text := r.Content.Text()
	switch command, isCommand := typedCommand(text); {
	case isCommand:
		t.command(r, command)
	case r.Subtype.Is("local_command"):
		t.Command = nil
	case strings.HasPrefix(text, "Held peer message"):
		t.held(text)
	case strings.HasPrefix(text, "Released "):
		t.released()
	case strings.HasPrefix(text, "UserPromptSubmit operation blocked"), r.Prevented.True() && strings.Contains(text, originalPrompt):
		t.blocked(r, text)
	case strings.HasPrefix(text, "Usage limit reached") && strings.Contains(text, "continuing automatically"):
		t.arm(true)
	case strings.HasPrefix(text, "Automatic continue"):
		t.arm(false)
	}
}

// arm follows the client announcing or cancelling its own continue after a limit.
func (t *Tracker) arm(on bool) {
	switch {
	case on && t.Turn != nil:
		t.Turn.Armed = true
	case on:
		t.emit(events.ContinueArmed{})
	default:
		if t.Turn != nil {
			t.Turn.Armed = false
		}
		t.emit(events.ContinueOff{At: t.at})
	}
}

// blocked follows a prompt hook refusing an input.
func (t *Tracker) blocked(r *record.Record, text string) {
	why, prompt, found := strings.Cut(text, originalPrompt)
	if !found {
		return
	}
	in := Describe(prompt)
	if t.unqueue(&in) == 0 && in.ID == "" {
		if in.ID = events.MessageID(r.UUID.Text()); !events.SubjectSafe(in.ID) {
			in.ID = t.derivedID(in, 0)
		}
	}
	in.At, in.Offset = t.at, t.offset
	// The hook's command comes first, in brackets, and may hold secrets.
	if _, reason, ok := strings.Cut(why, "]: "); ok {
		why = reason
	} else {
		_, why, _ = strings.Cut(why, "\n")
	}
	t.lose(in, events.ReasonRefused, "a UserPromptSubmit hook refused it: "+events.Preview(why))
}
