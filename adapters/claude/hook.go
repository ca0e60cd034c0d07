package claude

import (
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/events"
)

// Screen describes a prompt that the UserPromptSubmit hook was asked about.
func (*Adapter) Screen(prompt string) events.Message { return track.Describe(prompt) }
