package projections

import (
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// AccountUsage lets the scenarios ask for accountUsage.
func (st *State) AccountUsage(since, now events.Time) []bus.AccountUsage {
	return st.accountUsage(since, now)
}
