//go:build unix

package runs

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/family"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/events"
)

// TestMain makes the test's binary stand in for ccbus's hidden commands.
func TestMain(m *testing.M) {
	var err error
	switch append(os.Args, "")[1] {
	case "supervise":
		err = Supervise(os.Args[2:])
	case "work":
		err = Work(func(client events.Client, _ adapters.Job) adapters.Adapter {
			return map[events.Client]adapters.Adapter{"sh": shellWorker{}}[client]
		})
	case "detach":
		cmd := exec.Command(os.Args[2], os.Args[3:]...)
		proc.Detach(cmd)
		family.Free(cmd)
		err = cmd.Start()
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// shellWorker is the adapter of a client that is a shell.
type shellWorker struct{ adapters.Adapter }

func (shellWorker) Work(ctx context.Context, job adapters.Job) error {
	return job.Run(ctx, job.Args...)
}

func (shellWorker) Foresee(adapters.Job) []string { return nil }
func (shellWorker) Distrust(adapters.Job) string  { return "" }

// rig is a host in a sandbox, whose runs work in the folder "tree".
type rig struct {
	*Host
	t    *testing.T
	box  *sandbox.Sandbox
	self string
	env  adapters.Environment
}

// headless returns a rig that finds no tmux, for a parallel test.
func headless(t *testing.T) *rig {
	t.Parallel()
	return newRig(t)
}

func newRig(t *testing.T) *rig {
	box := livetest.Sandbox(t)
	self, err := os.Executable()
	livetest.Must(t, err)
	livetest.Must(t, os.Mkdir(box.Path("tree"), 0o700))
	r := &rig{t: t, box: box, self: self, env: append(adapters.Environment(box.Env()).Without("PATH"), "PATH="+box.Path("bin"))}
	r.Host = &Host{
		Dir: filepath.Join(box.BusHome, "runs"), Helpers: Helpers{Supervise: []string{self, "supervise"}, Work: []string{self, "work"}},
		Env: r.env, Grace: 200 * time.Millisecond, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	r.install("sh", "sleep", "env", "cat", "head", "yes")
	return r
}

// install puts programs of this machine on the rig's PATH.
func (r *rig) install(names ...string) {
	livetest.Must(r.t, os.MkdirAll(r.box.Path("bin"), 0o700))
	for _, name := range names {
		path, err := exec.LookPath(name)
		livetest.Must(r.t, err)
		livetest.Must(r.t, os.Symlink(path, r.box.Path("bin", name)))
	}
}

func (r *rig) command(script string) Command {
	return Command{Shell: script, Dir: r.box.Path("tree"), Env: r.env}
}

func (r *rig) worker(script string) Worker {
	return Worker{Client: "sh", Job: adapters.Job{Dir: r.box.Path("tree"), Name: "api", Command: "sh", Args: []string{"-c", script}, Env: r.env, Session: "s1"}}
}

// ends returns a check of a call's results.
func (r *rig) ends(how events.RunEnd) func(End, error) End {
	return func(end End, err error) End {
		r.t.Helper()
		if err != nil || end.How != how {
			r.t.Fatalf("the run ended with %+v (%v), and not as %s", end, err, how)
		}
		return end
	}
}

func (r *rig) run(id events.RunID, command Command, how events.RunEnd) End {
	r.t.Helper()
	return r.ends(how)(r.Run(r.t.Context(), id, command))
}

func (r *rig) start(id events.RunID, worker Worker) Started {
	r.t.Helper()
	started, end, err := r.Start(r.t.Context(), id, worker)
	if started == nil {
		r.t.Fatalf("the worker ended with %+v (%v)", end, err)
	}
	return *started
}

// work runs a worker to its end.
func (r *rig) work(id events.RunID, worker Worker, how events.RunEnd) End {
	r.t.Helper()
	_, _, err := r.Start(r.t.Context(), id, worker)
	livetest.Must(r.t, err)
	return r.ends(how)(r.Await(r.t.Context(), id))
}

// leave starts a command as a daemon does that stops once the command has written a file.
func (r *rig) leave(id events.RunID, command Command, file string) {
	r.t.Helper()
	ctx, cancel := context.WithCancel(r.t.Context())
	left := make(chan error)
	go func() {
		_, err := r.Run(ctx, id, command)
		left <- err
	}()
	r.line(file)
	if cancel(); <-left == nil {
		r.t.Fatal("the command has ended")
	}
}

// line waits until a run has written a whole line to a file, and returns the file's text.
func (r *rig) line(file string) string {
	r.t.Helper()
	var text []byte
	livetest.Poll(r.t, 5*time.Millisecond, file, func() bool {
		text, _ = os.ReadFile(r.box.Path("tree", file))
		return strings.HasSuffix(string(text), "\n")
	})
	return strings.TrimSpace(string(text))
}

// process waits for the pid in a file. The process is killed when the test ends.
func (r *rig) process(file string) proc.ID {
	r.t.Helper()
	pid, _ := strconv.Atoi(r.line(file))
	id, err := proc.Identify(pid)
	livetest.Must(r.t, err)
	r.t.Cleanup(func() { proc.Signal(os.Kill, id) })
	return id
}

func (r *rig) expect(state proc.State, ids ...proc.ID) {
	r.t.Helper()
	for _, id := range ids {
		if got := proc.Check(id); got.State != state {
			r.t.Error(got.Why)
		}
	}
}

func (r *rig) supervisorOf(id events.RunID) proc.ID {
	r.t.Helper()
	run := r.open(id)
	defer run.close()
	if !run.supervised() || run.supervisor.PID == 0 {
		r.t.Fatal("the run has no supervisor")
	}
	return run.supervisor
}

func (r *rig) kill(id proc.ID) {
	proc.Signal(os.Kill, id)
	livetest.Poll(r.t, 5*time.Millisecond, "a killed process's end", func() bool { return proc.Check(id).State == proc.Ended })
}

func (r *rig) ran(file string) bool { return livetest.Exists(r.box.Path("tree", file)) }

func (r *rig) says(text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Errorf("%q lacks %q", text, part)
		}
	}
}

// untilGo is a script that waits for the file "go".
const untilGo = `until [ -e go ]; do sleep 0.02; done`

func (r *rig) letGo() { livetest.Put(r.t, r.box.Path("tree", "go"), "") }
