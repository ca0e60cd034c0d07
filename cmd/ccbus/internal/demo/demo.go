// Package demo shows ccbus at work with no agent and no account. The workers are
// simulated; their files and sockets, the daemon and the client are the real ones.
package demo

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
)

// RunIfWorker does not return if a demo has started this program as a simulated worker.
func RunIfWorker() { simworker.RunIfCalled() }

// Demo is a throw-away home with a daemon of its own.
type Demo struct {
	// Client reaches the demo's daemon, and never starts another.
	Client *bus.Client

	box     *sandbox.Sandbox
	daemon  *exec.Cmd
	workers []*claudesim.Session
	// noGit says why git cannot be used, if it cannot.
	noGit error
}

// Open runs the daemon of the ccbus binary at program in a new home. The daemon is
// a separate process with an environment built from nothing, so that it cannot find the
// user's agents. The caller must Close the demo.
func Open(ctx context.Context, program string) (*Demo, error) {
	box, err := sandbox.New()
	if err != nil {
		return nil, err
	}
	d := &Demo{box: box, daemon: exec.Command(program, "serve")}
	if err = d.configure(ctx, program); err == nil {
		err = d.startDaemon(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the demo's daemon: %w", err), d.Close())
	}
	return d, nil
}

// configure makes the simulated worker the daemon's only client, with two accounts. Its workers are headless, since its PATH has no tmux.
func (d *Demo) configure(ctx context.Context, program string) error {
	path, noGit := d.setUpGit(ctx)
	d.noGit = noGit
	d.daemon.Env = slices.Concat(d.box.Env(), gitEnv, []string{"PATH=" + cmp.Or(path, d.box.TempDir)})
	worker, err := simworker.Install(program, d.box.Home)
	if err != nil {
		return err
	}
	settings := fmt.Sprintf(`machine: demo
passEnv: [GIT_CONFIG_NOSYSTEM, GIT_ATTR_NOSYSTEM, GORACE]
claude: {command: %q}
agents:
  - {name: first, client: claude, dir: %q}
  - {name: spare, client: claude, dir: %q}
`, worker, d.account("first"), d.account("spare"))
	return os.WriteFile(filepath.Join(d.box.BusHome, "config.yaml"), []byte(settings), 0o600)
}

func (d *Demo) account(profile string) simworker.Account {
	return simworker.Account(d.box.Path(".claude-" + profile))
}

// startDaemon connects to the daemon as soon as the daemon has printed its ready line.
func (d *Demo) startDaemon(ctx context.Context) error {
	var log bytes.Buffer
	d.daemon.Dir, d.daemon.Stderr = d.box.Home, &log
	stdout, err := d.daemon.StdoutPipe()
	if err == nil {
		err = d.daemon.Start()
	}
	if err != nil {
		return err
	}
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		_ = d.daemon.Wait() // The error below has the daemon's exit state.
		return cmp.Or(ctx.Err(), fmt.Errorf("%s: %s", d.daemon.ProcessState, bytes.TrimSpace(log.Bytes())))
	}
	d.Client, err = bus.Connect(ctx, bus.Options{Home: d.box.BusHome, NoStart: true})
	return err
}

// Home is the folder that holds all that the demo writes.
func (d *Demo) Home() string { return d.box.Home }

// Close ends the daemon and the workers, and removes the home.
func (d *Demo) Close() error {
	if d.Client != nil {
		// A daemon that stops ends the git that it runs. A Ctrl-C may be stopping it already.
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		if d.Client.Stop(ctx) != nil {
			defer context.AfterFunc(ctx, func() { _ = d.daemon.Process.Kill() })()
			_ = d.daemon.Wait()
		}
		d.Client.Close()
	}
	if d.daemon.Process != nil {
		_, _ = d.daemon.Process.Kill(), d.daemon.Wait() // The daemon's store is about to be removed.
	}
	for _, worker := range d.workers {
		_ = worker.Close() // A Ctrl-C may have ended the worker's process already.
	}
	return d.box.Close()
}

// startWorker starts a worker in a folder of the home, and waits until the daemon sees it.
func (d *Demo) startWorker(ctx context.Context, name, folder string, opts claudesim.Options) (*claudesim.Session, error) {
	opts.Name, opts.Branch, opts.Cwd, opts.FlushLag = name, "feature/"+name, d.box.Path(folder), claudesim.ClientFlushLag
	worker, err := claudesim.Start(d.box, opts)
	if err != nil {
		return nil, err
	}
	d.workers = append(d.workers, worker)
	_, err = d.Client.Wait(ctx, bus.WaitRequest{Session: name, Until: bus.UntilAlive})
	return worker, err
}

// asLead makes "lead" the sender, in place of the user or the session that runs the demo.
func asLead(ctx context.Context) context.Context {
	return bus.WithCaller(ctx, bus.Caller{Name: "lead"})
}

// working is a turn that runs a tool for a while and then replies.
func working(d time.Duration, reply string) claudesim.Turn {
	return claudesim.Turn{claudesim.Tool(claudesim.For(d)), claudesim.Reply(reply)}
}
