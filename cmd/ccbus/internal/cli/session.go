package cli

import (
	"os"
	"os/exec"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/launch"
	"github.com/ccbus/ccbus/config/paths"
)

// inWorker reports whether this process is part of a task's worker, whose variables are no daemon's.
func inWorker() bool { return os.Getenv(adapters.WorkerVariable) != "" }

// StartDaemonForSession is for a command that a session's client runs. It has a daemon started if none
// runs, and neither waits for that nor reports a failure, which the next command meets again.
// A daemon that a starts, now or later, gets only a part of the session's variables.
func (a *App) StartDaemonForSession() {
	a.daemonEnv = launch.FromSession()
	p, err := paths.Default()
	if err != nil || inWorker() || paths.Locked(p.Lock()) {
		return
	}
	self, err := os.Executable()
	if err != nil {
		return
	}
	// Any command that connects would do. It has none of the client's pipes, and goes on if the client ends first.
	cmd := exec.Command(self, "env")
	cmd.Env = a.daemonEnv
	proc.Detach(cmd)
	if cmd.Start() == nil {
		go func() { _ = cmd.Wait() }()
	}
}
