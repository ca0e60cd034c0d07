//go:build live

package e2e

import (
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func (c *cli) receipt(id string) bus.Receipt {
	c.t.Helper()
	return query[bus.Receipt](c, "receipt", id)
}

// waitReceipt waits for a receipt to have a state, and fails at once if it ends in another.
func (c *cli) waitReceipt(id string, state bus.ReceiptState) (r bus.Receipt) {
	c.t.Helper()
	defer func() {
		if r.State != state {
			c.t.Logf("the receipt: %+v\n%s", r, c.start("log", string(r.SessionID))().stdout)
		}
	}()
	livetest.Poll(c.t, 100*time.Millisecond, id+" to be "+string(state), func() bool {
		if r = c.receipt(id); r.State != state && r.State.Final() {
			c.t.Fatalf("%s is final, and not %s", id, state)
		}
		return r.State == state
	})
	return r
}
