package mcpserver

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
)

func TestALeadHandsOutTasksAndIsWoken(t *testing.T) {
	r := newRig(t)
	r.daemon.Options.Config.Commands = map[string]string{"test": "own-check", "broken": "seq 9000; echo THE END; exit 1"}
	workshop := r.daemon.OpenWorkshop(r.box)
	livetest.Must(t, workshop.Script("api", simworker.Turn{simworker.Write("api.go", ""), simworker.Commit("Add it"), simworker.Reply("12 pass")}))
	session, err := claudesim.Start(r.box, claudesim.Options{Name: "lead", Cwd: workshop.Repo})
	livetest.Must(t, err)
	t.Cleanup(func() { livetest.Must(t, session.Close()) })
	// The check is only on the server's PATH, and the server was started in another folder than the session is in now.
	livetest.Must(t, os.WriteFile(r.box.Path("own-check"), []byte("#!/bin/sh\ntest -f api.go\n"), 0o700))
	lead := r.agent(bus.Caller{SessionID: bus.SessionID(session.ID()), Env: map[string]string{
		"PATH": r.box.Home + string(os.PathListSeparator) + os.Getenv("PATH"), "PWD": r.box.TempDir,
	}})

	if got := use[taskPage](lead, "list_tasks", nil).Choices; !slices.Equal(got.Commands, []string{"broken", "test"}) || len(got.Agents) != 1 || got.Agents[0].Name != "sim" {
		t.Errorf("the choices are %+v", got)
	}
	for _, key := range []string{"setup", "check", "then"} {
		failed := refused[struct{}](lead, bus.CodeBadRequest, "add_tasks", object{"tasks": []object{{"name": "api", "prompt": "Add it", key: "touch ran"}}})
		if !strings.Contains(failed.Error.Message, "broken, test") {
			t.Errorf("shell text for %s gave %v", key, failed.Error)
		}
	}
	added := use[bus.AddedTasks](lead, "add_tasks", object{"tasks": []object{
		{"name": "api", "prompt": "Add it", "check": "test", "merge": true, "rounds": 0, "patience": "0s"},
		{"name": "web", "prompt": "Add it", "setup": "broken", "after": []string{"api"}},
	}})
	paused := use[taskList](lead, "pause_tasks", object{"tasks": []string{"web"}})
	use[taskList](lead, "wait_for_tasks", object{"tasks": []string{"api"}})
	use[taskList](lead, "pause_tasks", object{"all": true, "resume": true})
	ended := refused[taskList](lead, bus.CodeTaskFailed, "wait_for_tasks", object{"all": true}).Result.Tasks
	if added.Tasks[0].Repo != workshop.Repo || !paused.Tasks[0].IsPaused || ended[0].State != bus.TaskDone || ended[1].Reason != bus.TaskSetupFailed || ended[0].History != nil {
		t.Errorf("the tasks were %+v and %+v, and ended as %+v", added, paused, ended)
	}
	livetest.WaitFor(t, "both notices", func() bool {
		heard := fmt.Sprint(session.Prompts())
		return strings.Contains(heard, "12 pass") && strings.Contains(heard, "web has failed")
	})

	log := use[bus.TaskLog](lead, "get_task", object{"task": "web"})
	if !slices.ContainsFunc(log.Entries, func(e bus.TaskEntry) bool {
		return strings.HasPrefix(string(e.Output), outputCutMark) && strings.Contains(string(e.Output), "9000\nTHE END")
	}) {
		t.Errorf("the log lacks the end of the output: %+v", log.Entries)
	}
	if spec := use[bus.TaskLog](lead, "get_task", object{"task": "api"}).Spec; *spec.Rounds != 0 || *spec.Patience != 0 {
		t.Errorf("a zero became %+v", spec)
	}
	if retried, cancelled := use[bus.Task](lead, "retry_task", object{"task": "web"}), use[bus.Task](lead, "cancel_task", object{"task": "web"}); retried.State.Final() || cancelled.State != bus.TaskCancelled {
		t.Errorf("a retry gave %+v, and a cancel %+v", retried, cancelled)
	}

	// A caller that is no session is told that nothing will wake it.
	outside := r.agent(bus.Caller{Env: map[string]string{"PATH": os.Getenv("PATH")}})
	dry := use[bus.AddedTasks](outside, "add_tasks", object{"repo": workshop.Repo, "dry_run": true, "tasks": []object{{"name": "docs", "prompt": "Add it"}}})
	if !strings.Contains(strings.Join(dry.Warnings, "\n"), "nothing will wake you") {
		t.Errorf("the warnings are %q", dry.Warnings)
	}
}

func TestEveryArgumentHasOnePlainType(t *testing.T) {
	tools, err := withoutDaemon(t).ListTools(t.Context(), &mcp.ListToolsParams{})
	livetest.Must(t, err)
	for _, tool := range tools.Tools {
		if schema, _ := json.Marshal(tool.InputSchema); strings.Contains(string(schema), `"type":[`) {
			t.Errorf("%s takes %s", tool.Name, schema)
		}
	}
}
