package observer

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
)

func TestOnlyTheStaleSessionOfABatchIsReadAgain(t *testing.T) {
	st, err := store.Open(t.Context(), store.Options{Paths: paths.Under(t.TempDir()), Machine: "here", Logger: slog.New(slog.DiscardHandler)})
	livetest.Must(t, err)
	t.Cleanup(st.Close)
	eng, err := engine.Open(t.Context(), st, "here")
	livetest.Must(t, err)

	const stale = 2
	batch := make([]reading, store.BatchCost)
	for i := range batch {
		r := &batch[i]
		r.job = &job{target: target{&client{name: events.Claude}, events.SessionID(fmt.Sprint("session-", i))}}
		r.Cursor, r.Events = events.Cursor("end"), []events.Event{events.Described{Profile: events.Profile{Name: "worker"}}}
	}
	batch[stale].from = events.Cursor("a cursor that the log does not hold")
	(&Observer{Options: Options{Engine: eng}}).commit(batch)
	for i, r := range batch {
		if r.err != nil || r.More != (i == stale) {
			t.Errorf("%s is read again: %v; its error: %v", r.id, r.More, r.err)
		}
	}
}
