//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
)

func TestTasks(t *testing.T) { tellAll(t, taskStories) }

var taskStories = []story{
	{name: "one that can never pass fails, with its work kept and the base untouched", tell: func(p *project) {
		base := p.git("rev-parse", "main")
		j := p.add(bus.TaskSpec{Check: "if test -e a; then echo no a, please; exit 1; fi", Merge: true, Rounds: new(1)}, work("a"), work("b"))
		view := j.fails(bus.TaskCheckFailed, "no a, please")
		j.wasTold("    no a, please")
		p.has(view.Branch, "a", "b")
		if p.git("rev-parse", "main") != base || p.git("status", "--short") != "" || !livetest.Exists(filepath.Join(string(view.Worktree), "b")) {
			p.t.Error("the base, the checkout or the worktree has changed")
		}
		_, err := p.client.RemoveTask(p.ctx, j.name)
		livetest.Must(p.t, err)
		if _, err := p.client.Task(p.ctx, j.name); !errors.Is(err, bus.ErrUnknownTask) || !livetest.Exists(string(view.Worktree)) {
			p.t.Errorf("after rm the task gives %v, or its worktree is gone", err)
		}
		p.has(view.Branch, "a", "b")
	}},

	{name: "the user's edit in the way of a merge is untouched, and it lands once that is gone", tell: func(p *project) {
		readme := filepath.Join(p.repo, "README")
		livetest.Put(p.t, readme, "my edit")
		j := p.add(bus.TaskSpec{Merge: true}, work("README"))
		view := j.until("it needs a person", func(v bus.Task) bool { return v.NeedsPerson })
		if view.State != bus.TaskLanding || !strings.Contains(string(view.Detail), "README") || livetest.Read(p.t, readme) != "my edit" || p.git("stash", "list") != "" {
			p.t.Errorf("it is %s (%s), and the file has %q", view.State, view.Detail, livetest.Read(p.t, readme))
		}
		p.git("checkout", "README")
		if j.lands(); livetest.Read(p.t, readme) != "work" {
			p.t.Error("the checkout lacks the work")
		}
	}},

	{name: "a dependent starts with its dependencies' work, landed or not", tell: func(p *project) {
		landed, kept := p.add(bus.TaskSpec{Name: "a", Merge: true}, work("a")), p.add(bus.TaskSpec{Name: "b"}, work("b"))
		last := p.add(bus.TaskSpec{Name: "c", After: []string{landed.name, kept.name}, Setup: "test -e a && test -e b"}, work("c"))
		p.has(last.ends(bus.TaskDone).Branch, "a", "b", "c")
		if landed.lands("a"); !livetest.Exists(string(kept.ends(bus.TaskDone).Worktree)) {
			p.t.Error("the worktree of work that has not landed is gone")
		}
	}},

	{name: "then runs once with its variables, and what a command leaves is ended", tell: func(p *project) {
		then := `echo "$CCBUS_TASK $CCBUS_BRANCH $CCBUS_HEAD" >> ` + p.flag("ran") + "; sleep 600 &"
		j := p.add(bus.TaskSpec{Merge: true, Then: then}, work("a"))
		view := j.lands("a")
		if got, want := livetest.Read(p.t, p.flag("ran")), fmt.Sprintln(j.name, view.Branch, view.Head); got != want {
			p.t.Errorf("it wrote %q, want %q", got, want)
		}
		_, err := p.client.RemoveTask(p.ctx, j.name)
		if branches := p.git("branch", "--list", "ccbus/*"); err != nil || branches != "" {
			p.t.Errorf("rm gave %v, and left %q", err, branches)
		}
	}},

	{name: "cancel keeps what is not committed, and retry goes on from it", tell: func(p *project) {
		j := p.add(bus.TaskSpec{Merge: true}, append(simworker.Turn{simworker.Write("a", "half")}, p.halt()...), work("b"))
		p.awaitFlag("halted")
		view, err := p.client.CancelTask(p.ctx, j.name)
		if left := j.processes(); err != nil || view.State != bus.TaskCancelled || len(left) > 0 {
			p.t.Fatalf("cancel gave %s (%v), and left %q", view.State, err, left)
		}
		j.retry()
		j.lands("a", "b")
	}},

	{name: "pause lets the turn end and lands nothing", long: true, tell: func(p *project) {
		j := p.add(bus.TaskSpec{Merge: true}, work("a", p.halt()...))
		p.awaitFlag("halted")
		only := bus.TaskSelection{Tasks: []string{j.name}}
		_, err := p.client.PauseTasks(p.ctx, only)
		livetest.Must(p.t, err)
		p.letGo()
		j.until("it waits to land", func(v bus.Task) bool { return v.State == bus.TaskLanding })
		p.add(bus.TaskSpec{Name: "later", Merge: true}, work("b")).lands("b")
		_, err = p.client.ResumeTasks(p.ctx, only)
		livetest.Must(p.t, err)
		j.lands("a", "b")
	}},

	{name: "a worker that dies is resumed", long: true, tell: func(p *project) {
		j := p.add(bus.TaskSpec{Merge: true}, simworker.Turn{simworker.Write("a", "half"), simworker.Die()}, work("b"))
		if view := j.lands("a", "b"); view.Attempts != 2 {
			p.t.Errorf("it took %d starts", view.Attempts)
		}
	}},

	{name: "no commit and uncommitted changes go back to the worker", long: true, tell: func(p *project) {
		j := p.add(bus.TaskSpec{Merge: true}, simworker.Turn{}, simworker.Turn{simworker.Write("a", "")}, simworker.Turn{simworker.Commit("Add a")})
		j.lands("a")
		j.wasTold("no new commit")
		j.wasTold("?? a")
	}},

	{name: "a conflict goes back to the worker", long: true, tell: func(p *project) {
		j := p.add(bus.TaskSpec{Merge: true}, work("a", p.halt()...), append(simworker.Turn{simworker.Git("merge", "main")}, work("a")...))
		p.awaitFlag("halted")
		p.commit("a", "mine")
		p.letGo()
		j.lands("a")
		j.wasTold("conflicts with main")
	}},

	{name: "a question waits for its answer", long: true, tell: func(p *project) {
		j := p.add(bus.TaskSpec{Merge: true}, simworker.Turn{simworker.Ask("Which file?")}, work("a"))
		j.until("it asks", func(v bus.Task) bool { return v.NeedsPerson && strings.Contains(string(v.Detail), "Which file?") })
		_, err := p.client.Send(p.ctx, bus.Message{To: "task:" + j.name, Body: "The file a."})
		livetest.Must(p.t, err)
		j.lands("a")
	}},

	{name: "a permission prompt waits for a person", long: true, tell: func(p *project) {
		j := p.add(bus.TaskSpec{Merge: true}, work("a", simworker.Permission(p.flag("go"))))
		j.until("it needs a person", func(v bus.Task) bool { return v.NeedsPerson })
		p.letGo()
		j.lands("a")
	}},

	{name: "a worker that declines is asked again by a retry", long: true, tell: func(p *project) {
		j := p.add(bus.TaskSpec{Merge: true}, simworker.Turn{simworker.Decline("Not today")}, work("a"))
		j.fails(bus.TaskDeclined, "Not today")
		j.retry()
		j.lands("a")
	}},
}
