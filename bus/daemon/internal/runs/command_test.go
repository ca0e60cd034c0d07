//go:build unix

package runs

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/events"
)

func TestACommandRunsOnceAndKeepsItsVerdict(t *testing.T) {
	r := headless(t)
	command := r.command(`echo ran >> count; cat; [ -t 1 ] || echo "$KEY $CCBUS_BRANCH"; printf '\033[31mred\033[0m\n' >&2; exit 2`)
	command.Env, command.Added = append(command.Env, "KEY=s3cret-s3cret"), []string{"CCBUS_BRANCH=ccbus/long-name"}
	want := End{How: events.RunFailed, Cause: "it exited with status 2", Output: "$KEY ccbus/long-name\nred\n"}
	var daemons sync.WaitGroup
	for range 3 {
		daemons.Go(func() {
			if got, err := r.Run(t.Context(), "a", command); got != want {
				t.Errorf("%+v (%v)", got, err)
			}
		})
	}
	daemons.Wait()
	r.run("a", command, events.RunFailed)
	r.ends(events.RunFailed)(r.Stop(t.Context(), "a"))
	if count := r.line("count"); count != "ran" {
		t.Errorf("it %q", count)
	}
}

func TestACommandOutlivesItsDaemon(t *testing.T) {
	r := headless(t)
	command := r.command(`echo ran >> count; ` + untilGo + `; echo fine`)
	r.leave("a", command, "count")
	r.letGo()
	if end := r.run("a", command, events.RunSucceeded); end.Output != "fine\n" || end.Cause != "" || r.line("count") != "ran" {
		t.Errorf("%+v after %q", end, r.line("count"))
	}
}

func TestTheTimeLimitHoldsWithNoDaemon(t *testing.T) {
	r := headless(t)
	command := r.command(`sleep 1000`)
	command.Timeout = 100 * time.Millisecond
	run := r.open("a")
	livetest.Must(t, run.begin(t.Context(), plan{Command: &command}))
	run.close()
	livetest.WaitFor(t, "the verdict", func() bool { return run.has(verdictFile) })
	r.says(r.run("a", command, events.RunTimedOut).Cause, "longer than 100ms")
}

func TestAFloodKeepsOnlyItsEnd(t *testing.T) {
	r := headless(t)
	end := r.run("a", r.command(`yes 0123456789 | head -c 30000000; echo; echo last`), events.RunSucceeded)
	if len(end.Output) != events.MaxOutput || !strings.HasSuffix(end.Output, "\nlast\n") {
		t.Errorf("%d bytes are kept", len(end.Output))
	}
}

func TestACommandThatSignalsItsGroupSparesItsSupervisor(t *testing.T) {
	r := headless(t)
	r.says(r.run("a", r.command(`kill -KILL 0`), events.RunFailed).Cause, "killed")
}

func TestWhatCannotStartSaysWhy(t *testing.T) {
	r := headless(t)
	command := r.command("echo > ran")
	command.Dir = r.box.Path("gone")
	r.says(r.run("folder", command, events.RunNotStarted).Cause, "folder cannot be entered", command.Dir)

	worker := r.worker("")
	worker.Job.Dir = command.Dir
	r.says(r.work("worktree", worker, events.RunFailed).Cause, "folder cannot be entered", command.Dir)
	worker.Job.Dir, worker.Job.Command = r.box.Home, "missing"
	r.says(r.work("program", worker, events.RunNotStarted).Cause, "missing", "install it")
	worker.Client = "other"
	r.says(r.work("client", worker, events.RunNotStarted).Cause, `no worker for "other"`)

	r.Helpers.Supervise = []string{"/bin/sh", "-c", "echo unknown command >&2; exit 2"}
	r.says(r.run("older", r.command("echo > ran"), events.RunNotStarted).Cause, "unknown command")
	r.Helpers.Supervise = []string{r.box.Path("deleted")}
	r.says(r.run("deleted", r.command("echo > ran"), events.RunNotStarted).Cause, r.box.Path("deleted"))

	r.Helpers.Supervise = []string{r.self, "supervise"}
	r.run("deleted", r.command("echo > ran"), events.RunNotStarted)
	r.Dir = r.box.Path("file", "runs")
	livetest.Put(t, r.box.Path("file"), "")
	r.says(r.run("unwritable", r.command("echo > ran"), events.RunNotStarted).Cause, "not a directory")
	if r.ran("ran") {
		t.Error("a command ran")
	}
}

func TestAProgramThatIsBeingReplacedIsTriedAgain(t *testing.T) {
	r := headless(t)
	old := r.box.Path("ccbus-old")
	r.Helpers.Supervise = []string{"/bin/sh", "-c", `[ -e "$0" ] && exec "$@"; echo > "$0"; exit 126`, old, r.self, "supervise"}
	r.run("a", r.command("true"), events.RunSucceeded)
}

func TestAStoppedRunNeverStarts(t *testing.T) {
	r := headless(t)
	r.ends(events.RunStopped)(r.Stop(t.Context(), "a"))
	command := r.command("echo > ran")
	r.run("a", command, events.RunStopped)
	// This supervisor is one that a daemon had started before the stop.
	late := r.open("a")
	defer late.close()
	if err := late.launch(t.Context(), plan{Command: &command}); err == nil || r.ran("ran") {
		t.Errorf("a late supervisor went on (%v)", err)
	}
}

