package daemon

import (
	"path/filepath"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/bus/daemon/internal/runs"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
)

// RunHelpers are the commands that host a task's workers and commands, in processes that outlive the daemon.
type RunHelpers = runs.Helpers

// Supervise is the work of the command RunHelpers.Supervise, given its arguments.
func Supervise(args []string) error { return runs.Supervise(args) }

// Work is the work of the command RunHelpers.Work.
func Work() error {
	return runs.Work(func(name events.Client, job adapters.Job) adapters.Adapter {
		client, known := catalog.Named(name)
		if !known {
			return nil
		}
		return client.New(adapters.Options{Dirs: []string{job.Account}, Command: job.Command, Env: job.Env})
	})
}

func runHost(opts Options) (*runs.Host, error) {
	// A run is known by its folder's path, and another daemon may reach that by another link.
	state, err := filepath.EvalSymlinks(opts.Paths.State)
	return &runs.Host{
		Dir: paths.Under(state).Runs(), Helpers: opts.RunHelpers, Logger: opts.Logger,
		Env: adapters.Environment(opts.Env).ForClient(nil, catalog.SessionVariables()),
	}, err
}
