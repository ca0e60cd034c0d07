package courier

import (
	"context"
	"errors"
	"sync"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// wakeFor runs a session to take a letter, and says so if the run never did.
func (c *Courier) wakeFor(ctx context.Context, adapter adapters.Adapter, letter events.Delivery, cursor events.Cursor) {
	c.Engine.Read(func(st *projections.State) { letter.Path = st.WakePath(letter.To) })
	now := engine.Now()
	needed, release := context.WithTimeout(ctx, projections.WakeUntil(letter, now).Sub(now))
	defer release()

	// The run is let go once a turn has the letter, or the client has turned it away.
	var last bus.Receipt
	var watching sync.WaitGroup
	watching.Go(func() {
		defer release()
		_ = c.awaitTaken(needed, letter, func(r bus.Receipt) { last = r })
	})
	err := adapter.(adapters.Waker).Wake(needed, letter, cursor)
	letGo, outwaited := needed.Err() != nil, errors.Is(needed.Err(), context.DeadlineExceeded)
	release()
	watching.Wait()

	// If any of this fails, the message's own timer comes to an end too.
	switch {
	case letGo && errors.Is(err, adapters.ErrNotDelivered) && ctx.Err() != nil:
		_ = c.settle(letter, events.DeliveryFailed{ID: letter.ID, Detail: "the daemon stopped while the session was being woken"})
	case letGo && !errors.Is(err, adapters.ErrNotDelivered):
		if outwaited {
			c.endHold(ctx, letter, last)
		}
	case c.Observer.Refresh(ctx, letter.To) != nil:
	case err != nil:
		// Unlike a socket that is not there yet, a run that cannot start spends an attempt.
		_ = c.settle(letter, events.NeverShown{ID: letter.ID, Reason: events.ReasonError, Detail: "waking the session failed: " + err.Error()})
	default:
		_ = c.settle(letter, events.NeverShown{ID: letter.ID, Reason: events.ReasonSessionExited, Detail: "the session was woken, and ended without taking the message"})
	}
}

// awaitTaken returns once a turn has a letter, or the client has it no more. Until then
// see is given its receipt as that changes.
func (c *Courier) awaitTaken(ctx context.Context, letter events.Delivery, see func(bus.Receipt)) error {
	return c.Engine.Await(ctx, func() bool {
		return engine.Query(c.Engine, func(st *projections.State) bool {
			if !st.Untaken(letter) {
				return true
			}
			mail, _ := st.Mail(letter.ID)
			see(mail.Receipt)
			return false
		})
	})
}

// endHold settles a letter that its run still held when it was let go. That waits for
// the run's end, since until then the client may let the letter in.
func (c *Courier) endHold(ctx context.Context, letter events.Delivery, last bus.Receipt) {
	if ctx.Err() != nil || c.awaitTaken(ctx, letter, func(r bus.Receipt) { last = r }) != nil {
		return
	}
	_ = c.Engine.Commit(func(st *projections.State, _ events.Time) ([]events.Frame, error) {
		mail, _ := st.Mail(letter.ID)
		if e := st.HoldRanOut(letter, last); e != nil {
			return []events.Frame{engine.Frame(mail.Receipt.SessionID, e)}, nil
		}
		return nil, nil
	})
}
