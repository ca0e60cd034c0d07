package bus_test

import (
	"slices"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

func TestALongLogIsReadOnceAndComesWhole(t *testing.T) {
	r := newClientRig(t)
	const seals = 260
	for range seals {
		_, err := r.Seal(r.ctx, r.worker.ID())
		livetest.Must(t, err)
		_, err = r.Unseal(r.ctx, r.worker.ID())
		livetest.Must(t, err)
	}
	// Each frame that the daemon reads is delivered to an inbox, under the frame's own subject.
	nc, delivered := r.connectNATS(), make(chan *nats.Msg, 100*seals)
	_, err := nc.ChanSubscribe("_INBOX.>", delivered)
	livetest.Must(t, err)
	livetest.Must(t, nc.Flush())
	entries, err := r.Log(r.ctx, "worker")
	livetest.Must(t, err)
	livetest.Must(t, nc.Flush())
	read := 0
	for len(delivered) > 0 {
		if msg := <-delivered; msg.Subject == "ccbus.log."+r.worker.ID() {
			read++
		}
	}
	var sealed []uint64
	for _, e := range entries {
		if e.Kind == "sealed" {
			sealed = append(sealed, e.Seq)
		}
	}
	if len(slices.Compact(sealed)) != seals || !slices.IsSorted(sealed) || read < 2*seals || read > 3*seals {
		t.Errorf("the daemon read %d frames, and gave %d seals", read, len(sealed))
	}
}
