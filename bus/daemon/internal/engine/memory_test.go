package engine_test

import (
	"crypto/rand"
	"runtime"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// allocated returns the bytes that the whole process allocates during a call, so its test must not be parallel.
func allocated(during func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	during()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func TestASnapshotMakesNoCopyOfTheWaitingBodies(t *testing.T) {
	const count, size = 100, 260_000
	u := &use{t: t, paths: paths.Under(t.TempDir())}
	u.open()
	defer func() { u.store.Close() }()
	frame := events.Frame{Session: "worker", At: engine.Now(), Client: events.Claude}
	for range count {
		frame.Events = events.List{events.MessageStored{Message: events.BusMessage{ID: events.DeriveID(rand.Text()), Body: strings.Repeat(rand.Text(), size/26)}}}
		_, err := u.engine.Commit(projections.Observe{{Frame: frame}})
		livetest.Must(t, err)
	}
	livetest.Must(t, u.engine.Checkpoint(1))
	u.store.Close()
	u.open()

	saving := allocated(func() { livetest.Must(t, u.engine.Checkpoint(0)) }) / (count * size)
	loading := allocated(func() {
		var err error
		u.engine, err = engine.Open(t.Context(), u.store, "here")
		livetest.Must(t, err)
	}) / (count * size)
	// A copy would add 1 to either. The race detector drops pooled buffers at random, which adds up to about 0.5 to saving.
	if pending := engine.Query(u.engine, (*projections.State).Health).PendingMessages; saving >= 1 || loading > 2 || pending != count {
		t.Errorf("saving allocates %.1f times the bodies, and loading %d of them %.1f times", saving, pending, loading)
	}
}
