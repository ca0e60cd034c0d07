package projections

import (
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// TokensSince lets the scenarios call tokensSince.
func (st *State) TokensSince(id events.SessionID, t events.Time) bus.Tokens {
	return st.Sessions[id].tokensSince(t)
}
