package link_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
)

func TestATaskCrossesTheHubWithoutItsText(t *testing.T) {
	r := newRig(t)
	home, away := r.member("home"), r.alone()
	workshop := away.daemon.OpenWorkshop(away.box)
	away.join("away", "home")
	r.must(workshop.Script("api", simworker.Turn{simworker.Reply("SECRET-REPLY")}))
	ctx := bus.WithCaller(r.ctx, bus.Caller{Env: map[string]string{"PATH": os.Getenv("PATH")}})
	added, err := away.AddTasks(ctx, bus.AddTasksRequest{Tasks: []bus.TaskSpec{{Name: "api", Prompt: "SECRET-PROMPT", Repo: workshop.Repo, AllowEmpty: true}}})
	r.must(err)
	done, err := away.WaitTasks(ctx, bus.WaitTasksRequest{TaskSelection: bus.TaskSelection{All: true}})
	r.must(err)

	if worker := home.wait(string(done[0].SessionID)+"@away", bus.UntilGone); worker.TaskID != added.Tasks[0].TaskID || worker.TaskName != "" {
		t.Errorf("another machine sees %+v", worker)
	}
	if _, err := home.Get(r.ctx, "task:api@away"); err == nil || err.Error() != "a task is known only on its own machine; name its worker's session by the id" {
		t.Errorf("its address gave %v", err)
	}
	if tasks, err := home.Tasks(r.ctx, bus.TasksRequest{All: true}); err != nil || len(tasks) > 0 {
		t.Errorf("another machine lists %+v, %v", tasks, err)
	}
	listener := home.fakeMember("listener")
	livetest.WaitFor(t, "the hub to have the task", func() bool {
		stored := listener.stored(hubwire.TasksStream, ">")
		return len(stored) == 1 && bytes.Contains(stored[0].Data, []byte(`"state":"done"`))
	})
	for _, stream := range []string{hubwire.ViewsStream, hubwire.ReceiptsStream, hubwire.TasksStream} {
		for _, stored := range listener.stored(stream, ">") {
			if bytes.Contains(stored.Data, []byte("SECRET")) {
				t.Errorf("the hub holds %s", stored.Data)
			}
		}
	}
}
