//go:build live && unix

package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// The worker is headless, so the client itself would ask nothing, and would run the repository's hook.
func TestLiveAPersonMustTrustAClone(t *testing.T) {
	desk := newClaudeRig(t)
	desk.withoutTmux()
	desk.Model.Script(claudetest.Bash(commitAFile), claudetest.Text("done"))
	livetest.Put(t, filepath.Join(desk.box.BusHome, "config.yaml"), fmt.Sprintf("agents: [{name: main, client: claude, command: %q}]\n", desk.Program))
	h, laptop := newHub(t, ownNode), newCLI(t, livetest.Sandbox(t))
	h.join(desk.cli, "desk")
	h.join(laptop, "laptop")
	desk.run(0, "accept", "--tasks", "laptop")
	cancel := exec.CommandContext(context.Background(), desk.path, "task", "cancel", "api")
	cancel.Env = desk.env
	t.Cleanup(func() { _ = cancel.Run() }) // A task that is done cannot be cancelled.

	for _, c := range []*cli{desk.cli, laptop} {
		livetest.Put(t, c.box.Path(".gitconfig"), "[user]\nname = Tester\nemail = tester@localhost\n")
	}
	ran := desk.box.Path("hook-ran")
	livetest.Put(t, laptop.box.Path("shop", ".claude", "settings.json"), fmt.Sprintf(`{"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": ": > %s"}]}]}}`, ran))
	plan := laptop.box.Path("shop", "plan.yaml")
	livetest.Put(t, plan, "tasks: [{name: api, prompt: add-the-file, push: origin}]")
	inShop := func(script string) {
		laptop.launch(laptop.command("/bin/sh", "-ec", "cd ~/shop; "+script))().want(t, 0)
	}
	inShop("git init -qb main; git add .; git commit -qm First; git clone -q --bare . ../shop.git; git remote add origin ~/shop.git")
	livetest.Poll(t, pollInterval, "the grant to reach the laptop", func() bool {
		return strings.Contains(laptop.start("run", plan, "--on", "desk", "--dry-run")().stdout, "origin/main  desk")
	})
	laptop.run(4, "run", plan, "--on", "desk", "--return-on-waiting")
	task := query[bus.Task](laptop, "task", "show", "api")
	if want := "a person on desk must trust the clone: run `" + desk.Program + "` in " + task.Repo; !task.NeedsPerson || !strings.Contains(string(task.Detail), want) || livetest.Exists(ran) {
		t.Fatalf("the task is %+v", task)
	}

	person := livetest.StartTerminal(t, desk.Box, task.Repo, desk.Env(claudetest.Options{}), desk.Program)
	person.WaitScreen("trust this folder")
	livetest.Poll(t, pollInterval, "the dialog to take a yes", func() bool {
		if screen := person.Screen(); strings.Contains(screen, "❯ No") {
			person.Keys("Down")
		} else if strings.Contains(screen, "Yes, I trust") {
			person.Keys("Enter")
		}
		return !query[bus.Task](desk.cli, "task", "show", "api").NeedsPerson
	})
	task = query[[]bus.Task](laptop, "task", "wait", "api")[0]
	inShop(fmt.Sprintf("git pull -q origin main; test -e file; test $(git rev-parse HEAD) = %s", task.LandedAs))
	if !livetest.Exists(ran) {
		t.Error("the repository's hook has not run for the worker")
	}
}
