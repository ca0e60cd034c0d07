package claude

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

const configDirVariable = "CLAUDE_CONFIG_DIR"

// Wake implements [adapters.Waker]. It resumes the session with -p and no prompt,
// and delivers to its inbox. Given as a prompt, the message would bypass the inbox setting,
// have the files that it names attached, and look to the model as if its user had typed it.
func (a *Adapter) Wake(ctx context.Context, delivery events.Delivery, stored events.Cursor, profile *adapters.Job) error {
	c, err := driver.Decode[cursor](stored)
	if err != nil {
		return adapters.NotDelivered(err)
	}
	run, err := a.resumption(delivery, &c, profile)
	if err != nil {
		return adapters.NotDelivered(err)
	}
	ready := func() bool {
		h, err := a.hostOf(delivery.To, c)
		// Until the process has a status it does not know its permission mode, and holds every message.
		return err == nil && h != nil && h.Status != ""
	}
	return run.Host(ctx, ready, func() error { return a.Deliver(context.WithoutCancel(ctx), delivery, stored) })
}

// resumption is the run that resumes a session as it was. Of a flag that is given twice the client takes the later, which is the profile's.
func (a *Adapter) resumption(delivery events.Delivery, c *cursor, profile *adapters.Job) (adapters.Headless, error) {
	look := new(tail.Look)
	file := a.transcripts.locate(look, delivery.To, c.Path)
	if file.path == "" || look.Err() != nil {
		return adapters.Headless{}, cmp.Or(look.Err(), errors.New("the session has no transcript to resume"))
	}
	args := slices.Insert(slices.Clone(headlessArgs), 1, "--resume", string(delivery.To))
	facts, account := &c.Track.Facts, a.resumesIn(file, c.Account)
	if args = append(args, setupArgs(facts)...); profile != nil {
		args = append(args, profile.Args...)
	}
	run, err := adapters.Headless{Command: a.opts.Command, Dir: workFolder(facts), Path: delivery.Path, Args: args, Env: a.opts.Env}.As(profile, account)
	run.Env = inAccount(run.Env, account)
	return run, err
}

// askingModes are the permission modes that a wake restores. efforts are the values that --effort takes.
var (
	askingModes = []string{"acceptEdits", "auto", "dontAsk", "plan"}
	efforts     = []string{"low", "medium", "high", "xhigh", "max"}
)

// setupArgs restore what a resumed client would take from its settings. The mode is always
// given, since the settings may name one that skips permissions.
func setupArgs(facts *track.Facts) []string {
	args := []string{"--permission-mode", "default"}
	if slices.Contains(askingModes, facts.Setup.Mode) {
		args[1] = facts.Setup.Mode
	}
	if facts.Setup.Model != "" {
		args = append(args, "--model", facts.Setup.Model)
	}
	if slices.Contains(efforts, facts.Effort) {
		args = append(args, "--effort", facts.Effort)
	}
	return args
}

// inAccount makes env name a config folder. Naming the default folder makes the client look for
// its state file inside that folder, so the default is named only if the user's environment names it.
func inAccount(env adapters.Environment, dir string) adapters.Environment {
	home, _ := os.UserHomeDir()
	rest := env.Without(configDirVariable)
	if dir == filepath.Join(home, ".claude") && filepath.Clean(env.Get(configDirVariable)) != dir {
		return rest
	}
	return append(rest, configDirVariable+"="+dir)
}