func TestASupervisorWhoseDaemonDiedBeforeTheClaimLeavesTheRunToTheNext(t *testing.T) {
	r := headless(t)
	livetest.Must(t, errors.Join(r.Recover(nil), r.folder("a").make()))
	if err := r.detached([]string{r.self, "supervise", string(r.folder("a"))}).Run(); err == nil {
		t.Error("it went on with no plan")
	}
	livetest.Must(t, r.Recover([]events.RunID{"a", "only logged"}))
	r.run("a", r.command("true"), events.RunSucceeded)
	r.run("only logged", r.command("true"), events.RunSucceeded)
}

func TestARunThatWasCutIsNotRepeated(t *testing.T) {
	r := headless(t)
	// A power cut leaves a claim, whose content may be lost, and no process.
	livetest.Put(t, r.folder("a").file(claimFile), "")
	r.run("a", r.command("echo > ran"), events.RunCut)
	r.run("b", r.command("true"), events.RunSucceeded)
	livetest.Must(t, os.RemoveAll(string(r.folder("b"))))
	r.run("b", r.command("echo > ran"), events.RunCut)
	livetest.Must(t, os.RemoveAll(r.Dir))
	livetest.Must(t, r.Recover([]events.RunID{"b"}))
	if r.run("b", r.command("echo > ran"), events.RunCut); r.ran("ran") {
		t.Error("it ran again")
	}
}

func TestAShutdownCutsACommandAndDoesNotFailIt(t *testing.T) {
	r := headless(t)
	command := r.command(`echo $$ > pid; sleep 1000`)
	r.leave("a", command, "pid")
	child := r.process("pid")
	proc.Signal(syscall.SIGTERM, r.supervisorOf("a"))
	r.run("a", command, events.RunCut)
	r.expect(proc.Ended, child)
}

func TestARunWhoseFolderIsDeletedIsFollowedAndNotStartedAgain(t *testing.T) {
	r := headless(t)
	command := r.command(`echo ran >> count; ` + untilGo)
	r.leave("a", command, "count")
	livetest.Must(t, os.RemoveAll(r.box.BusHome))
	run := r.open("a")
	defer run.close()
	if livetest.Must(t, run.begin(t.Context(), plan{Command: &command})); run.ended(t.Context()) {
		t.Fatalf("it has ended with %+v", run.end)
	}
	r.letGo()
	if r.ends(events.RunSucceeded)(r.Await(t.Context(), "a")); r.line("count") != "ran" {
		t.Errorf("it %q", r.line("count"))
	}
}

func TestPruningSparesOpenRunsAndEndsForgottenOnes(t *testing.T) {
	r := headless(t)
	r.run("open", r.command("true"), events.RunSucceeded)
	r.run("seen", r.command("true"), events.RunSucceeded)
	r.leave("forgotten", r.command(`echo $$ > pid; sleep 1000`), "pid")
	child := r.process("pid")
	livetest.Must(t, r.Prune(t.Context(), func() []events.RunID { return []events.RunID{"open"} }))
	if left, _ := os.ReadDir(r.Dir); len(left) != 2 || left[0].Name() != "open" {
		t.Errorf("left: %v", left)
	}
	r.expect(proc.Ended, child)
}

func TestAProfileThatHasGoneRefusesOnlyAWorkerThatHasNotStarted(t *testing.T) {
	r := headless(t)
	r.start("old", r.worker("sleep 1000"))
	if _, refused, _ := r.Refuse(t.Context(), "old", errors.New("no profile")); refused || r.start("old", Worker{}).Session != "s1" {
		t.Error("a live worker was refused")
	}
	if end, refused, err := r.Refuse(t.Context(), "new", errors.New("no profile")); !refused || end != notStarted(errors.New("no profile")) {
		t.Errorf("%+v (%v)", end, err)
	}
}

func TestAHeadlessWorkerIsAskedToStopAndLeavesItsLastWords(t *testing.T) {
	r := headless(t)
	if started := r.start("a", r.worker(`trap 'echo > asked; exit' TERM; echo > up; `+untilGo)); started.InTerminal || started.Session != "s1" {
		t.Errorf("%+v", started)
	}
	r.line("up")
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if end, err := r.Await(gone, "a"); err == nil {
		t.Fatalf("it has ended with %+v", end)
	}
	r.ends(events.RunStopped)(r.Stop(t.Context(), "a"))
	r.line("asked")

	worker := r.worker(`echo chat; echo "bad key $KEY, in-an-argument" >&2; exit 3`)
	worker.Job.Env = append(worker.Job.Env, "KEY=s3cret-s3cret")
	if end := r.work("b", worker, events.RunFailed); end.Output != "bad key $KEY, $ARG2\n" || !strings.Contains(end.Cause, "status 3") {
		t.Errorf("%+v", end)
	}
}

func TestASandboxEndsTheRunsThatATestLeaves(t *testing.T) {
	r := headless(t)
	r.start("left", r.worker(`echo $$ > pid; sleep 1000`))
	left := []proc.ID{r.process("pid"), r.supervisorOf("left")}
	livetest.Must(t, r.box.Close())
	r.expect(proc.Ended, left...)
}
