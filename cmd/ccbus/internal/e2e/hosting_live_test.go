//go:build live && unix

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
)

// hosting returns ccbus with a repository "repo", and a simulated worker for the task "api" that waits for the file "go" and then commits.
func hosting(t *testing.T, programs ...string) *cli {
	box := livetest.Sandbox(t)
	livetest.Must(t, os.Mkdir(box.Path("bin"), 0o700))
	for _, name := range append(programs, "git", "sleep") {
		path, err := exec.LookPath(name)
		livetest.Must(t, err)
		livetest.Must(t, os.Symlink(path, box.Path("bin", name)))
	}
	c := newCLI(t, box, "PATH="+box.Path("bin"))
	command, err := simworker.Install(c.path, box.Path("bin"))
	livetest.Must(t, err)
	livetest.Put(t, box.Path("ccbus", "config.yaml"), fmt.Sprintf("agents: [{name: sim, client: claude, command: %q}]\n", command))
	livetest.Put(t, box.Path(".gitconfig"), "[user]\nname = Tester\nemail = tester@localhost\n")
	livetest.Must(t, simworker.Account(box.Path(".claude")).Script("api", simworker.Turn{simworker.Await(box.Path("go")), simworker.Write("api", "1"), simworker.Commit("Add")}))
	c.launch(c.command("/bin/sh", "-ec", "git init -qb main repo; git -C repo commit -q --allow-empty -m First"))().want(t, 0)
	return c
}

// hostedTask adds the task "api", and waits until its worker is in a turn.
func (c *cli) hostedTask(flags ...string) {
	c.t.Helper()
	c.run(0, append([]string{"task", "add", "api", "Add it", "--repo", c.box.Path("repo")}, flags...)...)
	livetest.WaitFor(c.t, "the worker's turn", func() bool {
		heard, _ := simworker.Account(c.box.Path(".claude")).Heard("api")
		return len(heard) > 0
	})
}

func (c *cli) refuses(code int, cause string, args ...string) {
	c.t.Helper()
	if got := c.start(args...)(); got.code != code || !strings.Contains(got.stderr, cause) {
		c.t.Errorf("%q gave %+v", args, got)
	}
}

func TestAttachShowsAWorkerInsideTheUsersTmuxAndCtrlZLeavesIt(t *testing.T) {
	t.Parallel()
	c := hosting(t, "tmux")
	c.hostedTask()
	c.refuses(2, "needs a terminal", "attach", "api")
	c.refuses(2, "other", "attach", "other")

	term := livetest.StartTerminal(t, c.box, c.box.Home, append(c.env, "TMUX=/elsewhere,1,0", "SSH_AUTH_SOCK=/s3cret"), c.path, "attach", "api")
	term.WaitScreen("This worker is simulated")
	term.WaitScreen("Ctrl-Z leaves")
	in := query[bus.TaskTerminal](c, "attach", "api")
	if kept := c.launch(c.command(in.Tmux, "-S", in.Socket, "show-environment", "-t", "="+in.Session))().want(t, 0); strings.Contains(kept, "s3cret") {
		t.Errorf("the session has %s", kept)
	}
	// In another session of ccbus's own server, it switches to the worker's.
	c.launch(c.command(in.Tmux, "-S", in.Socket, "new-session", "-d", "-s", "own", "/bin/sh", "-c", "echo elsewhere; read key; ccbus attach api", ";", "switch-client", "-t", "own"))().want(t, 0)
	term.WaitScreen("elsewhere")
	term.Keys("Enter")
	term.WaitScreen("This worker is simulated")
	term.Keys("C-z")
	term.WaitExit()

	livetest.Put(t, c.box.Path("go"), "")
	if task := query[[]bus.Task](c, "task", "wait", "api")[0]; task.Attempts != 1 {
		t.Errorf("%+v", task)
	}
	c.refuses(5, "no worker now: it is done", "attach", "api")
}

func TestAHeadlessWorkerAndACommandOutliveTheDaemon(t *testing.T) {
	t.Parallel()
	c := hosting(t)
	c.hostedTask("--then", `echo ran >> ~/count; until [ -e ~/end ]; do sleep 0.02; done`)
	c.refuses(5, "is headless", "attach", "api")
	c.killDaemon()
	livetest.Put(t, c.box.Path("go"), "")
	c.run(0, "env")
	livetest.WaitFor(t, "the last command", func() bool { return livetest.Exists(c.box.Path("count")) })
	c.run(0, "stop")
	livetest.Put(t, c.box.Path("end"), "")
	if task := query[[]bus.Task](c, "task", "wait", "api")[0]; task.Attempts != 1 || livetest.Read(t, c.box.Path("count")) != "ran\n" {
		t.Errorf("%+v", task)
	}
	c.run(0, "stop")
	c.run(0, "env")
	if left, _ := filepath.Glob(c.box.Path("ccbus", "runs", "*")); len(left) != 1 {
		t.Errorf("left: %q", left)
	}
}

func TestADaemonThatARunStartsOutlivesThatRun(t *testing.T) {
	t.Parallel()
	c := hosting(t, "tmux")
	livetest.Put(t, c.box.Path("go"), "")
	// Nothing but the command starts a daemon until it has written the file.
	c.run(0, "task", "add", "api", "Add it", "--repo", c.box.Path("repo"), "--then", `ccbus stop && ccbus env && ccbus status --json > ~/new && echo > ~/started`)
	livetest.WaitFor(t, "the new daemon", func() bool { return livetest.Exists(c.box.Path("started")) })
	c.run(0, "task", "wait", "api")
	if started := decode[bus.Status](t, livetest.Read(t, c.box.Path("new"))); c.status().PID != started.PID {
		t.Error("the daemon was ended with the command")
	}
}

func TestALastCommandIsNotRepeatedAfterTheRunsFolderIsDeleted(t *testing.T) {
	t.Parallel()
	c := hosting(t)
	livetest.Put(t, c.box.Path("go"), "")
	c.run(0, "task", "add", "api", "Add it", "--repo", c.box.Path("repo"), "--then", `[ -e ~/count ] || ccbus stop; echo ran >> ~/count`)
	livetest.WaitFor(t, "the command's end", func() bool {
		claims, _ := filepath.Glob(c.box.Path("ccbus", "runs", "*.claim"))
		verdicts, _ := filepath.Glob(c.box.Path("ccbus", "runs", "*", "verdict"))
		return livetest.Exists(c.box.Path("count")) && len(claims) == len(verdicts)
	})
	livetest.Must(t, os.RemoveAll(c.box.Path("ccbus", "runs")))
	c.run(3, "task", "wait", "api")
	if count := livetest.Read(t, c.box.Path("count")); count != "ran\n" {
		t.Errorf("it %q", count)
	}
}

func TestRunsStartAfterTheDaemonsProgramIsReplaced(t *testing.T) {
	t.Parallel()
	c := hosting(t, "tmux", "cp", "mv")
	c.launch(c.command("/bin/sh", "-ec", `cp "$0" old; PATH=$HOME/bin ./old env; cp "$0" new; mv new old`, c.path))().want(t, 0)
	livetest.Put(t, c.box.Path("go"), "")
	c.hostedTask("--check", "true")
	c.run(0, "task", "wait", "api")
}
