package link_test

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/bus/hub"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/projections"
)

// taskHost is a daemon that has tasks, and nothing else.
type taskHost struct {
	link.Host
	tasks []bus.Task
}

func (h taskHost) Tasks() []bus.Task                                   { return h.tasks }
func (taskHost) Views(time.Time) ([]bus.Session, []bus.Receipt)        { return nil, nil }
func (taskHost) Waiting() map[bus.Machine]int                          { return nil }
func (taskHost) Outbox(bus.Machine) []link.Outgoing                    { return nil }
func (taskHost) Watched(context.Context) []bus.Machine                 { return nil }
func (taskHost) Withdraw([]bus.Machine) error                          { return nil }
func (taskHost) Show([]bus.Session, []bus.Receipt)                     {}
func (taskHost) RosterHeard() error                                    { return nil }
func (taskHost) HasRevoked(string) bool                                { return true }
func (taskHost) InDoubt() map[bus.Machine][]bus.MessageID              { return nil }
func (taskHost) LoseTasks(projections.LoseTasks) error                 { return nil }
func (taskHost) Workload() projections.Workload                        { return projections.Workload{} }
func (taskHost) TaskOutboxes() map[bus.Machine]*projections.TaskOutbox { return nil }
func (taskHost) Waits() projections.Waits                              { return nil }

// bareLink is a member's link without its daemon.
type bareLink struct {
	*rig
	*link.Link
	stop func()
}

func (r *rig) bareLink(name bus.Machine, tasks ...bus.Task) *bareLink {
	r.t.Helper()
	m, err := link.Join(r.ctx, bus.JoinRequest{Token: r.invite(name)}, nil)
	r.must(err)
	return r.runLink(*m, tasks...)
}

func (r *rig) runLink(m link.Membership, tasks ...bus.Task) *bareLink {
	l := link.New(link.Options{Paths: paths.Under(r.t.TempDir()), Membership: m, Host: taskHost{tasks: tasks}, Logger: slog.New(slog.DiscardHandler)})
	ctx, cancel := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() { l.Run(ctx) })
	b := &bareLink{r, l, func() { cancel(); running.Wait() }}
	r.t.Cleanup(b.stop)
	return b
}

func taskOn(owner bus.Machine, id bus.TaskID, state bus.TaskState, revision uint64) bus.Task {
	return bus.Task{TaskID: id, Name: string(id), Machine: owner, State: state, Revision: revision, Detail: "SECRET", Reply: "SECRET"}
}

func (l *bareLink) wantNext(id bus.TaskID, after uint64, state bus.TaskState, removed bool) bus.Task {
	l.t.Helper()
	task, isRemoved, err := l.NextTask(l.ctx, "desk", id, after)
	if err != nil || task.State != state || isRemoved != removed || task.Detail != "" || task.Reply != "" {
		l.t.Errorf("after %d, %s is %+v, removed %t: %v", after, id, task, isRemoved, err)
	}
	return task
}

// lists waits until the hub gives this machine just these tasks.
func (l *bareLink) lists(want ...string) {
	l.t.Helper()
	livetest.WaitFor(l.t, "the tasks "+strings.Join(want, ", "), func() bool {
		tasks, err := l.Tasks(l.ctx)
		var got []string
		for _, task := range tasks {
			got = append(got, task.Name+" "+string(task.State))
		}
		slices.Sort(got)
		return err == nil && slices.Equal(got, want)
	})
}

