package codex

import (
	"context"
	"errors"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// Wake implements [adapters.Adapter]. The run has the sandbox that the user's
// settings give `codex exec`, and Codex refuses it if the thread is open elsewhere.
func (a *Adapter) Wake(ctx context.Context, letter events.Letter, stored events.Cursor) error {
	h, c, err := a.locate(letter.To, stored)
	if err != nil {
		return adapters.NotDelivered(err)
	}
	if h.writerOf(letter.To).State == lockHeld {
		return adapters.NotDelivered(errors.New("the thread has been resumed"))
	}
	run := a.headless(h, c.Profile.Cwd, "exec", "resume", string(letter.To), "-")
	run.Stdin = adapters.Compose(letter)
	return run.Run(ctx)
}
