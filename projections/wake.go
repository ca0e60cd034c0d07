package projections

import (
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// wakePatience is how long a woken process is kept for mail that no turn has taken.
// It is as long as a client's own dialog holds a message.
const wakePatience = 5 * time.Minute

// WakePath returns the PATH for a session that is being woken: that of the first mail
// which asks for it. The letter that goes first may be earlier mail, which does not.
func (st *State) WakePath(id events.SessionID) string {
	if s := st.Sessions[id]; s != nil {
		for _, m := range s.Pending {
			if m.Bus != nil && m.Bus.Wake {
				return m.Bus.Path
			}
		}
	}
	return ""
}

// WakeUntil returns when a process that is woken now for a letter is let go, if no turn
// has taken the letter by then. That takes held mail back, so its TTL counts.
func WakeUntil(letter events.Delivery, now events.Time) events.Time {
	return now.Add(wakePatience).Sooner(letter.ExpiresAt)
}

// Untaken reports whether the client has a letter, or is about to, and no turn has
// taken it. A process that was woken for it is kept for as long.
func (st *State) Untaken(letter events.Delivery) bool {
	m := st.busMessages[letter.ID]
	return m != nil && m.Attempts == letter.Attempt && m.inClient() && m.State != bus.Processing
}

// HoldRanOut returns what ends a letter that a woken process held until it was let go,
// or nil if the bus does not have it back. Another wake would only hold it again.
func (st *State) HoldRanOut(letter events.Delivery, held bus.Receipt) events.Event {
	if m := st.busMessages[letter.ID]; held.State != bus.Held || m == nil || m.Attempts != letter.Attempt || !m.inBus() || m.Reason != events.ReasonSessionExited {
		return nil
	}
	return events.Nacked{ID: letter.ID, Reason: events.ReasonExpired, Detail: "the woken session held it, and nobody let it in: " + string(held.Detail)}
}
