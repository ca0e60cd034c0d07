package codex

import (
	"context"
	"errors"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// Wake implements [adapters.Waker]. The run has the sandbox that the user's settings
// give `codex exec`, and Codex refuses the run if the thread is open elsewhere.
//
// A prompt would end the pause that Esc puts on a thread's queue. So a message for a paused
// thread is added to its queue, where it is held, and the thread is not resumed.
func (a *Adapter) Wake(ctx context.Context, delivery events.Delivery, stored events.Cursor) error {
	h, c, err := a.locate(delivery.To, stored)
	if err != nil {
		return adapters.NotDelivered(err)
	}
	if h.lockOf(delivery.To).State == lockHeld {
		return adapters.NotDelivered(errors.New("the thread has been resumed"))
	}
	// ask runs a private app server for as long as a few calls take.
	ask := func(calls func(*server) error) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		defer cancel()
		private := a.headless(h, h.dir, "app-server")
		private.Path = delivery.Path
		s, err := startServer(ctx, private.Cmd())
		if err != nil {
			return adapters.NotDelivered(err)
		}
		defer s.close()
		return calls(s)
	}
	if c.Paused && !c.PausedByExit {
		return ask(func(s *server) error { return s.submit(delivery, c.Profile.Cwd, nil) })
	}
	text := preventExpansion(adapters.Compose(delivery), func() (names map[string]bool, err error) {
		err = ask(func(s *server) error {
			names, err = s.skills(c.Profile.Cwd)
			return err
		})
		return names, err
	})
	run := a.headless(h, c.Profile.Cwd, "exec", "resume", string(delivery.To), "-")
	run.Path, run.Stdin = delivery.Path, text
	return run.Run(ctx)
}
