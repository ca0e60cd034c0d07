package runs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/ccbus/ccbus/adapters/family"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

// plan is what a supervisor is to do. It has secrets, so it goes by a pipe or a socket. The supervisor may be of a later version.
type plan struct {
	// One of Command and Worker is set.
	Command *Command
	Worker  *Worker
	// Work is Helpers.Work.
	Work     []string
	Terminal Terminal
	Grace    time.Duration
}

// send writes msgpack, which unlike JSON keeps a path or a variable that is not UTF-8.
func send(w io.Writer, value any) error {
	var whole bytes.Buffer
	encoder := msgpack.NewEncoder(&whole)
	encoder.SetCustomStructTag("json")
	err := encoder.Encode(value)
	if err == nil {
		_, err = whole.WriteTo(w)
	}
	return err
}

func receiver(r io.Reader) *msgpack.Decoder {
	decoder := msgpack.NewDecoder(r)
	decoder.SetCustomStructTag("json")
	return decoder
}

// launches is how many supervisors may fail to start before a run is given up. They are spread over a grace, since an upgrade
// may have taken the program away for a moment.
const launches = 5

// begin returns once the run is claimed, or has ended.
func (r *run) begin(ctx context.Context, p plan) error {
	p.Work, p.Grace = r.Helpers.Work, r.grace()
	var failure error
	var failures int
	var next time.Time
	err := r.until(ctx, func() bool {
		if !r.lacks(claimFile) {
			return true
		} else if time.Now().Before(next) {
			return false
		}
		if r.lacks("") {
			members, err := r.family().Members()
			if !r.sound(err) {
				return false
			} else if len(members) > 0 {
				return true // It runs, and its folder has been deleted.
			}
		}
		if failure = r.make(); failure == nil && ctx.Err() == nil {
			failure = r.launch(ctx, p)
		}
		if ctx.Err() != nil || isShortage(failure) && !r.sound(failure) {
			return false
		} else if failure != nil {
			failures, next = failures+1, time.Now().Add(r.grace()/launches)
		}
		return failure == nil || failures == launches
	})
	if err == nil && failure != nil && r.lacks(claimFile) {
		return r.stop(ctx, notStarted(fmt.Errorf("its supervisor cannot be started: %w", failure)))
	}
	return err
}

// isShortage reports whether the system is out of something that it will have again.
func isShortage(err error) bool {
	return slices.ContainsFunc([]error{syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN, syscall.ENOMEM, syscall.ETXTBSY}, func(lack error) bool { return errors.Is(err, lack) })
}

// launch starts a supervisor, for a worker in tmux if that can be done.
func (r *run) launch(ctx context.Context, p plan) error {
	if len(r.Helpers.Supervise) == 0 {
		return errors.New("this daemon has no program for that")
	}
	if p.Worker != nil {
		err := r.launchInTerminal(ctx, p)
		if err == nil || isShortage(err) || ctx.Err() != nil || !r.lacks(claimFile) {
			return err
		} else if !errors.Is(err, exec.ErrNotFound) {
			r.Logger.Warn("cannot start a worker in tmux, so it is headless", "run", r.folder, "cause", err)
		}
	}
	return r.launchHeadless(ctx, p)
}

func (r *run) launchHeadless(ctx context.Context, p plan) error {
	cmd := r.detached(slices.Concat(r.Helpers.Supervise, []string{string(r.folder)}))
	var said bytes.Buffer
	cmd.Stderr = &said
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	defer in.Close()
	out, written, err := os.Pipe()
	if err != nil {
		return err
	}
	defer out.Close()
	cmd.Stdout = written
	err = cmd.Start()
	if _ = written.Close(); err != nil {
		return err
	}
	supervisor, _ := proc.Identify(cmd.Process.Pid) // Without it, the supervisor is looked for.
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	defer context.AfterFunc(ctx, func() { _ = out.Close() })()
	if err = brief(out, in, p); err == nil {
		r.follow(supervisor)
	} else if errors.Is(err, io.EOF) {
		if ending := <-exited; ending != nil {
			err = fmt.Errorf("%s: %w: %s", cmd.Path, ending, events.Preview(said.String()))
		}
	}
	return err
}

// detached prepares a program that outlives the daemon, and holds no folder that may be removed.
func (h *Host) detached(args []string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...) //nolint:noctx // It has to outlive the daemon.
	cmd.Env, cmd.Dir = h.Env, string(os.PathSeparator)
	proc.Detach(cmd)
	family.Free(cmd)
	return cmd
}

// brief hands a supervisor its plan. The supervisor says twice what keeps it from going on, or "":
// when it has founded the family, and when it has claimed the run.
func brief(from io.Reader, to io.Writer, p plan) error {
	answers := receiver(from)
	answer := func() error {
		obstacle, err := answers.DecodeString()
		if obstacle != "" {
			return errors.New(obstacle)
		}
		return err
	}
	if err := answer(); err != nil {
		return err
	}
	if err := send(to, p); err != nil {
		return err
	}
	return answer()
}
