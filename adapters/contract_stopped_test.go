package adapters_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

func TestContractOnlyARunningClientAnswersAPing(t *testing.T) {
	forEachClient(t, func(t *testing.T, c trial) {
		c.WantState(c.id, bus.Idle, "")
		a := c.open(t, c.box)
		a.Survey(adapters.All, new(tail.Look))
		cursor := observe(t, a, c.id, nil).Cursor
		ping := func(ctx context.Context) error { return a.Ping(ctx, events.SessionID(c.id), cursor) }
		livetest.Must(t, ping(t.Context()))

		goOn := c.stopReading()
		waited := make(chan error)
		go func() { waited <- ping(t.Context()) }()
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if err := ping(ctx); err == nil || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			t.Errorf("a stopped client's ping ends with %v", err)
		}
		goOn()
		livetest.Must(t, <-waited)
		c.WantReceipts(c.id)

		if c.kill(); ping(t.Context()) == nil {
			t.Error("a killed client answers")
		}
	})
}
