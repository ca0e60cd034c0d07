package link_test

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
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
	if _, err := home.Get(r.ctx, "task:api@away"); err == nil || err.Error() != "a task has that address only on its owner, and on the machine that added it; name its worker's session by the id" {
		t.Errorf("its address gave %v", err)
	}
	listener := home.fakeMember("listener")
	livetest.WaitFor(t, "the hub to have the task", func() bool {
		stored := listener.stored(hubwire.TasksStream, ">")
		return len(stored) == 1 && bytes.Contains(stored[0].Data, []byte(`"state":"done"`))
	})
	if own, err := away.Tasks(r.ctx, bus.TasksRequest{}); err != nil || len(own) != 1 || own[0].IsRemote || own[0].Reply != "SECRET-REPLY" {
		t.Errorf("its owner lists %+v, %v", own, err)
	}
	if task, err := home.Task(r.ctx, "api"); err != nil || !task.IsRemote || task.State != bus.TaskDone || task.Reply != "" {
		t.Errorf("another machine shows %+v, %v", task, err)
	}
	for _, stream := range []string{hubwire.ViewsStream, hubwire.ReceiptsStream, hubwire.TasksStream} {
		for _, stored := range listener.stored(stream, ">") {
			if bytes.Contains(stored.Data, []byte("SECRET")) {
				t.Errorf("the hub holds %s", stored.Data)
			}
		}
	}
}

// listed returns a machine's list of tasks in words.
func (m *machine) listed(request bus.TasksRequest) string {
	m.t.Helper()
	list, err := m.TaskList(m.ctx, request)
	m.must(err)
	var words []string
	for _, task := range list.Tasks {
		words = append(words, fmt.Sprintf("%s@%s %s", task.Name, task.Machine, task.State))
	}
	return strings.Join(append(words, list.Warnings...), ", ")
}

func (m *machine) lists(want string) {
	m.t.Helper()
	livetest.WaitFor(m.t, want, func() bool { return strings.HasPrefix(m.listed(bus.TasksRequest{})+".", want) })
}

func TestEveryMachinesTasksAreListedAwaitedAndReported(t *testing.T) {
	r := newRig(t)
	home := r.member("home")
	api, db := taskOn("desk", "api", bus.TaskWorking, 1), taskOn("desk", "db", bus.TaskWorking, 1)
	db.NeedsPerson = true
	desk, tower := r.bareLink("desk", api, db), r.bareLink("tower", taskOn("tower", "web", bus.TaskFailed, 1))
	home.lists("api@desk working, db@desk working, web@tower failed.")
	if got := home.listed(bus.TasksRequest{Machine: "tower"}) + home.listed(bus.TasksRequest{Machine: "home"}); got != "web@tower failed" {
		t.Errorf("one machine has %s", got)
	}
	_, err := home.Tasks(r.ctx, bus.TasksRequest{Machine: "nowhere"})
	r.wantError(err, bus.ErrBadRequest)
	if all, err := home.WaitTasks(r.ctx, bus.WaitTasksRequest{TaskSelection: bus.TaskSelection{All: true}}); err != nil || len(all) > 0 {
		t.Errorf("all are %+v, %v", all, err)
	}
	if log, err := home.TaskLog(r.ctx, "db@desk"); err != nil || log.Task.TaskID != "db" {
		t.Errorf("the log is %+v, %v", log, err)
	}
	report, err := home.Report(r.ctx, bus.ReportRequest{})
	if err != nil || len(report.NeedsPerson) != 1 || report.NeedsPerson[0].Next != "ccbus task show db@desk" || len(report.Failed) != 1 || len(report.OutOfReach) > 0 {
		t.Errorf("the report is %+v, %v", report, err)
	}

	states, ended := make(chan bus.TaskState, 16), make(chan error, 1)
	go func() {
		ctx := bus.WithProgress(r.ctx, func(p bus.Progress) {
			if p.Task != nil {
				states <- p.Task.State
			}
		})
		_, err := home.WaitTasks(ctx, bus.WaitTasksRequest{TaskSelection: bus.TaskSelection{Tasks: []string{"api"}}})
		ended <- err
		close(states)
	}()
	if state := <-states; state != bus.TaskWorking {
		t.Fatalf("the wait begins with %s", state)
	}
	desk.stop()
	if state := <-states; state != bus.TaskUnknown {
		t.Fatalf("the wait goes on with %s", state)
	}
	home.lists("api@desk unknown, db@desk unknown, web@tower failed.")
	report, err = home.Report(r.ctx, bus.ReportRequest{})
	if err != nil || len(report.NeedsPerson) > 0 || len(report.Pending) != 2 || len(report.OutOfReach) != 1 || report.OutOfReach[0].Machine != "desk" {
		t.Errorf("the report is %+v, %v", report, err)
	}

	moved := taskOn("desk", "api", bus.TaskCancelled, 2)
	moved.MovedTo = "tower"
	tower.PublishTasks([]bus.Task{taskOn("tower", "api", bus.TaskDone, 1)}, nil)
	r.runLink(desk.Membership, moved)
	r.must(<-ended)
	if got := home.listed(bus.TasksRequest{All: true}); got != "api@tower done, web@tower failed" {
		t.Errorf("after the move there are %s", got)
	}

	r.stopHub()
	home.lists("this is partial")
	report, err = home.Report(r.ctx, bus.ReportRequest{})
	if err != nil || len(report.OutOfReach) != 2 || len(report.Warnings) != 1 {
		t.Errorf("the report is %+v, %v", report, err)
	}
}

