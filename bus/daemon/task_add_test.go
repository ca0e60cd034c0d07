//go:build unix

package daemon_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

func TestTasksAreAddedToTheRepositoryThatTheCallerMeans(t *testing.T) {
	r := newRig(t, func(c *config.Config) {
		c.Agents = []config.Agent{{Name: "main", Client: "claude", Command: "no-such-client"}}
	})
	prepare := exec.Command("sh", "-ec", `git init -q -b main repo; cd repo; git config user.useConfigOnly true; git config user.name ''
		git -c user.name=U -c user.email=u@example.com commit -q --allow-empty -m first; mkdir sub; ln -s repo/sub ../link`)
	prepare.Dir, prepare.Env = r.box.Home, r.box.Env()
	livetest.Must(t, prepare.Run())
	from := func(dir string, tasks ...bus.TaskSpec) (bus.AddedTasks, error) {
		caller := bus.Caller{Name: "test", Env: map[string]string{"PWD": dir, "PATH": os.Getenv("PATH")}}
		return r.Client.AddTasks(bus.WithCaller(r.ctx, caller), bus.AddTasksRequest{Tasks: tasks})
	}
	api, web := bus.TaskSpec{Name: "api", Prompt: "x"}, bus.TaskSpec{Name: "web", Prompt: "x", Repo: "..", After: []string{"api"}}
	for dir, cause := range map[string]string{"": "full path", r.box.Path("nowhere"): "does not exist"} {
		if _, err := from(dir, api); !errors.Is(err, bus.ErrBadRequest) || !strings.Contains(err.Error(), cause) {
			t.Errorf("from %q: %v", dir, err)
		}
	}

	added, err := from(r.box.Path("link"), api, web)
	livetest.Must(t, err)
	repo, err := filepath.EvalSymlinks(r.box.Path("repo"))
	livetest.Must(t, err)
	for _, task := range added.Tasks {
		if task.Repo != repo || task.Base != "main" || filepath.Dir(string(task.Worktree)) != r.Options.Paths.Worktrees() {
			t.Errorf("added %+v", task)
		}
	}
	if warnings := strings.Join(added.Warnings, "\n"); strings.Count(warnings, "user.email") != 1 || !strings.Contains(warnings, "no-such-client") {
		t.Errorf("warnings: %s", warnings)
	}
}
