package link_test

import (
	"os"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/bus"
)

func TestEachMachineForgetsItsOwnCopyOfAMessage(t *testing.T) {
	home, away, worker := pair(t)
	worker.Script(claudesim.Turn{claudesim.Reply("SECRET-REPLY")})
	sent := home.send(bus.Message{To: "worker", Body: "SECRET-BODY", AwaitAck: true})
	away.wait("worker", bus.UntilDrained)
	for _, m := range []*machine{home, away} {
		m.daemon.WantOnDisk(true, "at first", "SECRET-BODY", "SECRET-REPLY")
		_, err := m.Forget(m.ctx, bus.ForgetRequest{IDs: []bus.MessageID{sent.MessageID}})
		m.must(err)
		m.daemon.WantOnDisk(false, "at once", "SECRET")
		m.daemon.Restart()
		home.send(bus.Message{To: "worker", Body: "next", AwaitAck: true})
		m.daemon.WantOnDisk(false, "after a restart", "SECRET")
	}
}

func TestAMemberWhoseStateFolderIsDeletedStaysAMember(t *testing.T) {
	home, away, _ := pair(t)
	_ = os.RemoveAll(away.box.BusHome) // The daemon may put files back meanwhile.
	first := home.send(bus.Message{To: "worker", Body: "first", AwaitAck: true})
	away.daemon.Restart()
	away.wantAck(first.MessageID)
	home.send(bus.Message{To: "worker", Body: "second", AwaitAck: true})
}
