package copilot

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Wake implements [adapters.Waker]. The client itself restores the model and the agent mode, and never
// allow-all. It expands nothing in a prompt that it reads from its standard input.
func (a *Adapter) Wake(ctx context.Context, delivery events.Delivery, stored events.Cursor, profile *adapters.Job) error {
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
	account := a.resumesIn(h, delivery.To, c.Account)
	run, err := adapters.Headless{
		Command: a.command, Args: []string{"--resume=" + string(delivery.To)}, Dir: cmp.Or(c.Track.Cwd, w.Cwd),
		Env: adapters.Environment(a.env).Without(allowAllVariable), Set: []string{"COPILOT_HOME=" + account}, Path: delivery.Path, Stdin: adapters.Compose(delivery),
	}.As(profile, account)
	if err != nil {
		return adapters.NotDelivered(err)
	}
	own := cmp.Or(profile, &adapters.Job{}).Args
	if c.Track.Assisted && run.Env.Get(allowAllVariable) == "" && !slices.ContainsFunc(own, decidesApproval) {
		run.Args = append(run.Args, "--assisted-approval")
	}
	run.Args = append(run.Args, own...)
	return run.Run(ctx)
}

const allowAllVariable = "COPILOT_ALLOW_ALL"

// decidesApproval reports whether an argument says how all tools are approved.
func decidesApproval(arg string) bool {
	return slices.Contains([]string{"--allow-all", "--allow-all-tools", "--yolo", "--assisted-approval"}, arg)
}
