package codex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

const (
	// Work connects under one of these names. Codex records it as the originator of the worker's thread.
	terminalWorker, headlessWorker = "ccbus-worker", "ccbus-headless-worker"
	// listenPoll is how often a server that is starting is tried.
	listenPoll = 25 * time.Millisecond
	// insistAfter is when a server gets a second request to exit. After the first, it waits for the end of the open turn.
	// The second leaves that turn without an end record, as an exit does, so the queue is not paused as by Esc.
	insistAfter = 250 * time.Millisecond
)

// Work implements [adapters.Worker]. Codex's daemon would outlive the worker, so the thread runs in an app server of
// its own. Work stays connected to that, which keeps the thread loaded. In a terminal, Codex's own screen joins it there.
func (*Adapter) Work(ctx context.Context, job adapters.Job) error {
	args, err := parseArgs(job)
	if err != nil {
		return err
	}
	job.Env = Declaration.Unmarked(job.Env).With(Declaration.DirVariable + "=" + job.Account)
	if err := work(ctx, job, args); ctx.Err() == nil {
		return err
	}
	return nil
}

func work(ctx context.Context, job adapters.Job, args workerArgs) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	pruneEndpoints(job.Account)
	at, ended, err := startWorkerServer(ctx, job, args, stop)
	if err != nil {
		return err
	}
	defer func() {
		stop(nil)
		<-ended
		removeSocket(at.Socket)
		pruneEndpoints(job.Account)
	}()
	// The end of the server is a better cause than the call that it broke.
	explain := func(err error) error {
		if !refused(err) && !errors.Is(err, adapters.ErrCannotWork) {
			select {
			case <-ended:
				return context.Cause(ctx)
			case <-time.After(exitGrace):
			}
		}
		return err
	}

	name := headlessWorker
	if job.Terminal {
		name = terminalWorker
	}
	s, err := awaitServer(ctx, at.Socket, name)
	if err != nil {
		return explain(err)
	}
	defer s.close()
	s.declines = !job.Terminal
	hosted, err := s.load(job, args.thread, func(id events.SessionID) error { return at.publish(job.Account, id) })
	if err != nil {
		return explain(err)
	}
	job.Hosting(hosted)
	if !job.Terminal {
		return explain(s.listen())
	}
	go func() { stop(explain(s.listen())) }()
	return show(ctx, job, at.Socket, slices.Concat([]string{"resume", string(hosted.Session)}, args.terminal))
}

// startWorkerServer starts an app server that runs until ctx ends. When it has ended, stop gets the cause and ended is closed.
func startWorkerServer(ctx context.Context, job adapters.Job, args workerArgs, stop context.CancelCauseFunc) (at endpoint, ended chan struct{}, err error) {
	at.Socket = filepath.Join(job.Account, workersDir, uuid.NewString()[:8]+".sock")
	cmd, err := job.Cmd(ctx, slices.Concat([]string{"app-server", "--listen", "unix://" + at.Socket}, args.server)...)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(at.Socket), 0o700)
	}
	if err != nil {
		return at, nil, err
	}
	var said lastWords
	ask := cmd.Cancel
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = nil, nil, &said, exitGrace
	cmd.Cancel = func() error {
		time.AfterFunc(insistAfter, func() { _ = ask() }) // It may have ended.
		return ask()
	}
	if err := adapters.Start(cmd); err != nil {
		return at, nil, err
	}
	if at.Server, err = proc.Identify(cmd.Process.Pid); err != nil {
		stop(err)
	}
	ended = make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait()                                                                                          // Any end is a failure, unless it was asked for.
		stop(fmt.Errorf("Codex's app server ended (%v): %s", cmd.ProcessState, job.Env.Conceal(said.String()))) //nolint:staticcheck // Codex is a name.
	}()
	return at, ended, nil
}

// awaitServer connects to a server as soon as it listens.
func awaitServer(ctx context.Context, socket, name string) (*server, error) {
	for {
		s, err := dial(ctx, socket, name)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ECONNREFUSED) {
			return s, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(listenPoll):
		}
	}
}

// show runs Codex's screen on the thread, until a person quits it or ctx ends.
func show(ctx context.Context, job adapters.Job, link string, args []string) error {
	socket, err := filepath.EvalSymlinks(link)
	var cmd *exec.Cmd
	if err == nil {
		cmd, err = job.Cmd(ctx, append(args, "--remote", "unix://"+socket)...)
	}
	if err == nil {
		cmd.WaitDelay = exitGrace
		err = adapters.Start(cmd)
	}
	if err == nil {
		err = adapters.Wait(ctx, cmd)
	}
	return cmp.Or(context.Cause(ctx), err)
}

// lastWords keeps the end of what is written to it.
type lastWords []byte

const maxLastWords = 1 << 10

func (w *lastWords) Write(p []byte) (int, error) {
	*w = append(*w, p...)
	*w = (*w)[max(len(*w)-maxLastWords, 0):]
	return len(p), nil
}

// logLine matches a line of Codex's log, which may quote the conversation. What stops the server is written apart from those.
var logLine = regexp.MustCompile(`(?m)^(?:\x1b\[2m)?\d{4}-\d\d-\d\dT.*\n`)

func (w lastWords) String() string { return strings.TrimSpace(logLine.ReplaceAllString(string(w), "")) }
