package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
)

// planRig is a repository with one commit, and a profile of simulated workers.
type planRig struct {
	*cli
	repo    string
	account simworker.Account
}

func newPlanRig(t *testing.T) planRig {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("The commands are written for sh.")
	}
	box := livetest.Sandbox(t)
	r := planRig{newCLI(t, box), box.Path("shop"), simworker.Account(box.Path(".claude"))}
	worker, err := simworker.Install(r.path, box.TempDir)
	livetest.Must(t, err)
	livetest.Must(t, os.MkdirAll(string(r.account), 0o700))
	livetest.Put(t, filepath.Join(box.BusHome, "config.yaml"), fmt.Sprintf("agents: [{name: sim, client: claude, command: %q}]\n", worker))
	livetest.Must(t, os.MkdirAll(r.repo, 0o700))
	r.sh("git init -qb main; git config user.name test; git config user.email test@example.com; git commit -qm first --allow-empty")
	return r
}

func (r planRig) sh(script string) string {
	r.t.Helper()
	cmd := r.command("sh", "-ec", script)
	cmd.Dir = r.repo
	return r.launch(cmd)().want(r.t, 0)
}

func TestDocsGoFromOneTaskToAPlan(t *testing.T) {
	t.Parallel()
	r := newPlanRig(t)
	livetest.Must(t, os.WriteFile(filepath.Join(r.box.TempDir, "make"), []byte("#!/bin/sh\necho $1 *.txt >>~/made\n"), 0o700))
	for _, name := range []string{"api", "store", "signup"} {
		livetest.Must(t, r.account.Script(name, simworker.Turn{simworker.Write(name+".txt", name), simworker.Commit("Add " + name)}))
	}
	livetest.Must(t, r.account.Script("review", simworker.Turn{simworker.Reply("It lacks a rate limit.")}))
	livetest.Put(t, filepath.Join(r.repo, "plan.yaml"), docsSnippet(t, "tasks.md", "A plan", "yaml"))

	got := r.sh("PATH=" + r.box.TempDir + ":$PATH\n" + docsSnippet(t, "tasks.md", "One task", "sh") + docsSnippet(t, "tasks.md", "A plan", "sh"))
	if !strings.Contains(got, "landed on main as ") || !strings.Contains(got, "It lacks a rate limit.") {
		t.Errorf("the examples printed:\n%s", got)
	}
	if files, made := r.sh("git ls-files"), livetest.Read(t, r.box.Path("made")); files != "api.txt\nsignup.txt\nstore.txt\n" || !strings.HasSuffix(made, "test api.txt signup.txt store.txt\n") {
		t.Errorf("main has %q, and the checks saw %q", files, made)
	}
}

// JSON takes six bytes for each < of the prompts.
func TestAPlanAtItsLimitsGetsThrough(t *testing.T) {
	onlyInLongRuns(t)
	t.Parallel()
	r := newPlanRig(t)
	var plan strings.Builder
	plan.WriteString("defaults: {after: t000, setup: exit 1}\ntasks:\n- {name: t000, prompt: p, after: []}\n")
	for i := 1; i < bus.MaxUnfinishedTasks; i++ {
		fmt.Fprintf(&plan, "- {name: t%03d, prompt: a%s}\n", i, strings.Repeat("<", 1023))
	}
	path := filepath.Join(r.repo, "plan.yaml")
	livetest.Put(t, path, plan.String()+strings.Repeat("#", 1<<20-plan.Len()))
	tasks := decode[[]bus.Task](t, r.run(3, "run", path, "--json"))
	if len(tasks) != bus.MaxUnfinishedTasks || tasks[0].Reason != bus.TaskSetupFailed || !tasks[999].IsBlocked {
		t.Errorf("got %d tasks, the first %+v", len(tasks), tasks[0])
	}
}
