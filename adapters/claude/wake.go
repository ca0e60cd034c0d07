package claude

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/events"
)

const configDirVariable = "CLAUDE_CONFIG_DIR"

// Wake implements [adapters.Waker]. It resumes the session with -p and no prompt, in the default
// permission mode, and delivers to its inbox. Given as a prompt, the message would bypass the inbox
// setting, have the files that it names attached, and look to the model as if its user had typed it.
func (a *Adapter) Wake(ctx context.Context, delivery events.Delivery, stored events.Cursor) error {
	c, err := driver.Decode[cursor](stored)
	path := a.transcripts.locate(delivery.To, c.Path).path
	if err != nil || path == "" {
		return adapters.NotDelivered(cmp.Or(err, errors.New("the session has no transcript to resume")))
	}
	run := adapters.Headless{
		Command: a.opts.Command, Dir: c.Track.Facts.Cwd, Path: delivery.Path,
		Args: []string{"-p", "--resume", string(delivery.To), "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"},
		Env:  inAccount(a.opts.Env, filepath.Dir(filepath.Dir(filepath.Dir(path)))),
	}
	ready := func() bool {
		a.registry.scan(false)
		o := observation{Adapter: a, Visit: driver.Visit{ID: delivery.To}, cursor: c}
		o.findHosts()
		// Until the process has a status it does not know its permission mode, and holds every message.
		return o.host() != nil && o.host().Status != ""
	}
	return run.Host(ctx, ready, func() error { return a.Deliver(context.WithoutCancel(ctx), delivery, stored) })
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
