package link_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
)

// builder is a member with simulated workers, and a checkout of a remote that all share.
type builder struct {
	*machine
	daemontest.Workshop
}

func (b builder) git(args ...string) string {
	b.t.Helper()
	git := exec.CommandContext(b.ctx, "git", args...)
	git.Dir, git.Env = b.Repo, b.box.Env()
	output, err := git.CombinedOutput()
	if err != nil {
		b.t.Fatalf("git %v: %v: %s", args, err, output)
	}
	return string(output)
}

// builders returns the member laptop, and others that take its tasks.
func (r *rig) builders(owners ...bus.Machine) (laptop builder, others []builder) {
	r.t.Helper()
	remote := r.t.TempDir()
	for i, name := range append([]bus.Machine{"laptop"}, owners...) {
		m := r.alone()
		workshop, err := daemontest.NewWorkshop(m.box)
		r.must(err)
		b := builder{m, workshop}
		workshop.Equip(&m.daemon.Options)
		m.daemon.Options.Config.Repos = []string{b.Repo}
		m.daemon.Restart()
		m.join(name)
		if b.git("remote", "add", "origin", remote); i == 0 {
			b.git("init", "--bare", "-b", "main", remote)
			b.git("push", "origin", "main")
			laptop = b
			continue
		}
		_, err = b.AcceptTasksFrom(r.ctx, "laptop")
		r.must(err)
		others = append(others, b)
	}
	for _, name := range owners {
		livetest.WaitFor(r.t, "the grant", func() bool { return len(laptop.sees(name, bus.MachineOnline).TasksFrom) > 0 })
	}
	return laptop, others
}

func (b builder) withPath() context.Context {
	return bus.WithCaller(b.ctx, bus.Caller{Env: map[string]string{"PATH": os.Getenv("PATH")}})
}

func (b builder) add(name string, on bus.Machine, after ...string) {
	b.t.Helper()
	spec := bus.TaskSpec{Name: name, Prompt: "SECRET-PROMPT", Check: "echo SECRET-OUTPUT", Repo: b.Repo, Push: "origin", On: []bus.Machine{on}, After: after}
	_, err := b.AddTasks(b.withPath(), bus.AddTasksRequest{Tasks: []bus.TaskSpec{spec}})
	b.must(err)
}

// awaitTask waits until this machine shows a task that passes a test.
func (m *machine) awaitTask(name string, test func(bus.Task) bool) (task bus.Task) {
	m.t.Helper()
	livetest.WaitFor(m.t, "a change of the task "+name, func() bool {
		task, _ = m.Task(m.ctx, name)
		return test(task)
	})
	return task
}

func isDone(t bus.Task) bool { return t.State == bus.TaskDone }

func TestTasksRunOnTheirOwnersWhileTheSenderIsDown(t *testing.T) {
	r := newRig(t)
	laptop, owners := r.builders("desk", "rack")
	desk, rack := owners[0], owners[1]
	r.must(desk.Script("api", simworker.Turn{simworker.Write("api.txt", "api"), simworker.Commit("api"), simworker.Reply("SECRET-REPLY")}))
	r.must(rack.Script("web", simworker.Turn{simworker.Write("web.txt", "web"), simworker.Commit("web"), simworker.Reply("SECRET-REPLY")}))

	// The two machines are never up together: the hub keeps the task, and then its reports.
	desk.daemon.Stop()
	laptop.add("api", "desk")
	laptop.add("web", "rack", "api")
	listener := laptop.fakeMember("listener")
	laptop.awaitTask("web", func(t bus.Task) bool { return t.Repo != "" })
	laptop.daemon.Stop()
	desk.daemon.Restart()
	web := rack.awaitTask("web", isDone)
	if files := rack.git("ls-tree", "--name-only", string(web.Head)); files != "api.txt\nweb.txt\n" {
		t.Errorf("the branch of web has %q", files)
	}

	laptop.daemon.Restart()
	done, err := laptop.WaitTasks(r.ctx, bus.WaitTasksRequest{TaskSelection: bus.TaskSelection{All: true}})
	if r.must(err); len(done) != 2 || done[0].Machine != "desk" || done[0].AddedOn != "laptop" || done[0].Reply != "SECRET-REPLY" || done[1].LandedAs != web.LandedAs {
		t.Errorf("the sender has %+v", done)
	}
	laptop.sees("desk", bus.MachineOnline)
	log, err := laptop.TaskLog(r.ctx, "api")
	if r.must(err); !slices.ContainsFunc(log.Entries, func(e bus.TaskEntry) bool { return strings.Contains(string(e.Output), "SECRET-OUTPUT") }) {
		t.Errorf("the sender's log of it is %+v", log.Entries)
	}
	if log, err := rack.TaskLog(r.ctx, "api"); err != nil || log.Task.State != bus.TaskDone || bytes.Contains(link.Encode(log), []byte("SECRET")) {
		t.Errorf("a third machine reads %+v, %v", log, err)
	}
	_, err = rack.RemoveTask(r.ctx, "api")
	r.wantError(err, bus.ErrConflict)
	if _, err = rack.Send(r.ctx, bus.Message{To: "task:api", Body: "hello"}); err == nil || !strings.Contains(err.Error(), "only on its owner") {
		t.Errorf("a third machine's message to the task: %v", err)
	}
	report, err := rack.Report(r.ctx, bus.ReportRequest{})
	if r.must(err); !slices.ContainsFunc(report.Done, func(item bus.ReportItem) bool { return item.Detail == "it has landed on the remote's main" }) {
		t.Errorf("a third machine reports %+v", report.Done)
	}
	for _, stream := range []string{hubwire.ViewsStream, hubwire.ReceiptsStream, hubwire.TasksStream} {
		for _, stored := range listener.stored(stream, ">") {
			if bytes.Contains(stored.Data, []byte("SECRET")) {
				t.Errorf("the hub holds %s", stored.Data)
			}
		}
	}
	_, err = laptop.RemoveTask(r.ctx, "api")
	r.must(err)
	_, err = desk.TaskLog(r.ctx, string(done[0].TaskID))
	r.wantError(err, bus.ErrUnknownTask)
}

