package daemontest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/config"
)

const superviseWord, workWord = "supervise-run", "work-on-task"

// RunIfHelper is the whole of this process if a [Workshop] has started it as a supervisor or a worker. Call it first in TestMain.
func RunIfHelper() {
	simworker.RunIfCalled()
	var err error
	switch append(os.Args, "")[1] {
	case superviseWord:
		err = daemon.Supervise(os.Args[2:])
	case workWord:
		err = daemon.Work()
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Workshop is what tasks need in a sandbox: a repository on the branch main, and simulated workers, which play the Account's scripts.
type Workshop struct {
	simworker.Account
	Repo          string
	self, command string
}

// NewWorkshop makes the repository, and installs the test's own program as the worker.
func NewWorkshop(box *sandbox.Sandbox) (w Workshop, err error) {
	w = Workshop{Account: simworker.Account(box.Path(".claude")), Repo: box.Path("repo")}
	if w.self, err = os.Executable(); err == nil {
		w.command, err = simworker.Install(w.self, box.Home)
	}
	err = errors.Join(err, os.MkdirAll(w.Repo, 0o700), os.MkdirAll(string(w.Account), 0o700))
	for _, args := range [][]string{
		{"init", "-b", "main"}, {"config", "user.name", "Test"}, {"config", "user.email", "test@example.com"}, {"commit", "--allow-empty", "-m", "Begin"},
	} {
		git := exec.Command("git", args...)
		git.Dir, git.Env = w.Repo, box.Env()
		if output, failure := git.CombinedOutput(); failure != nil {
			return w, errors.Join(err, fmt.Errorf("git %s: %w: %s", args[0], failure, output))
		}
	}
	return w, err
}

// Equip gives a daemon the workshop's workers, as the agent profile sim.
func (w Workshop) Equip(opts *daemon.Options) {
	opts.RunHelpers = daemon.RunHelpers{Supervise: []string{w.self, superviseWord}, Work: []string{w.self, workWord}}
	opts.Config.Agents = []config.Agent{{Name: "sim", Client: "claude", Dir: string(w.Account), Command: w.command}}
}

// OpenWorkshop restarts the daemon with a new workshop in its sandbox.
func (d *Daemon) OpenWorkshop(box *sandbox.Sandbox) Workshop {
	d.t.Helper()
	w, err := NewWorkshop(box)
	if err != nil {
		d.t.Fatal(err)
	}
	w.Equip(&d.Options)
	d.Restart()
	return w
}
