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
func (a *Adapter) Wake(ctx context.Context, delivery events.Delivery, stored events.Cursor, profile *adapters.Job) error {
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
	own := cmp.Or(profile, &adapters.Job{}).Args
	run, err := a.headless(h, c.Profile.Cwd, delivery.Path, c.resumeArgs(delivery.To, h.dir, own)...).As(profile, h.dir)
	if err != nil {
		return adapters.NotDelivered(err)
	}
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
