package track

import (
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

const originalPrompt = "Original prompt: "

// system handles a system record: something that the client tells its user.
func (t *Tracker) system(r *record.Record) {
	text := r.Content.Text()
	switch typed, isCommand := typedCommand(text); {
	case r.Subtype.Is("turn_duration"):
		t.turnDuration(r)
	case r.Subtype.Is("stop_hook_summary"):
		t.stopHooksRan(r)
	case r.Subtype.Is("compact_boundary"):
		if isAutoCompaction(r) && t.owner != nil && t.owner.End.Incurable {
			// The turn's request was too long, and the client sends it again after compacting.
			t.mayResume()
		}
	case isCommand:
		t.command(r, typed)
	case r.Subtype.Is("local_command"):
		t.answeredLocally(text)
	case strings.HasPrefix(text, "Held peer message"):
		t.held(text)
	case strings.HasPrefix(text, "Released "):
		for i := range t.Holds {
			t.Holds[i].PassedOver = !t.Holds[i].Dialog && t.Gate != events.GateHold
		}
	case strings.HasPrefix(text, "UserPromptSubmit operation blocked"), r.Get("preventContinuation").True() && strings.Contains(text, originalPrompt):
		t.blocked(r, text)
	case !t.announcement(text) && t.announcesContinue(r):
		t.arm(true)
	}
}

func isAutoCompaction(r *record.Record) bool {
	return r.Get("compactMetadata").Get("trigger").Is("auto")
}

// blocked handles a prompt hook's refusal of a message.
func (t *Tracker) blocked(r *record.Record, text string) {
	why, prompt, found := strings.Cut(text, originalPrompt)
	if !found {
		return
	}
	msg := Describe(prompt)
	if t.unqueue(&msg) == 0 && msg.ID == "" {
		msg.ID = t.recordID(r, msg)
	}
	msg.At, msg.Offset = t.at, t.offset
	// The hook's command comes first, in brackets, and may hold secrets.
	if _, reason, ok := strings.Cut(why, "]: "); ok {
		why = reason
	} else {
		_, why, _ = strings.Cut(why, "\n")
	}
	t.lose(msg, events.ReasonRefused, "a UserPromptSubmit hook refused it: "+events.Preview(why))
}
