//go:build unix

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/family"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestARestartOfTheDaemonEndsNoWorkerAndNoCommand(t *testing.T) { restartBesideTasks(t) }

func TestATaskNeedsNoGitOnTheDaemonsPath(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t, livetest.Sandbox(t), 1)
	w.run(0, "stop")
	bare := *w.cli
	bare.env = slices.Concat(w.env, []string{"PATH=" + binDir})
	bare.run(0, "task", "ls")
	w.project(t, "bare").add(bus.TaskSpec{Merge: true}, work("a")).lands("a")
}

func restartBesideTasks(t *testing.T, programs ...string) {
	t.Parallel()
	w := newWorkshop(t, livetest.Sandbox(t), 2, programs...)
	busy, last := w.project(t, "busy"), w.project(t, "last")
	working := busy.add(bus.TaskSpec{Merge: true}, work("a", busy.halt()...))
	finishing := last.add(bus.TaskSpec{Merge: true, Then: "echo once >> " + last.flag("ran") + "; " + last.haltCommand()}, work("a"))
	busy.awaitFlag("halted")
	last.awaitFlag("halted")
	w.run(0, "stop")
	w.run(0, "task", "ls")
	w.killDaemon()
	// Both end while no daemon runs.
	busy.letGo()
	last.letGo()
	w.run(0, "task", "wait", "--all")
	heard, err := w.account.Heard(working.name)
	if view := working.lands("a"); view.Attempts != 1 || len(heard) != 1 {
		t.Errorf("the worker started %d times, and heard %q (%v)", view.Attempts, heard, err)
	}
	if finishing.lands("a"); livetest.Read(t, last.flag("ran")) != "once\n" {
		t.Error("the last command ran again")
	}
}

func TestACrashThatCutsTheLastCommandFailsTheTask(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t, livetest.Sandbox(t), 1)
	p := w.project(t, "api")
	j := p.add(bus.TaskSpec{Merge: true, Then: "echo once >> " + p.flag("ran") + "; " + p.haltCommand()}, work("a"))
	p.awaitFlag("halted")
	w.killDaemon()
	claims, err := filepath.Glob(filepath.Join(w.box.BusHome, "runs", "*.claim"))
	livetest.Must(t, err)
	for _, claim := range claims {
		members, err := family.Family(strings.TrimSuffix(claim, ".claim")).Members()
		livetest.Must(t, err)
		// As in a power cut, none sees another end.
		for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
			for _, member := range members {
				proc.Signal(signal, member.ID)
			}
		}
	}

	w.run(3, "task", "wait", j.name)
	if j.fails(bus.TaskThenFailed, "its effect is unknown"); livetest.Read(t, p.flag("ran")) != "once\n" {
		t.Error("the last command ran again by itself")
	}
	p.letGo()
	w.run(0, "task", "retry", j.name)
	if j.lands("a"); livetest.Read(t, p.flag("ran")) != "once\nonce\n" {
		t.Error("the retry did not run the last command")
	}
}

func TestAWorkerStartsNoDaemonWithItsProfilesVariables(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	inWorker := func(args ...string) outcome {
		cmd := c.command(c.path, args...)
		cmd.Env = append([]string{adapters.WorkerVariable + "=1"}, cmd.Env...)
		return c.launch(cmd)()
	}
	inWorker("mcp").want(t, 0)
	livetest.WaitFor(t, "the end of any start", func() bool { return !c.isStartingDaemon() })
	if o := inWorker("ls"); o.code != 1 || !strings.Contains(o.stderr, "a task's worker starts none") {
		t.Errorf("with no daemon: %+v", o)
	}
	c.run(0, "ls")
	inWorker("ls").want(t, 0)
}
