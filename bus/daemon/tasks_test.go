package daemon_test

import (
	"encoding/json"
	"errors"
	"iter"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
)

// taskRig is a rig with a repository and simulated workers.
type taskRig struct {
	*rig
	daemontest.Workshop
}

func newTaskRig(t *testing.T) taskRig {
	r := newRig(t)
	r.ctx = bus.WithCaller(r.ctx, bus.Caller{Name: "test", Env: map[string]string{"PATH": os.Getenv("PATH")}})
	return taskRig{r, r.OpenWorkshop(r.box)}
}

func (r taskRig) add(spec bus.TaskSpec) bus.Task {
	r.t.Helper()
	spec.Repo = r.Repo
	added, err := r.Client.AddTasks(r.ctx, bus.AddTasksRequest{Tasks: []bus.TaskSpec{spec}})
	livetest.Must(r.t, err)
	return added.Tasks[0]
}

// failed adds a task that fails before it has a worker.
func (r taskRig) failed(name, prompt string) {
	r.t.Helper()
	r.add(bus.TaskSpec{Name: name, Prompt: prompt, Setup: "echo secret-output | tr a-z A-Z; exit 1"})
	r.final(name, bus.TaskFailed)
}

func (r taskRig) final(name string, state bus.TaskState) {
	r.t.Helper()
	tasks, err := r.Client.WaitTasks(r.ctx, bus.WaitTasksRequest{TaskSelection: bus.TaskSelection{Tasks: []string{name}}})
	if len(tasks) != 1 || tasks[0].State != state {
		r.t.Fatalf("the wait gave %+v, %v", tasks, err)
	}
}

// streamHolds waits until the last views of tasks in the stream are those that the daemon lists, each on its subject.
func (r taskRig) streamHolds(when string, count int) {
	r.t.Helper()
	key, err := nats.NkeyOptionFromSeed(r.Env.NkeyFile)
	livetest.Must(r.t, err)
	nc, err := nats.Connect(r.Env.NatsURL, key)
	livetest.Must(r.t, err)
	defer nc.Close()
	js, _ := jetstream.New(nc)
	livetest.WaitFor(r.t, "the tasks' views "+when, func() bool {
		tasks, _ := r.Client.Tasks(r.ctx, bus.TasksRequest{All: true})
		stream, err := js.Stream(r.ctx, "CCBUS_VIEWS")
		if err != nil {
			return false
		}
		info, err := stream.Info(r.ctx, jetstream.WithSubjectFilter("ccbus.task.>"))
		return err == nil && len(tasks) == count && len(info.State.Subjects) == count && !slices.ContainsFunc(tasks, func(task bus.Task) bool {
			want, _ := json.Marshal(task)
			last, err := stream.GetLastMsgForSubject(r.ctx, "ccbus.task."+string(task.Machine)+"."+string(task.TaskID))
			return err != nil || string(last.Data) != string(want)
		})
	})
}

func TestTheStreamKeepsATaskUntilItIsRemoved(t *testing.T) {
	r := newTaskRig(t)
	r.failed("api", "SECRET-PROMPT")
	r.streamHolds("at first", 1)
	_, err := r.Client.Rebuild(r.ctx, bus.RebuildRequest{})
	livetest.Must(t, err)
	r.streamHolds("after a rebuild", 1)
	r.Options.Config.Machine = "renamed"
	r.Restart()
	r.streamHolds("after a rename", 1)

	r.WantOnDisk(true, "at first", "SECRET-OUTPUT")
	for range 2 { // The first changes the view, and the second only drops it for its age.
		r.expireAt(time.Now())
		r.streamHolds("after a compaction", 1)
		_, err = r.Client.PauseTasks(r.ctx, bus.TaskSelection{All: true})
		livetest.Must(t, err)
	}
	r.WantOnDisk(false, "after the retention", "SECRET-OUTPUT")
	r.WantOnDisk(true, "for a retry", "SECRET-PROMPT")

	r.session("bystander") // Its view keeps the stream's file from being deleted whole.
	r.drained("bystander")
	r.failed("web", "SECRET-WEB")
	for _, name := range []string{"api", "web"} {
		_, err = r.Client.RemoveTask(r.ctx, name)
		livetest.Must(t, err)
	}
	r.streamHolds("after the removal", 0)
	r.Restart()
	r.streamHolds("after a restart", 0)
	r.WantOnDisk(false, "after the removal", "SECRET")
	if problems := r.status().Store.Problems; len(problems) > 0 {
		t.Errorf("the problems are %q", problems)
	}
}

// watched reads a watch until an update passes a test, and returns the tasks in it and the last cursor.
func (r taskRig) watched(updates iter.Seq2[bus.Update, error], until func(bus.Update) bool) (tasks []string, cursor bus.Cursor) {
	r.t.Helper()
	for update, err := range updates {
		livetest.Must(r.t, err)
		if update.Task != nil {
			tasks = append(tasks, update.Task.Name+" "+string(update.Task.State))
		}
		if until(update) {
			return slices.Compact(tasks), update.Cursor
		}
	}
	r.t.Fatalf("the watch ended after %q", tasks)
	return nil, ""
}

