package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

const (
	// reserved is room for a verdict whose output JSON makes six times as long.
	reserved = 8 * events.MaxOutput
	// lookEvery is how soon a supervisor finds a request to stop that no signal has told it of.
	lookEvery = time.Second
	// drainWithin bounds the wait for the end of the output, which a process outside the family may hold open.
	drainWithin = time.Second
	// verdictPatience is how long a supervisor tries to write its verdict. The run then counts as cut.
	verdictPatience = 10 * time.Second
)

// supervisor is the process that minds one run.
type supervisor struct {
	folder
	plan
}

// untilSignalled returns a context that SIGTERM or the loss of the terminal ends.
func untilSignalled() (context.Context, context.CancelFunc) {
	disregardKeys()
	return signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
}

// Supervise is the whole work of a supervisor's process. Its last argument is the run's folder. It
// talks to the daemon by the socket that comes before that, or else by stdin and stdout.
func Supervise(args []string) error {
	ctx, cancel := untilSignalled()
	defer cancel()
	s := supervisor{folder: folder(args[len(args)-1])}
	founding := s.family().Found()
	from, to := io.Reader(os.Stdin), io.Writer(os.Stdout)
	if len(args) > 1 {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", args[0])
		if err != nil {
			return err
		}
		defer conn.Close()
		from, to = conn, conn
	}
	tell := func(obstacle error) error {
		_ = send(to, fmt.Sprint(cmp.Or(obstacle, errors.New("")))) // A daemon that has died needs no answer.
		return obstacle
	}
	if err := tell(founding); err != nil {
		return err
	}
	if err := receiver(from).Decode(&s.plan); err != nil {
		return tell(err)
	}
	if err := tell(s.prepare()); err != nil {
		return err
	}
	lock := flock.New(s.file(lockFile))
	defer lock.Close()
	_ = lock.Lock() // Without it, the family still shows this process.
	end := s.run(ctx)
	_ = os.Remove(s.file(reserveFile))
	patience, cancel := context.WithTimeout(context.Background(), verdictPatience)
	defer cancel()
	return proc.Poll(patience, nil, func() bool { return s.write(verdictFile, end) == nil })
}

// prepare claims the run, unless the disk has no room for its verdict.
func (s *supervisor) prepare() error {
	if err := os.WriteFile(s.file(reserveFile), make([]byte, reserved), 0o600); err != nil {
		_ = os.Remove(s.file(reserveFile))
		return err
	}
	return s.claim(s.Terminal)
}

// run returns when all of the run's processes have ended.
func (s *supervisor) run(ctx context.Context) End {
	cmd, secrets, err := s.child()
	if err != nil {
		return notStarted(err)
	}
	if info, err := os.Stat(cmd.Dir); err != nil || !info.IsDir() {
		end := notStarted(fmt.Errorf("its folder cannot be entered: %w", cmp.Or(err, fmt.Errorf("%s is a file", cmd.Dir))))
		if s.Worker != nil {
			end.How = events.RunFailed // That is no fault of its profile, and the worktree can be made again.
		}
		return end
	}
	output := newOutput(secrets)
	drain, err := s.start(cmd, output)
	if err != nil {
		return notStarted(err)
	}
	stopReaping := proc.ReapOrphans(cmd.Process.Pid)
	end := s.wait(ctx, cmd)
	_ = s.family().End(context.Background(), s.Grace) // It fails only when its context ends.
	stopReaping()
	// At a shutdown, the signal may reach the child first.
	if end.How == events.RunFailed && ctx.Err() != nil {
		end = s.interrupted()
	}
	if s.Worker == nil || end.How != events.RunStopped {
		drain()
		end.Output = output.String()
	}
	end.Cause = output.clean(end.Cause)
	return end
}

// child prepares the run's first process, and returns the variables that may be secrets.
func (s *supervisor) child() (cmd *exec.Cmd, secrets adapters.Environment, err error) {
	switch {
	case s.Command != nil:
		cmd, secrets = shell(s.Command.Shell), s.Command.Env
		cmd.Dir, cmd.Env = s.Command.Dir, slices.Concat(secrets, s.Command.Added)
	case s.Worker != nil && len(s.Work) > 0:
		secrets = s.Worker.Job.Secrets()
		cmd, err = s.workCommand()
	default:
		err = errors.New("the daemon is of another version; run `ccbus stop`")
	}
	if err != nil {
		return nil, nil, err
	}
	// A nil environment would be this process's.
	cmd.Env = append(append([]string{}, cmd.Env...), s.family().Variables()...)
	return cmd, append(adapters.Environment{}, secrets...), nil
}

// start gives cmd its streams, and starts it. Once the run has ended, drain completes the output.
func (s *supervisor) start(cmd *exec.Cmd, output io.Writer) (drain func(), err error) {
	if s.Terminal != (Terminal{}) {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		return func() { _, _ = io.WriteString(output, s.Terminal.text(os.Getenv("TMUX_PANE"))) }, cmd.Start()
	}
	read, written, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer written.Close()
	if cmd.Stderr = written; s.Command != nil {
		cmd.Stdout = written
	}
	copied := make(chan struct{})
	go func() {
		_, _ = io.Copy(output, read) // Neither side can fail.
		close(copied)
	}()
	setApart(cmd)
	return func() {
		select {
		case <-copied:
		case <-time.After(drainWithin):
		}
	}, cmd.Start()
}

// wait returns when the first process has ended, or is to be ended.
func (s *supervisor) wait(ctx context.Context, cmd *exec.Cmd) End {
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	var late <-chan time.Time
	if s.Command != nil && s.Command.Timeout > 0 {
		late = time.After(s.Command.Timeout)
	}
	for ctx.Err() == nil && !s.has(stopFile) {
		select {
		case err := <-exited:
			return s.ending(err)
		case <-late:
			return End{How: events.RunTimedOut, Cause: "it ran for longer than " + s.Command.Timeout.String()}
		case <-ctx.Done():
		case <-time.After(lookEvery):
		}
	}
	// A worker's adapter knows how to ask its client to exit.
	if s.Worker != nil && cmd.Process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-exited:
		case <-time.After(s.Grace):
		}
	}
	return s.interrupted()
}

func (s *supervisor) interrupted() End {
	if s.has(stopFile) {
		return stopped
	}
	return End{How: events.RunCut, Cause: "it was ended from outside, as by a shutdown or the end of its terminal"}
}

// ending says what the first process's exit means.
func (s *supervisor) ending(err error) (end End) {
	if found, _ := s.read(failureFile, &end); found {
		return end
	}
	if err == nil {
		return End{How: events.RunSucceeded}
	}
	if exit, is := errors.AsType[*exec.ExitError](err); is && exit.Exited() {
		return End{How: events.RunFailed, Cause: fmt.Sprintf("it exited with status %d", exit.ExitCode())}
	}
	return End{How: events.RunFailed, Cause: fmt.Sprintf("it was ended (%v)", err)}
}