func TestASenderSteersItsTaskAndGivesItToAnother(t *testing.T) {
	r := newRig(t)
	laptop, owners := r.builders("desk", "rack")
	desk, rack := owners[0], owners[1]
	r.must(desk.Script("api", simworker.Turn{simworker.Await(desk.box.Path("never"))}))
	r.must(rack.Script("api", simworker.Turn{simworker.Write("api.txt", "api"), simworker.Commit("api"), simworker.Reply("done")}))
	laptop.add("api", "desk")
	working := laptop.awaitTask("api", func(t bus.Task) bool { return t.SessionID != "" })
	if worker := laptop.wait("task:api", bus.UntilAlive); worker.SessionID != working.SessionID || worker.Machine != "desk" {
		t.Errorf("its worker is %+v", worker)
	}
	_, err := laptop.RetryTaskOn(r.ctx, "api", "rack")
	r.wantError(err, bus.ErrConflict)
	paused, err := laptop.PauseTasks(r.ctx, bus.TaskSelection{All: true})
	if r.must(err); len(paused) != 1 || !paused[0].IsPaused {
		t.Errorf("a pause gave %+v", paused)
	}

	// Without the grant it can still be ended, but not started.
	_, err = desk.AcceptTasksFrom(r.ctx)
	r.must(err)
	cancelled, err := laptop.CancelTask(r.ctx, "api")
	if r.must(err); cancelled.State != bus.TaskCancelled {
		t.Errorf("a cancel gave %+v", cancelled)
	}
	_, err = laptop.RetryTask(r.ctx, "api")
	r.wantError(err, bus.ErrConflict)

	_, err = laptop.RetryTaskOn(r.ctx, "api", bus.AnyMachine)
	r.must(err)
	if done := laptop.awaitTask("api", isDone); done.Machine != "rack" || done.TaskID != working.TaskID {
		t.Errorf("it has ended as %+v", done)
	}
	livetest.WaitFor(t, "the withdrawal", func() bool {
		log, _ := desk.TaskLog(r.ctx, "api")
		return log.Task.Machine == "rack"
	})
}

func TestATaskThatItsOwnerHasRemovedIsSentThereAgain(t *testing.T) {
	r := newRig(t)
	laptop, owners := r.builders("desk")
	desk := owners[0]
	r.must(desk.Script("api", simworker.Turn{simworker.Await(desk.box.Path("never"))}))
	laptop.add("api", "desk")
	first := laptop.awaitTask("api", func(t bus.Task) bool { return t.SessionID != "" })
	_, err := laptop.CancelTask(r.ctx, "api")
	r.must(err)
	_, err = desk.RemoveTask(r.ctx, "api")
	r.must(err)
	_, err = laptop.RetryTaskOn(r.ctx, "api", "desk")
	r.must(err)
	laptop.awaitTask("api", func(t bus.Task) bool { return t.SessionID != "" && t.SessionID != first.SessionID })
}

func TestNothingOfATaskRunsWithoutTheGrant(t *testing.T) {
	r := newRig(t)
	laptop, owners := r.builders("desk")
	desk := owners[0]

	// The order reaches the hub while the sender has last heard of a grant.
	desk.daemon.Stop()
	laptop.add("api", "desk")
	r.stopHub()
	desk.daemon.Restart()
	_, err := desk.AcceptTasksFrom(r.ctx)
	r.must(err)
	r.serveHub()
	refused := laptop.awaitTask("api", func(t bus.Task) bool { return t.State.Final() })
	if refused.Reason != bus.TaskRefused || !strings.Contains(string(refused.Detail), "`ccbus accept --tasks laptop` on desk") {
		t.Errorf("it has ended as %+v", refused)
	}
	if tasks, err := desk.Tasks(r.ctx, bus.TasksRequest{All: true}); err != nil || len(tasks) > 0 || desk.git("branch", "--all") != "* main\n" {
		t.Errorf("the owner has %+v, %v", tasks, err)
	}
	livetest.WaitFor(t, "the end of the grant", func() bool { return len(laptop.sees("desk", bus.MachineOnline).TasksFrom) == 0 })
	spec := bus.TaskSpec{Name: "web", Prompt: "text", Repo: laptop.Repo, Push: "origin", On: []bus.Machine{"desk"}}
	_, err = laptop.AddTasks(laptop.withPath(), bus.AddTasksRequest{Tasks: []bus.TaskSpec{spec}})
	r.wantError(err, bus.ErrConflict)
	_, err = laptop.Task(r.ctx, "web")
	r.wantError(err, bus.ErrUnknownTask)
}
