package adapters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

// Headless is one run of a client without a terminal.
type Headless struct {
	Command string
	Args    []string
	Dir     string
	// Env is the environment that [Environment.ForClient] gave the adapter.
	Env Environment
	// Set holds KEY=VALUE pairs that are added to Env.
	Set []string
	// Path is the run's PATH, where Command is looked for first. Empty keeps Env's.
	Path  string
	Stdin string
	// private are the arguments that may hold a secret.
	private []string
}

// As returns the run with a profile's program and variables, unless that is nil. account is the config folder that the
// run is in. The caller places the profile's arguments.
func (h Headless) As(profile *Job, account string) (Headless, error) {
	if profile == nil {
		return h, nil
	}
	if profile.Account != filepath.Clean(account) {
		return h, fmt.Errorf("the profile is for the account in %s, and the session is in %s", profile.Account, account)
	}
	h.Command, h.Env, h.Path, h.private = profile.Command, profile.Env, "", profile.Args
	return h, nil
}

// Cmd prepares the run, without its standard streams.
func (h Headless) Cmd() *exec.Cmd {
	cmd := &exec.Cmd{Args: append([]string{h.Command}, h.Args...), Dir: h.Dir, Env: slices.Concat(h.Env.pairs(), h.Set)}
	if h.Path != "" {
		cmd.Env = append(cmd.Env, "PATH="+h.Path)
	}
	cmd.Path, cmd.Err = findProgram(h.Command, h.Path, h.Env.Get("PATH"))
	return cmd
}

// findProgram looks for a bare name on each PATH in turn. It skips relative
// folders, which would name a program in whatever folder the daemon is in.
func findProgram(name string, paths ...string) (string, error) {
	if name != filepath.Base(name) {
		return exec.LookPath(name)
	}
	for _, path := range paths {
		for _, dir := range filepath.SplitList(path) {
			if program, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
				return program, nil
			}
		}
	}
	return name, &exec.Error{Name: name, Err: exec.ErrNotFound}
}

// Run returns when the run has ended, or ctx has. The run outlives ctx and the
// daemon, so it reads and writes files rather than pipes.
func (h Headless) Run(ctx context.Context) error {
	stdin, err := scratchFile(h.Stdin)
	if err != nil {
		return NotDelivered(err)
	}
	defer discard(stdin)
	r, err := h.start(stdin)
	if err != nil {
		return NotDelivered(err)
	}
	defer discard(r.stderr)
	return r.wait(ctx)
}

const (
	// readyPoll is how often a client that is starting is looked at.
	readyPoll = 25 * time.Millisecond
	// exitGrace is how long a client may take to exit after the delivery to it has failed.
	exitGrace = 5 * time.Second
)

// Host is Run for a client that takes its message by a socket, and exits once stdin
// is closed and its work is done. Host calls deliver when ready returns true.
//
// Stdin is an empty pipe. It closes when ctx ends or the daemon dies, so the
// client is never left waiting.
func (h Headless) Host(ctx context.Context, ready func() bool, deliver func() error) error {
	stdin, keep, err := os.Pipe()
	if err != nil {
		return NotDelivered(err)
	}
	defer keep.Close()
	r, err := h.start(stdin)
	_ = stdin.Close()
	if err != nil {
		return NotDelivered(err)
	}
	defer discard(r.stderr)
	if err = r.await(ctx, ready); err == nil {
		err = deliver()
	}
	if errors.Is(err, ErrNotDelivered) {
		// The client must be gone before the next attempt starts another.
		_ = keep.Close()
		defer time.AfterFunc(exitGrace, func() { _ = r.cmd.Process.Kill() }).Stop()
		<-r.ended
	}
	if err != nil {
		return err
	}
	return r.wait(ctx)
}

// run is a client that has been started. err is set before ended is closed.
type run struct {
	cmd     *exec.Cmd
	private []string
	stderr  *os.File
	ended   chan struct{}
	err     error
}

func (h Headless) start(stdin *os.File) (*run, error) {
	if _, err := os.Stat(h.Dir); h.Dir != "" && err != nil {
		return nil, fmt.Errorf("the session's folder cannot be entered: %w", err)
	}
	stderr, err := scratchFile("")
	if err != nil {
		return nil, err
	}
	r := &run{cmd: h.Cmd(), private: h.private, stderr: stderr, ended: make(chan struct{})}
	r.cmd.Stdin, r.cmd.Stderr = stdin, stderr
	proc.Detach(r.cmd)
	if err := r.cmd.Start(); err != nil {
		discard(stderr)
		return nil, err
	}
	go func() {
		r.err = r.cmd.Wait()
		close(r.ended)
	}()
	return r, nil
}

func (r *run) await(ctx context.Context, ready func() bool) error {
	for !ready() {
		select {
		case <-ctx.Done():
			return NotDelivered(ctx.Err())
		case <-r.ended:
			return NotDelivered(r.failure(cmp.Or(r.err, errors.New("it ended before it could take a message"))))
		case <-time.After(readyPoll):
		}
	}
	return nil
}

func (r *run) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-r.ended:
	}
	if r.err != nil {
		return r.failure(r.err)
	}
	return nil
}

// failure adds the client's stderr to cause. The error is stored in the log, so the
// variables and arguments that may be secrets are concealed.
func (r *run) failure(cause error) error {
	said, _ := io.ReadAll(io.NewSectionReader(r.stderr, 0, 4<<10))
	return fmt.Errorf("%s: %w: %s", r.cmd.Args[0], cause, events.Preview(Job{Env: r.cmd.Env, Args: r.private}.Secrets().Conceal(string(said))))
}

func scratchFile(content string) (*os.File, error) {
	f, err := os.CreateTemp("", "ccbus-wake")
	if err != nil {
		return nil, err
	}
	if _, err := f.WriteAt([]byte(content), 0); err != nil { // WriteAt leaves the file's offset at its start.
		discard(f)
		return nil, err
	}
	return f, nil
}

func discard(f *os.File) {
	_ = f.Close()
	_ = os.Remove(f.Name())
}