func TestOtherMachinesTasksAreHeardWhileTheyAreWatched(t *testing.T) {
	r := newRig(t)
	home := r.member("home")
	desk := r.bareLink("desk", taskOn("desk", "api", bus.TaskWorking, 1))
	home.lists("api@desk working.")
	nc, stream := home.local()
	if _, err := stream.GetLastMsgForSubject(r.ctx, wire.TaskSubject("desk", "api")); !errors.Is(err, jetstream.ErrMsgNotFound) {
		t.Errorf("a member with no subscriber has the task: %v", err)
	}
	plain, err := nc.SubscribeSync(wire.TaskPrefix + ">")
	r.must(err)
	if msg, err := plain.NextMsgWithContext(r.ctx); err != nil || !bytes.Contains(msg.Data, []byte(`"state":"working"`)) {
		t.Fatalf("a subscriber gets %+v, %v", msg, err)
	}
	r.must(plain.Unsubscribe())

	next, stop := iter.Pull2(home.Watch(r.ctx, bus.WatchOptions{Tasks: true}))
	defer stop()
	want := func(name string, state bus.TaskState) {
		t.Helper()
		update, err, open := next()
		// An owner that comes back can be out of reach for another reason first, until it has answered a greeting.
		passed := func(t *bus.Task) bool { return t == nil || t.State == bus.TaskUnknown && state != bus.TaskUnknown }
		for ; open && err == nil && passed(update.Task); update, err, open = next() {
			continue
		}
		if task := update.Task; task == nil || task.Name != name || task.State != state || !task.IsRemote {
			t.Fatalf("want %s %s, got %+v, %v", name, state, task, err)
		}
	}
	want("api", bus.TaskWorking)
	desk.PublishTasks([]bus.Task{taskOn("desk", "api", bus.TaskChecking, 2)}, nil)
	want("api", bus.TaskChecking)
	desk.stop()
	want("api", bus.TaskUnknown)
	desk = r.runLink(desk.Membership, taskOn("desk", "api", bus.TaskChecking, 2))
	want("api", bus.TaskChecking)
	desk.PublishTasks([]bus.Task{taskOn("desk", "api", bus.TaskDone, 3)}, []bus.TaskID{"api"})
	want("api", bus.TaskDone)
	desk.PublishTasks([]bus.Task{taskOn("desk", "web", bus.TaskWorking, 1)}, nil)
	want("web", bus.TaskWorking)
	r.stopHub()
	want("web", bus.TaskUnknown)
	r.serveHub()
	want("web", bus.TaskWorking)
	_, err = r.dir.Revoke(r.ctx, "desk")
	r.must(err)
	want("web", bus.TaskUnknown)
}

func TestASentTaskReadsUnknownWhileItsOwnerIsAway(t *testing.T) {
	r := newRig(t)
	laptop, owners := r.builders("desk")
	desk := owners[0]
	r.must(desk.Script("api", simworker.Turn{simworker.Await(desk.box.Path("never"))}))
	laptop.add("api", "desk")
	laptop.awaitTask("api", func(t bus.Task) bool { return t.State == bus.TaskWorking })
	livetest.WaitFor(t, "the owner's workload", func() bool {
		seen := laptop.sees("desk", bus.MachineOnline)
		return seen.Tasks == 1 && len(seen.Workers) == 1 && seen.Workers[0].Busy == 1
	})
	if own := desk.sees("desk", bus.MachineOnline); own.Tasks != 1 || len(own.Workers) != 1 {
		t.Errorf("the owner shows itself as %+v", own)
	}

	next, stop := iter.Pull2(laptop.Watch(r.ctx, bus.WatchOptions{Tasks: true}))
	defer stop()
	watchUntil := func(state bus.TaskState) {
		t.Helper()
		for update := (bus.Update{}); update.Task == nil || update.Task.State != state; {
			var err error
			var open bool
			if update, err, open = next(); err != nil || !open {
				t.Fatalf("the watch ended before %s: %v", state, err)
			}
		}
	}
	watchUntil(bus.TaskWorking)
	desk.daemon.Stop()
	watchUntil(bus.TaskUnknown)
	laptop.add("web", "desk", "api")
	laptop.lists("api@desk unknown, web@desk pending.")
	if report, err := laptop.Report(r.ctx, bus.ReportRequest{}); err != nil || len(report.Pending) != 2 || len(report.OutOfReach) != 1 {
		t.Errorf("the report is %+v, %v", report, err)
	}
	desk.daemon.Restart()
	watchUntil(bus.TaskWorking)
	_, err := laptop.CancelTask(r.ctx, "api")
	r.must(err)
	watchUntil(bus.TaskCancelled)
}
