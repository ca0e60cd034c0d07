package link_test

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/bus"
)

func TestTheOwnersWordCorrectsAMessageAfterALeave(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name         string
		senderLeaves bool
		// returnsAs is the name of a new token. Empty is the old token.
		returnsAs bus.Machine
	}{
		{"the sender", true, ""}, {"the sender under another name", true, "laptop"},
		{"the owner", false, ""}, {"the owner with a new token", false, "away"}, {"the owner under another name", false, "desk"},
	} {
		t.Run(c.name, func(t *testing.T) {
			home, away, worker := cabledPair(t)
			release, second := away.occupy(worker), make(chan struct{})
			worker.Script(claudesim.Turn{claudesim.Reply("12 pass")}, claudesim.Turn{claudesim.Tool(claudesim.On(second)), claudesim.Reply("done")})
			acked, running := home.handOver("test"), home.handOver("deploy")
			_, err := away.AcceptFrom(away.ctx, bus.Everyone)
			away.must(err)
			leaver := away
			if c.senderLeaves {
				leaver = home
			}
			_, err = leaver.Leave(leaver.ctx)
			leaver.must(err)

			home.wantNack(running.MessageID, bus.ReasonUnconfirmed)
			if r := home.wantNack(acked.MessageID, bus.ReasonUnconfirmed); r.IsUnanswered || !strings.Contains(string(r.Detail), "may have run") {
				t.Errorf("after the leave: %+v", r)
			}
			if list, err := home.Unanswered(home.ctx, bus.UnansweredRequest{}); err != nil || len(list) != 0 {
				t.Errorf("unanswered: %+v, %v", list, err)
			}
			release()
			away.wantAck(acked.MessageID)

			if c.returnsAs == "away" {
				_, err = leaver.dir.Revoke(leaver.ctx, c.returnsAs)
				leaver.must(err)
			}
			if c.returnsAs != "" {
				leaver.token = leaver.invite(c.returnsAs)
			}
			leaver.rejoin(bus.Everyone)
			r := home.awaitReceipt(acked.MessageID, "acked", func(r bus.Receipt) bool { return r.State == bus.Acked })
			// Only the name that has sent a message gets its text.
			if (r.Reply == "12 pass") == (c.returnsAs == "laptop") {
				t.Errorf("corrected: %+v", r)
			}
			home.awaitReceipt(running.MessageID, "known to be pending", func(r bus.Receipt) bool { return strings.Contains(string(r.Detail), "still has it") })
			close(second)
			home.awaitReceipt(running.MessageID, "acked", func(r bus.Receipt) bool { return r.State == bus.Acked })
		})
	}
}

func TestALeaveThatTheHubDidNotHearBarsNoJoin(t *testing.T) {
	home, away, _ := cabledPair(t)
	away.sees("home", bus.MachineOnline)
	home.cut()
	kept := home.send(bus.Message{To: "worker", Body: "never left"})
	if left, err := home.Leave(home.ctx); err != nil || left.Announced {
		t.Fatalf("%+v, %v", left, err)
	}
	if r := home.wantNack(kept.MessageID, bus.ReasonDropped); !r.IsUnanswered {
		t.Errorf("a message that never left: %+v", r)
	}
	home.set(false, false)
	_, err := home.alone().Join(home.ctx, bus.JoinRequest{Token: home.token})
	home.wantError(err, bus.ErrBadRequest)
	home.daemon.Restart()
	home.rejoin()
	home.wait("worker", bus.UntilAlive)
	again, err := home.Resend(home.ctx, kept.MessageID)
	home.must(err)
	home.wantAck(again.MessageID)
}

func TestALeaveOverASilentLinkIsNotAnnounced(t *testing.T) {
	home := newRig(t).cabled("home")
	home.silence()
	if left, err := home.Leave(home.ctx); err != nil || left.Announced {
		t.Errorf("%+v, %v", left, err)
	}
}
