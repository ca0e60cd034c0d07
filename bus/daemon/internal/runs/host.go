// Package runs hosts the workers and the commands of tasks. Each run has a folder, and a supervisor: a
// process that outlives the daemon, claims the folder, starts the run, ends all that it leaves, and then writes a verdict.
//
// A supervisor founds the run's family before it asks the daemon for its plan. So whoever can start a run can
// be found, and a run has ended once its family has.
package runs

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// Helpers are the command lines that call [Supervise] and [Work]. The first gets further arguments.
type Helpers struct{ Supervise, Work []string }

// Host is the daemon's side. Its methods can be repeated, also by a later daemon. They return
// an error only when their context has ended, and then leave the run as it is.
type Host struct {
	// Dir holds the runs' folders. Each daemon of a state folder must spell it alike.
	Dir     string
	Helpers Helpers
	// Env is the environment of the supervisors and of tmux. No run gets it.
	Env adapters.Environment
	// Grace is how long a process has between being asked to end and being killed. Default: 5 seconds.
	Grace  time.Duration
	Logger *slog.Logger
}

// End is a run's verdict. Its fields are those of projections.RunEnded.
type End struct {
	How    events.RunEnd `json:"how"`
	Cause  string        `json:"cause,omitempty"`
	Output string        `json:"output,omitempty"`
}

// Command is a shell command.
type Command struct {
	Shell, Dir string
	// Env may have secrets, which are concealed in the output. Added has variables that are none.
	Env     adapters.Environment
	Added   []string
	Timeout time.Duration
}

// Worker is a client, and the job that its adapter is given.
type Worker struct {
	Client events.Client
	Job    adapters.Job
}

// Started describes a worker that runs.
type Started struct {
	adapters.Hosted
	InTerminal bool
}

func (h *Host) grace() time.Duration { return cmp.Or(h.Grace, 5*time.Second) }

func (h *Host) folder(id events.RunID) folder { return folder(filepath.Join(h.Dir, string(id))) }

// Run starts a command unless that has been done, and waits for its end.
func (h *Host) Run(ctx context.Context, id events.RunID, command Command) (End, error) {
	r := h.open(id)
	defer r.close()
	err := r.begin(ctx, plan{Command: &command})
	if err == nil {
		err = r.until(ctx, func() bool { return r.ended(ctx) })
	}
	return r.end, err
}

// Start starts a worker unless that has been done, and waits until its session is known. The result is nil if the worker has ended.
func (h *Host) Start(ctx context.Context, id events.RunID, worker Worker) (*Started, End, error) {
	r := h.open(id)
	defer r.close()
	var started *Started
	err := r.begin(ctx, plan{Worker: &worker})
	if err == nil {
		err = r.until(ctx, func() bool {
			if r.ended(ctx) {
				return true
			}
			var hosted adapters.Hosted
			known, err := r.read(hostedFile, &hosted)
			if in, _, failure := h.Terminal(id); r.sound(errors.Join(err, failure)) && known {
				started = &Started{hosted, in != Terminal{}}
			}
			return started != nil
		})
	}
	return started, r.end, err
}

// Await waits for the end of a run that has been started.
func (h *Host) Await(ctx context.Context, id events.RunID) (End, error) {
	r := h.open(id)
	defer r.close()
	err := r.until(ctx, func() bool { return r.ended(ctx) })
	return r.end, err
}

// Stop ends a run, or keeps it from starting. A run that has ended by itself keeps its verdict.
func (h *Host) Stop(ctx context.Context, id events.RunID) (End, error) {
	r := h.open(id)
	defer r.close()
	err := r.stop(ctx, stopped)
	return r.end, err
}

// Refuse is Stop for a run that cannot be started for some cause. If an earlier daemon has started the run, it reports false and leaves that alone.
func (h *Host) Refuse(ctx context.Context, id events.RunID, cause error) (End, bool, error) {
	r := h.open(id)
	defer r.close()
	if !r.lacks(claimFile) {
		return End{}, false, nil
	}
	err := r.stop(ctx, notStarted(cause))
	return r.end, true, err
}

// Terminal returns the terminal of a run, which is the zero value if it has none. started is false until its supervisor has claimed it.
func (h *Host) Terminal(id events.RunID) (in Terminal, started bool, err error) {
	started, err = h.folder(id).read(claimFile, &in)
	return in, started, err
}

// intactFile shows that Dir has not been emptied, and so that a run with no claim has never started.
const intactFile = "intact"

// Recover is for a daemon's start. If Dir has been emptied, it claims the runs that are open in the log, since they may have run.
func (h *Host) Recover(open []events.RunID) error {
	root := folder(h.Dir)
	if root.has(intactFile) {
		return nil
	}
	if err := root.make(); err != nil {
		return err
	}
	for _, id := range open {
		if err := h.folder(id).claim(Terminal{}); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return os.WriteFile(root.file(intactFile), nil, 0o600)
}

// Prune removes the folders of the runs that open does not list, and first ends any of those that lives.
// It calls open after it has listed the folders, so that it spares a run that begins meanwhile.
func (h *Host) Prune(ctx context.Context, open func() []events.RunID) error {
	entries, err := os.ReadDir(h.Dir)
	if absent(err) {
		return nil
	}
	passed := append(open(), intactFile)
	for _, entry := range entries {
		id := events.RunID(strings.TrimSuffix(entry.Name(), claimFile))
		if slices.Contains(passed, id) {
			continue
		}
		f := h.folder(id)
		if passed = append(passed, id); !f.has(verdictFile) {
			if _, err := h.Stop(ctx, id); err != nil {
				return err
			}
		}
		err = errors.Join(err, os.RemoveAll(string(f)), os.RemoveAll(f.file(claimFile)))
	}
	return err
}

var (
	stopped = End{How: events.RunStopped, Cause: "ccbus stopped it"}
	cut     = End{How: events.RunCut, Cause: "its supervisor ended without a word, as in a reboot"}
)

func notStarted(cause error) End { return End{How: events.RunNotStarted, Cause: cause.Error()} }
