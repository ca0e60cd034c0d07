package codex_test

import (
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestARescanKeepsWhatOnlyTheQueueHasShown(t *testing.T) {
	d, th, _ := start(t)
	daemon := th.Serve(nil)
	rescan := func() {
		_, err := d.Client.Rebuild(t.Context(), bus.RebuildRequest{Rescan: true})
		livetest.Must(t, err)
	}
	// After a rescan, neither of these earlier turns may settle a message that is queued later: the first has
	// the same text and client id, and the second took a message off the queue without recording it.
	th.Begin("queue")
	th.Message("a", "again")
	th.Reply("ok")
	th.Begin("queue")
	th.Interrupt()
	d.WantReceipts(th.ID, "again acked")
	d.Send(bus.Message{To: th.ID, Body: "message"})
	d.AwaitReceipts(th.ID, "again acked", "message held")
	livetest.Must(t, daemon.Add("a", "again"))
	d.AwaitReceipts(th.ID, "again acked", "message held", "again held")
	rescan()
	d.WantReceipts(th.ID, "again acked", "message held", "again held")

	_, err := daemon.DB.Exec(`DELETE FROM queued_items`)
	livetest.Must(t, err)
	rescan()
	want := []string{"again acked", "message nacked cancelled", "again nacked cancelled"}
	d.AwaitReceipts(th.ID, want...)
	rescan()
	d.WantReceipts(th.ID, want...)
}