func TestATaskIsFollowedThroughALostHubAndWithoutItsOwner(t *testing.T) {
	r := newRig(t)
	laptop := r.bareLink("laptop", taskOn("laptop", "own", bus.TaskWorking, 1))
	desk := r.bareLink("desk", taskOn("desk", "a", bus.TaskWorking, 3), taskOn("desk", "b", bus.TaskFailed, 1), taskOn("laptop", "sent", bus.TaskPending, 1))
	laptop.wantNext("a", 0, bus.TaskWorking, false)
	laptop.lists("a working", "b failed")

	var waiting sync.WaitGroup
	waiting.Go(func() { laptop.wantNext("a", 3, bus.TaskDone, true) })
	r.stopHub()
	r.must(os.RemoveAll(r.dir.Streams()))
	livetest.WaitFor(t, "the links to be down", func() bool { return laptop.Status().Link != bus.LinkUp && desk.Status().Link != bus.LinkUp })
	_, err := laptop.Tasks(r.ctx)
	r.wantError(err, bus.ErrUnavailable)
	desk.PublishTasks([]bus.Task{taskOn("desk", "a", bus.TaskDone, 4)}, []bus.TaskID{"a"})
	r.serveHub()
	waiting.Wait()
	laptop.lists("b failed")

	desk.stop()
	laptop.wantNext("b", 0, bus.TaskFailed, false)
	_, _, err = desk.NextTask(r.ctx, "laptop", "own", 1)
	r.wantError(err, projections.ErrLinkEnded)

	// The task b was removed while the daemon had no link, and c is sent on to another machine.
	desk = r.runLink(desk.Membership, taskOn("desk", "c", bus.TaskFailed, 1))
	laptop.wantNext("b", 1, bus.TaskFailed, true)
	laptop.lists("c failed")
	desk.PublishTasks([]bus.Task{taskOn("laptop", "c", bus.TaskPending, 2)}, nil)
	if moved := laptop.wantNext("c", 1, bus.TaskFailed, true); moved.MovedTo != "laptop" {
		t.Errorf("the tombstone is %+v", moved)
	}

	_, _, err = laptop.NextTask(r.ctx, "desk", ">", 0)
	r.wantError(err, bus.ErrBadRequest)
	_, err = r.dir.Revoke(r.ctx, "desk")
	r.must(err)
	_, _, err = laptop.NextTask(r.ctx, "desk", "never", 0)
	r.wantError(err, bus.ErrUnavailable)
}

func TestOnlyItsOwnerSpeaksForATask(t *testing.T) {
	r := newRig(t)
	p, laptop := r.fakeMember("other"), r.bareLink("laptop")
	desk := r.bareLink("desk", taskOn("desk", "a", bus.TaskWorking, 1))
	laptop.lists("a working")
	desk.stop()

	done := link.Encode(taskOn("desk", "a", bus.TaskDone, 9))
	r.must(p.nc.PublishMsg(p.keys.Sign(hubwire.Announcement{Subject: wire.TaskSubject("other", "a"), Body: done})))
	p.steer(p.keys.Sign(hubwire.Announcement{Subject: wire.TaskSubject("desk", "a"), Body: done}), "1")
	laptop.lists()
	r.runLink(desk.Membership, taskOn("desk", "a", bus.TaskWorking, 1))
	laptop.wantNext("a", 0, bus.TaskWorking, false)

	laptop.lists("a working")
	before := p.stored(hubwire.TasksStream, wire.TaskSubject("desk", "a"))[0].Seq
	p.steer(p.keys.Sign(hubwire.Announcement{Subject: wire.TaskSubject("desk", "a"), Body: done}), "2")
	livetest.WaitFor(t, "the owner to publish its view again", func() bool {
		return p.stored(hubwire.TasksStream, wire.TaskSubject("desk", "a"))[0].Seq >= before+2
	})
	laptop.lists("a working")
}

func TestMailWorksOnAClusterThatIsNotSetUpForTasks(t *testing.T) {
	team := newTeam(t)
	_, err := team.dir.Attach(team.ctx, hub.Team{URLs: []string{team.url}, CredsFile: team.creds(hubwire.Permissions{})})
	team.must(err)
	join := func(name bus.Machine) *machine {
		m := team.alone()
		invitation, err := team.dir.Invite(team.ctx, name)
		team.must(err)
		forTasks := func(subject string) bool { return strings.Contains(strings.ToLower(subject), "task") }
		p := hubwire.Permissions{Publish: slices.DeleteFunc(invitation.Permissions.Publish, forTasks), Subscribe: slices.DeleteFunc(invitation.Permissions.Subscribe, forTasks)}
		_, err = m.Join(team.ctx, bus.JoinRequest{Token: invitation.Token, AcceptFrom: []bus.Machine{bus.Everyone}, CredsFile: team.creds(p)})
		team.must(err)
		return m
	}
	home, away := join("home"), join("away")
	away.session("worker", home)
	home.seesProblem("`ccbus hub attach` prints")
	home.send(bus.Message{To: "worker", Body: "hello", AwaitAck: true})
	home.lists("this is partial")
}
