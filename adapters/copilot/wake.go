package copilot

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Wake implements [adapters.Waker]. The client itself restores the model and the agent mode, and never
// allow-all. It expands nothing in a prompt that it reads from its standard input.
func (a *Adapter) Wake(ctx context.Context, delivery events.Delivery, stored events.Cursor) error {
	h, c, err := a.locate(delivery.To, stored)
	if err != nil {
		return adapters.NotDelivered(err)
	}
	// The client does not refuse a session that is open elsewhere; it forks it.
	look := new(tail.Look)
	e := h.gather(look, delivery.To, &c.hostState)
	if err := look.Err(); err != nil {
		return adapters.NotDelivered(err)
	}
	if j := c.judge(&e, false); j.liveness != events.Ended {
		return fmt.Errorf("%w: the session may be open: %s", adapters.ErrNotDelivered, j.why)
	}
	w, _ := readWorkspace(h.folder(delivery.To)) // If the file cannot be read, the records still name the folder.
	args := []string{"--resume=" + string(delivery.To)}
	if c.Track.Assisted {
		args = append(args, "--assisted-approval")
	}
	return adapters.Headless{
		Command: a.command, Args: args, Dir: cmp.Or(c.Track.Cwd, w.Cwd),
		Env: adapters.Environment(a.env).Without("COPILOT_ALLOW_ALL"), Set: []string{"COPILOT_HOME=" + a.resumesIn(h, delivery.To, c.Account)}, Path: delivery.Path, Stdin: adapters.Compose(delivery),
	}.Run(ctx)
}
