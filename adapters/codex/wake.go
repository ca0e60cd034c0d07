package codex

import (
	"cmp"
	"context"
	"errors"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Wake implements [adapters.Waker]. Codex refuses the run if the thread is open elsewhere.
//
// A prompt would end the pause that Esc puts on a thread's queue. So a message for a paused
// thread is added to its queue, where it is held, and the thread is not resumed.
func (a *Adapter) Wake(ctx context.Context, delivery events.Delivery, stored events.Cursor) error {
	h, c, err := a.locate(delivery.To, stored)
	if err != nil {
		return adapters.NotDelivered(err)
	}
	if look := new(tail.Look); h.lockOf(look, delivery.To).State == lockHeld || look.Err() != nil {
		return adapters.NotDelivered(cmp.Or(look.Err(), errors.New("the thread has been resumed")))
	}
	calls, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	if c.Paused && !c.PausedByExit {
		s, err := a.startServer(calls, h, delivery.Path)
		if err != nil {
			return adapters.NotDelivered(err)
		}
		defer s.close()
		return s.submit(delivery, c.Profile.Cwd, nil)
	}
	run := a.headless(h, c.Profile.Cwd, delivery.Path, c.resumeArgs(delivery.To)...)
	run.Stdin = preventExpansion(adapters.Compose(delivery), func() (map[string]bool, error) {
		s, err := a.startServer(calls, h, delivery.Path)
		if err != nil {
			return nil, err
		}
		defer s.close()
		return s.skills(c.Profile.Cwd)
	})
	return run.Run(ctx)
}

// awaitTools has Codex wait for its MCP servers. It would otherwise begin the turn without the tools of any that takes over
// a second to start. Codex records the prompt only afterwards, so the wait must be well within the minute that a wake has to show it.
const awaitTools = "mcp_optional_startup_grace_ms=20000"

// resumeArgs resume a thread as it was. Left to itself, `codex exec` takes the sandbox and the model from config.toml.
func (c *cursor) resumeArgs(id events.SessionID) []string {
	args := append([]string{"exec", "-c", awaitTools}, c.Permissions.args()...)
	if c.Profile.Model != "" {
		args = append(args, "-m", c.Profile.Model)
	}
	if c.Profile.Effort != "" {
		args = append(args, "-c", "model_reasoning_effort="+asTOML(c.Profile.Effort))
	}
	if c.Provider != "" {
		args = append(args, "-c", "model_provider="+asTOML(c.Provider))
	}
	return append(args, "resume", string(id), "-")
}
