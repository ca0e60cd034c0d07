package runs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/ccbus/ccbus/adapters/family"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
)

// run is what one call of the Host knows of a run.
type run struct {
	*Host
	folder
	// supervisor is zero until one has been seen. Its end is told to woken.
	supervisor proc.ID
	watcher    *proc.Watcher
	woken      chan struct{}
	// unsaid is the end of a run whose supervisor leaves no verdict, and end is set once the run has ended.
	unsaid, end End
	warned      bool
}

func (h *Host) open(id events.RunID) *run {
	r := &run{Host: h, folder: h.folder(id), woken: make(chan struct{}, 1), unsaid: cut}
	r.watcher = proc.NewWatcher(func(proc.ID) {
		select {
		case r.woken <- struct{}{}:
		default:
		}
	})
	return r
}

func (r *run) close() { r.watcher.Close() }

func (r *run) until(ctx context.Context, done func() bool) error {
	return proc.Poll(ctx, r.woken, done)
}

// sound reports whether a look has succeeded. One that has failed shows nothing, and is made again.
func (r *run) sound(failure error) bool {
	if failure != nil && !r.warned {
		r.warned = true
		r.Logger.Warn("cannot look after a run, and will try again", "run", r.folder, "cause", failure)
	}
	return failure == nil
}

func (r *run) follow(supervisor proc.ID) {
	r.supervisor = supervisor
	r.watcher.Add(supervisor)
}

// supervised reports whether a supervisor may be alive.
func (r *run) supervised() bool {
	if r.supervisor.PID != 0 && proc.Check(r.supervisor).State != proc.Ended {
		return true
	}
	members, err := r.family().Members()
	at := slices.IndexFunc(members, func(m family.Member) bool { return len(m.Args) > 0 && m.Args[len(m.Args)-1] == string(r.folder) })
	if at >= 0 {
		r.follow(members[at].ID)
	}
	return !r.sound(err) || at >= 0 || paths.Locked(r.file(lockFile))
}

// ended reports whether no process of the run is left. If the supervisor has died, it ends the others first.
func (r *run) ended(ctx context.Context) bool {
	if r.end.How != "" {
		return true
	}
	if found, _ := r.read(verdictFile, &r.end); found {
		return true
	}
	if r.supervised() {
		return false
	}
	// The supervisor may have written its verdict just before it ended.
	if found, err := r.read(verdictFile, &r.end); found || !r.sound(err) {
		return found
	}
	if r.family().End(ctx, r.grace()) != nil {
		return false
	}
	r.end = r.unsaid
	_ = r.write(verdictFile, r.end) // Without it, a repeat finds the run cut.
	return true
}

// stop ends the run. as is its end if it has never started.
func (r *run) stop(ctx context.Context, as End) error {
	// Neither the claim nor the file is needed for the proof, so a full disk does not keep a run from being stopped.
	_ = r.make()
	if !errors.Is(r.claim(Terminal{}), fs.ErrExist) {
		r.unsaid = as
	}
	_ = os.WriteFile(r.file(stopFile), nil, 0o600)
	var asked proc.ID
	began := time.Now()
	return r.until(ctx, func() bool {
		if r.ended(ctx) {
			return true
		}
		// A supervisor needs one grace for its worker, and one for what that leaves.
		if time.Since(began) > 3*r.grace() {
			proc.Signal(os.Kill, r.supervisor)
		} else if asked != r.supervisor {
			if asked = r.supervisor; r.unsaid == cut {
				r.unsaid = stopped
			}
			proc.Signal(syscall.SIGTERM, asked)
		}
		return false
	})
}
