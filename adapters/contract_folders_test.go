package adapters_test

import (
	"os"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

// watch changes the client's folders under the running daemon.
func (c trial) watch(dirs ...string) {
	c.Reconfigure(func(cfg *config.Config) { cfg.Clients[string(c.name)].Dirs = dirs })
}

func TestContractADroppedFolderEndsNothingAndLosesNoMail(t *testing.T) {
	forEachClient(t, func(t *testing.T, c trial) {
		own, other := c.box.Path("."+string(c.name)), c.box.Path("other")
		// The other account has what a client's folder has, so only the session is missing from it.
		for _, name := range []string{"projects", "sessions", "session-state"} {
			livetest.Must(t, os.MkdirAll(c.box.Path("other", name), 0o700))
		}
		reason := own + " is no longer in " + string(c.name) + ".dirs"
		c.Send(bus.Message{To: c.id, Body: "hang"})
		c.AwaitReceipts(c.id, "hang processing")
		for _, dirs := range [][]string{{other}, nil} {
			c.watch(dirs...)
			c.WantState(c.id, bus.Unknown, reason)
			c.WantReceipts(c.id, "hang processing")
			c.watch(other, own)
			c.WantState(c.id, bus.Running, "a turn is open")
		}

		c.kill()
		c.AwaitReceipts(c.id, "hang retrying session_exited")
		c.watch(other)
		c.Send(bus.Message{To: c.id, Body: "two"})
		c.WantState(c.id, bus.Unknown, reason) // It may be resumed unseen.
		c.Restart()
		c.WantState(c.id, bus.Unknown, reason)
		c.watch(own)
		c.WantState(c.id, bus.Gone, "")
		c.resume()
		c.AwaitReceipts(c.id, "hang acked", "two acked")
	})
}

func TestContractANewFolderIsWatchedWithoutARestart(t *testing.T) {
	forEachClient(t, func(t *testing.T, c trial) {
		own := c.box.Path("." + string(c.name))
		c.watch()
		c.Stop()
		livetest.Must(t, os.RemoveAll(c.Options.Paths.Store()))
		c.Restart()
		if list, err := c.Client.List(t.Context(), bus.Filter{All: true}); err != nil || len(list) > 0 {
			t.Fatalf("the list is %+v: %v", list, err)
		}
		c.watch(own)
		c.Send(bus.Message{To: c.id, Body: "one"})
		c.AwaitReceipts(c.id, "one acked")

		// Another path to the same folder is no other account.
		livetest.Must(t, os.Symlink(own, c.box.Path("link")))
		c.watch(c.box.Path("link"))
		c.Send(bus.Message{To: c.id, Body: "two"})
		if r := c.AwaitReceipts(c.id, "one acked", "two acked")[1]; r.Attempts != 1 {
			t.Errorf("the receipt: %+v", r)
		}
	})
}

func TestContractAnOldCopyDoesNotEndASessionInADroppedFolder(t *testing.T) {
	forEachClient(t, func(t *testing.T, c trial) {
		own, other := c.box.Path("."+string(c.name)), c.box.Path("other")
		c.prompt("one")
		c.AwaitReceipts(c.id, "one acked")
		text, err := os.ReadFile(c.transcript)
		livetest.Must(t, err)
		livetest.Put(t, strings.Replace(c.transcript, own, other, 1), string(text))
		c.watch(other)
		c.WantState(c.id, bus.Unknown, "is no longer in")
	})
}
