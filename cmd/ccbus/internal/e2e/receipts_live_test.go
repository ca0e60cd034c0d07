//go:build live

package e2e

import (
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func (c *cli) receipt(id string) bus.Receipt {
	c.t.Helper()
	return query[bus.Receipt](c, "receipt", id)
}

// waitReceiptUntil waits for done to accept a message's receipt.
func (c *cli) waitReceiptUntil(id, what string, done func(bus.Receipt) bool) (r bus.Receipt) {
	c.t.Helper()
	accepted := false
	defer func() {
		if !accepted {
			c.t.Logf("the receipt: %+v\n%s", r, c.start("log", string(r.SessionID))().stdout)
		}
	}()
	livetest.Poll(c.t, pollInterval, id+" to "+what, func() bool {
		var err error
		r, err = c.poller().Receipt(c.t.Context(), bus.MessageID(id))
		livetest.Must(c.t, err)
		accepted = done(r)
		return accepted
	})
	return r
}

// waitReceipt waits for a receipt to have a state, and fails at once if it ends in another.
func (c *cli) waitReceipt(id string, state bus.ReceiptState) bus.Receipt {
	c.t.Helper()
	return c.waitReceiptUntil(id, "be "+string(state), func(r bus.Receipt) bool {
		if r.State != state && r.State.Final() {
			c.t.Fatalf("%s is final, and not %s", id, state)
		}
		return r.State == state
	})
}

// pollReceipts is receipts for use in a wait.
func (c *cli) pollReceipts(session string) []bus.Receipt {
	c.t.Helper()
	all, err := c.poller().Receipts(c.t.Context(), session)
	livetest.Must(c.t, err)
	return all
}
