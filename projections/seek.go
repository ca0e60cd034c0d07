package projections

import (
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Seek is what the store has found about a place in the stream of views.
type Seek struct {
	Place bus.Place
	// StreamCreated is that of the stream as it is now.
	StreamCreated time.Time
	// Next is the first message that a reader at the place has not had. NextIsGone means that it has left the stream.
	Next       uint64
	NextIsGone bool
	// The log has the frames from LogFirst to LogLast.
	LogFirst, LogLast uint64
}

// Sequel says where a reader goes on, or refuses a place after which views may be missing. The retention takes
// the oldest views first. Any other view leaves the stream only if a later one stands for it.
func (st *State) Sequel(s Seek) (bus.Sequel, error) {
	stale := func(why string) (bus.Sequel, error) {
		return bus.Sequel{}, bus.Errorf(bus.CodeStaleCursor, "the cursor %s; watch without it, and ask for the receipts with `ccbus receipts --from`", why)
	}
	switch {
	case !s.Place.StreamCreated.Equal(s.StreamCreated):
		return stale("is from another store, or from before this one was deleted or damaged")
	case s.Place.LogSeq > s.LogLast:
		return stale("is ahead of the store, as after a backup is restored")
	case s.NextIsGone && (events.At(s.Place.At) < st.PrunedBefore || s.Place.LogSeq+1 < s.LogFirst):
		return stale("is older than the retention, so changes after it are no longer kept")
	}
	return bus.Sequel{Sequence: s.Next}, nil
}
