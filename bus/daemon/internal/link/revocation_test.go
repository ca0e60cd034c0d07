package link_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/hub"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
)

func TestARevocationEndsWhatTheMachineAskedFor(t *testing.T) {
	t.Parallel()
	for _, owner := range []string{"online", "cut off", "down"} {
		t.Run(owner, func(t *testing.T) {
			home, away, worker := cabledPair(t)
			merged := away.session("merged", home.machine)
			release := away.occupy(worker)
			refused := []bus.Receipt{home.handOver("waiting")}
			passed, barrier := make(chan struct{}), make(chan error, 1)
			ctx, giveUp := context.WithCancel(home.ctx)
			defer func() {
				giveUp()
				<-barrier
			}()
			go func() {
				_, err := home.Barrier(ctx, bus.BarrierRequest{Session: "merged"}, func(ctx context.Context, _ bus.BarrierResult) error {
					close(passed)
					<-ctx.Done()
					return nil
				})
				barrier <- err
			}()
			<-passed

			switch owner {
			case "cut off":
				away.cut()
			case "down":
				away.daemon.Stop()
				release()
				away.must(worker.WaitStatus(away.ctx, claudesim.Idle))
			}
			if owner != "online" {
				refused = append(refused, home.awaitLocation(home.send(bus.Message{To: "worker", Body: "in the hub"}).MessageID, bus.InHub))
			}
			_, err := home.dir.Revoke(home.ctx, "home")
			home.must(err)
			successor := home.member("home")
			var good bus.Receipt
			successor.eventually("the new machine to know the session", func() (err error) {
				good, err = successor.Send(successor.ctx, bus.Message{To: worker.ID() + "@away", Body: "from the new machine"})
				return err
			})
			switch owner {
			case "cut off":
				away.mend()
			case "down":
				away.daemon.Restart()
			}

			for _, r := range refused {
				r = away.awaitReceipt(r.MessageID, "final", func(r bus.Receipt) bool { return r.State.Final() })
				if r.Reason != bus.ReasonRefused || !strings.Contains(string(r.Detail), "was revoked") {
					t.Errorf("the revoked machine's message: %+v", r)
				}
			}
			livetest.WaitFor(t, "the barrier to be lifted", func() bool {
				view, err := away.Get(away.ctx, merged.ID())
				return err == nil && !view.IsSealed
			})
			away.awaitReceipt(good.MessageID, "taken", func(bus.Receipt) bool { return true })
			if owner != "down" {
				away.forgetOthers()
				release()
			}
			if successor.wantAck(good.MessageID); len(worker.Prompts()) != 2 {
				t.Errorf("the worker got %+v", worker.Prompts())
			}
		})
	}
}

func TestARevocationEndsTheMachinesTasks(t *testing.T) {
	r := newRig(t)
	laptop, owners := r.builders("desk")
	desk := owners[0]
	r.must(desk.Script("api", simworker.Turn{simworker.Await("never")}))
	laptop.add("api", "desk")
	worker := desk.awaitTask("api", func(t bus.Task) bool { return t.SessionID != "" }).SessionID
	desk.daemon.Stop()
	laptop.add("web", "desk")
	_, err := r.dir.Revoke(r.ctx, "laptop")
	r.must(err)
	desk.daemon.Restart()
	if api := desk.awaitTask("api", func(t bus.Task) bool { return t.State.Final() }); api.Reason != bus.TaskRefused {
		t.Errorf("%+v", api)
	}
	desk.wait(string(worker), bus.UntilGone)
	if web, err := desk.Task(r.ctx, "web"); err == nil && !web.State.Final() {
		t.Errorf("a task that lay in the hub was taken: %+v", web)
	}
}

// A revocation deletes the machine's stream, and a member may try that before it has the new member list.
func TestAFailureToStoreMailEndsWithItsRecipient(t *testing.T) {
	team := newTeam(t)
	adminCreds := team.creds(hubwire.Permissions{})
	_, err := team.dir.Attach(team.ctx, hub.Team{URLs: []string{team.url}, CredsFile: adminCreds})
	team.must(err)
	home, away := team.alone(), team.alone()
	for name, m := range map[bus.Machine]*machine{"home": home, "away": away} {
		invitation, err := team.dir.Invite(team.ctx, name)
		team.must(err)
		_, err = m.Join(team.ctx, bus.JoinRequest{Token: invitation.Token, CredsFile: team.creds(hubwire.Permissions(invitation.Permissions))})
		team.must(err)
	}
	away.session("worker", home)
	away.daemon.Stop()
	admin, err := nats.Connect(team.url, nats.UserCredentials(adminCreds))
	team.must(err)
	defer admin.Close()
	js, err := jetstream.New(admin)
	team.must(err)
	team.must(js.DeleteStream(team.ctx, hubwire.MessageStream("away")))
	home.send(bus.Message{To: "worker@away", Body: "hello"})
	home.seesProblem("storing messages for away")

	_, err = team.dir.Revoke(team.ctx, "away")
	team.must(err)
	livetest.WaitFor(t, "the problem to end", func() bool {
		status, err := home.Status(home.ctx)
		return err == nil && status.Hub.Problem == ""
	})
}

// forgetOthers restarts the daemon without what it has cached of the hub, as after a crash that came before that was saved.
func (m *machine) forgetOthers() {
	m.t.Helper()
	m.daemon.Stop()
	m.must(os.Remove(filepath.Join(m.box.BusHome, "machines.cache")))
	m.daemon.Restart()
}
