//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
)

func TestHarmToATaskLosesNoWork(t *testing.T) { tellAll(t, harmStories) }

// harmed adds a task that commits the file a, and does something while its worker is in that turn.
func (p *project) harmed(spec bus.TaskSpec, harm func(bus.Task), later ...simworker.Turn) job {
	j := p.add(spec, append([]simworker.Turn{work("a", p.halt()...)}, later...)...)
	p.awaitFlag("halted")
	harm(j.view())
	p.letGo()
	return j
}

var harmStories = []story{
	{name: "the worktree is deleted", tell: func(p *project) {
		j := p.harmed(bus.TaskSpec{Merge: true}, func(v bus.Task) { livetest.Must(p.t, os.RemoveAll(string(v.Worktree))) }, work("b"))
		j.fails(bus.TaskSetupFailed, j.name)
		j.retry()
		j.lands("a", "b")
		j.wasTold("The worktree had been deleted")
	}},

	{name: "the repository is gone for a while", long: true, tell: func(p *project) {
		j := p.harmed(bus.TaskSpec{Merge: true}, func(bus.Task) { livetest.Must(p.t, os.Rename(p.repo, p.flag("away"))) })
		j.fails(bus.TaskSetupFailed, p.repo)
		j.retry()
		j.fails(bus.TaskSetupFailed, p.repo)
		livetest.Must(p.t, os.Rename(p.flag("away"), p.repo))
		j.retry()
		j.lands("a")
	}},

	{name: "the repository is deleted and cloned again", long: true, tell: func(p *project) {
		p.git("clone", "--quiet", "--bare", ".", p.flag("origin"))
		j := p.harmed(bus.TaskSpec{Merge: true}, func(bus.Task) { livetest.Must(p.t, os.RemoveAll(p.repo)) }, work("b"))
		view := j.fails(bus.TaskSetupFailed, p.repo)
		p.gitIn(p.box.Home, "clone", "--quiet", p.flag("origin"), p.repo)
		j.retry()
		j.fails(bus.TaskSetupFailed, "move that folder away")
		livetest.Must(p.t, os.Rename(string(view.Worktree), p.flag("kept")))
		j.retry()
		if j.lands("b"); !livetest.Exists(filepath.Join(p.flag("kept"), "a")) {
			p.t.Error("the only copy of the worker's file is gone")
		}
	}},

	{name: "the base is rewritten", tell: func(p *project) {
		p.commit("secret", "a key")
		j := p.harmed(bus.TaskSpec{Merge: true}, func(bus.Task) {
			p.git("reset", "--hard", "HEAD~")
			p.commit("mine", "")
		})
		if j.lands("a", "mine"); p.git("log", "main", "--", "secret") != "" {
			p.t.Error("the merge has brought back what was taken out")
		}
	}},

	{name: "the worker rebases its branch", long: true, tell: func(p *project) {
		j := p.add(bus.TaskSpec{Merge: true}, work("a", append(p.halt(), simworker.Git("rebase", "main"))...))
		p.awaitFlag("halted")
		p.commit("mine", "")
		p.letGo()
		if view := j.lands("a", "mine"); view.Rounds != 0 || p.git("rev-parse", string(view.Head)+"~") != p.git("rev-parse", "main~") {
			p.t.Errorf("it took %d rounds, or did not rebase", view.Rounds)
		}
	}},

	{name: "the worker switches its branch", long: true, tell: func(p *project) {
		j := p.add(bus.TaskSpec{Merge: true, Rounds: new(0)}, append(simworker.Turn{simworker.Git("switch", "--create", "own")}, work("a")...))
		view := j.fails(bus.TaskDirty, "own")
		p.gitIn(string(view.Worktree), "switch", "--force-create", view.Branch)
		j.retry()
		j.lands("a")
	}},

	{name: "the checkout has a stale index.lock", long: true, tell: func(p *project) {
		lock := filepath.Join(p.repo, ".git", "index.lock")
		livetest.Put(p.t, lock, "")
		j := p.add(bus.TaskSpec{Merge: true}, work("a"))
		j.until("it names the lock", func(v bus.Task) bool { return v.NeedsPerson && strings.Contains(string(v.Detail), "index.lock") })
		livetest.Must(p.t, os.Remove(lock))
		j.lands("a")
	}},

	{name: "the worktree has a stale index.lock", long: true, tell: func(p *project) {
		j := p.add(bus.TaskSpec{Merge: true, Rounds: new(1)}, append(p.halt(), work("a")...), work("a"), work("a"))
		p.awaitFlag("halted")
		lock := filepath.Join(p.gitIn(string(j.view().Worktree), "rev-parse", "--absolute-git-dir"), "index.lock")
		livetest.Put(p.t, lock, "")
		p.letGo()
		j.fails(bus.TaskDirty, "index.lock")
		j.retry()
		j.lands("a")
	}},

	{name: "a push is rejected", long: true, tell: func(p *project) {
		origin, hook := p.flag("origin"), filepath.Join(p.flag("origin"), "hooks", "pre-receive")
		p.git("clone", "--quiet", "--bare", ".", origin)
		p.git("remote", "add", "origin", origin)
		livetest.Put(p.t, hook, "#!/bin/sh\necho main is frozen; exit 1\n")
		livetest.Must(p.t, os.Chmod(hook, 0o700))
		j := p.add(bus.TaskSpec{Push: "origin"}, work("a"))
		j.fails(bus.TaskConflict, "main is frozen")
		livetest.Must(p.t, os.Remove(hook))
		j.retry()
		if view := j.ends(bus.TaskDone); string(view.LandedAs) != p.gitIn(origin, "rev-parse", "main") || view.Attempts != 1 {
			p.t.Errorf("it landed as %s after %d starts", view.LandedAs, view.Attempts)
		}
		p.has("origin/main", "a")
		p.has("main")
	}},

	{name: "a check hangs", long: true, tell: func(p *project) {
		check := "test ! -e a || test -e " + p.flag("go") + " || sleep 600"
		j := p.add(bus.TaskSpec{Merge: true, Rounds: new(0), Check: check, CheckTimeout: bus.Duration(3 * time.Second)}, work("a"))
		j.fails(bus.TaskCheckFailed, "3s")
		p.letGo()
		j.retry()
		j.lands("a")
	}},

	{name: "a check prints gigabytes", long: true, tell: func(p *project) {
		check := "test ! -e a || test -e " + p.flag("go") + " || { yes | head -c 2000000000; echo the end; exit 1; }"
		j := p.add(bus.TaskSpec{Merge: true, Rounds: new(0), Check: check}, work("a"))
		j.fails(bus.TaskCheckFailed, "the end")
		log, err := p.client.TaskLog(p.ctx, j.name)
		livetest.Must(p.t, err)
		for _, entry := range log.Entries {
			if len(entry.Output) > 16<<10 {
				p.t.Errorf("%d bytes are kept", len(entry.Output))
			}
		}
		p.letGo()
		j.retry()
		j.lands("a")
	}},

	{name: "a worker loops past its tokens", tell: func(p *project) {
		j := p.add(bus.TaskSpec{Merge: true, MaxTokens: 1000}, simworker.Turn{simworker.Write("a", ""), simworker.Loop()}, work("b"))
		j.fails(bus.TaskOverBudget, "--max-tokens")
		j.retry()
		j.lands("a", "b")
	}},

	{name: "a worker loops past its time", long: true, tell: func(p *project) {
		j := p.add(bus.TaskSpec{Merge: true, MaxTime: bus.Duration(5 * time.Second)}, simworker.Turn{simworker.Write("a", ""), simworker.Loop()}, work("b"))
		j.fails(bus.TaskOverBudget, "--max-time")
		j.retry()
		j.lands("a", "b")
	}},

	{name: "the client is missing", tell: func(p *project) {
		j := p.add(bus.TaskSpec{Merge: true, Agents: []bus.AgentName{"late"}}, work("a"))
		if view := j.fails(bus.TaskWorkerFailed, "install it"); view.Attempts != 1 {
			p.t.Errorf("it was tried %d times", view.Attempts)
		}
		_, err := simworker.Install(p.path, p.bin)
		livetest.Must(p.t, err)
		j.retry()
		j.lands("a")
	}},
}