func TestOnlyAWatchThatAsksHasTasks(t *testing.T) {
	r := newTaskRig(t)
	watch := func(opts bus.WatchOptions) ([]string, bus.Cursor) {
		return r.watched(r.Client.Watch(r.ctx, opts), func(u bus.Update) bool { return u.Current })
	}
	r.failed("api", "Add it")
	r.streamHolds("at first", 1)
	present, cursor := watch(bus.WatchOptions{Tasks: true})
	r.failed("web", "Add it")
	r.Restart()
	changes, _ := watch(bus.WatchOptions{Tasks: true, Cursor: cursor})
	if !slices.Equal(present, []string{"api failed"}) || !slices.Equal(changes, []string{"web pending", "web working", "web failed"}) {
		t.Errorf("the watch began with %q, and went on with %q", present, changes)
	}
	for _, opts := range []bus.WatchOptions{{All: true, Receipts: true}, {Cursor: cursor}} {
		if tasks, _ := watch(opts); len(tasks) > 0 {
			t.Errorf("%+v gave %q", opts, tasks)
		}
	}
}

func TestATaskIsAddressedReportedAndForgotten(t *testing.T) {
	r := newTaskRig(t)
	goOn := r.box.Path("go-on")
	livetest.Must(t, r.Script("api",
		simworker.Turn{simworker.Write("api.go", ""), simworker.Await(goOn), simworker.Commit("Add it"), simworker.Reply("SECRET-REPLY")}))
	task := r.add(bus.TaskSpec{Name: "api", Prompt: "SECRET-PROMPT", Check: "echo secret-output | tr a-z A-Z", Merge: true})
	r.add(bus.TaskSpec{Name: "web", Prompt: "Add it", After: []string{"api"}})
	if _, err := r.Client.Get(r.ctx, "task:web"); !errors.Is(err, bus.ErrUnknownSession) || !strings.Contains(err.Error(), "no worker yet") {
		t.Errorf("a task that waits gave %v", err)
	}
	_, err := r.Client.CancelTask(r.ctx, "web")
	livetest.Must(t, err)
	worker, err := r.Client.Wait(r.ctx, bus.WaitRequest{Session: "task:api", Until: bus.UntilAlive})
	if err != nil || worker.TaskID != task.TaskID || worker.TaskName != "api" {
		t.Fatalf("the worker is %+v, %v", worker, err)
	}
	if tasks, _ := r.watched(r.Client.Watch(r.ctx, bus.WatchOptions{Session: "task:" + string(task.TaskID) + "@here", Tasks: true}), func(u bus.Update) bool { return u.Current }); !slices.Equal(tasks, []string{"api working"}) {
		t.Errorf("a watch of the worker began with %q", tasks)
	}
	livetest.WaitFor(t, "the worker's file", func() bool {
		_, err := os.Stat(string(task.Worktree) + "/api.go")
		return err == nil
	})
	r.reports("at work", "pending")
	r.send(bus.Message{To: "task:api", Body: "a hint"})
	if _, err := r.Client.Forget(r.ctx, bus.ForgetRequest{Session: "task:api"}); !errors.Is(err, bus.ErrConflict) {
		t.Errorf("forgetting a worker that is at work gave %v", err)
	}

	livetest.Must(t, os.WriteFile(goOn, nil, 0o600))
	r.final("api", bus.TaskDone)
	if heard, _ := r.Heard("api"); len(heard) != 2 || heard[1] != "a hint" {
		t.Errorf("the worker has heard %q", heard)
	}
	r.reports("with its worktree removed", "done")
	for query, want := range map[string]error{"task:api": bus.ErrBadRequest, "task:web": bus.ErrBadRequest, "task:none": bus.ErrUnknownTask} {
		if _, err := r.Client.Wait(r.ctx, bus.WaitRequest{Session: query, Until: bus.UntilAlive}); !errors.Is(err, want) {
			t.Errorf("%s gave %v", query, err)
		}
	}

	r.WantOnDisk(true, "at first", "SECRET-PROMPT", "SECRET-OUTPUT", "SECRET-REPLY")
	_, err = r.Client.Forget(r.ctx, bus.ForgetRequest{Session: string(worker.SessionID)})
	livetest.Must(t, err)
	r.staysErased(string(worker.SessionID), []string{"SECRET"})
	r.Restart()
	r.streamHolds("after the forgetting", 2)
	for _, name := range []string{"web", "api"} {
		_, err = r.Client.RemoveTask(r.ctx, name)
		livetest.Must(t, err)
	}
	r.reports("after its removal", "")
}

// reports wants no folder at risk, and one line for a task in a list, or no such line.
func (r taskRig) reports(when, list string) {
	r.t.Helper()
	report, err := r.Client.Report(r.ctx, bus.ReportRequest{})
	livetest.Must(r.t, err)
	var got string
	for name, items := range map[string][]bus.ReportItem{"needsPerson": report.NeedsPerson, "failed": report.Failed, "pending": report.Pending, "done": report.Done} {
		for _, item := range items {
			if item.Preview != "a hint" && (item.Kind != bus.ItemMessage || item.Preview != "" || list != "") {
				got += name
			}
		}
	}
	if got != list || len(report.AtRisk) > 0 {
		r.t.Errorf("%s, the report is %+v", when, report)
	}
}
