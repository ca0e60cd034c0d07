//go:build unix

package daemon_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

func TestTheDefaultProfilesAreTheCallersClientsAndThoseThatTasksNeed(t *testing.T) {
	r := newRig(t, func(c *config.Config) {
		for name, section := range c.Clients {
			section.Command = "only-in-this-test-" + name
		}
	})
	prepare := exec.Command("sh", "-ec", `git init -q -b main repo; git -C repo -c user.name=U -c user.email=u@example.com commit -q --allow-empty -m first`)
	prepare.Dir, prepare.Env = r.box.Home, r.box.Env()
	livetest.Must(t, prepare.Run())
	// Each client is installed now that the daemon runs, in a folder that is not on the daemon's PATH.
	with := func(client string) bus.Caller {
		program := r.box.Path(client, "only-in-this-test-"+client)
		livetest.Put(t, program, "#!/bin/sh\nexit 1\n")
		livetest.Must(t, os.Chmod(program, 0o700))
		return bus.Caller{Name: "test", Env: map[string]string{"PATH": r.box.Path(client) + ":" + os.Getenv("PATH")}}
	}
	want := func(caller bus.Caller, profiles string) {
		t.Helper()
		choices, err := r.Client.TaskChoices(bus.WithCaller(r.ctx, caller))
		if got := fmt.Sprint(choices.Agents); err != nil || got != profiles {
			t.Errorf("got %s, %v; want %s", got, err, profiles)
		}
	}
	bare := bus.Caller{Name: "test"}
	want(with("copilot"), "[{copilot copilot 2}]")
	want(bare, "[]")

	_, err := r.Client.AddTasks(bus.WithCaller(r.ctx, with("codex")), bus.AddTasksRequest{Tasks: []bus.TaskSpec{{Name: "api", Prompt: "x", Repo: r.box.Path("repo")}}})
	livetest.Must(t, err)
	r.Restart()
	want(bare, "[{codex codex 2}]")
	want(with("copilot"), "[{copilot copilot 2} {codex codex 2}]")

	r.Reconfigure(func(c *config.Config) {
		c.Agents = []config.Agent{{Name: "spare", Client: "claude", Dir: r.box.Path(".claude-work"), Max: 3}}
	})
	want(bare, "[{spare claude 3}]")
	accounts, err := r.Client.Accounts(r.ctx)
	if !slices.ContainsFunc(accounts, func(a bus.Account) bool { return a.Name == "claude-work" }) {
		t.Errorf("the profile's folder is not among %+v, %v", accounts, err)
	}
}
