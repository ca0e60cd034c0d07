package daemon_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

func TestAProvisionalRetentionErasesNothing(t *testing.T) {
	r := newRig(t)
	worker := r.session("worker")
	r.send(bus.Message{To: "worker", Body: "kept", AwaitAck: true})
	var trusted atomic.Bool
	r.Options.Config.Retention = 10 * time.Millisecond
	settings := r.Options.Config
	r.Options.Reread = func() config.Reading { return config.Reading{Config: &settings, Provisional: !trusted.Load()} }
	time.Sleep(2 * settings.Retention)
	r.Restart()
	r.WantReceipts(worker.ID(), "kept acked")
	trusted.Store(true)
	r.Restart()
	r.WantReceipts(worker.ID())
}
