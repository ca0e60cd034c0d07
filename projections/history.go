package projections

import (
	"time"

	"github.com/ccbus/ccbus/events"
)

// newsFor is how long ago a session may have begun for its first reading to be news.
const newsFor = 24 * time.Hour

// IsHistory reports whether the first events that are read of a session are history and
// not news. They are if they begin before the store was created, or over a day ago.
func IsHistory(first []events.Event, storeCreated, now events.Time) bool {
	newsFrom := max(storeCreated, now.Add(-newsFor))
	for _, e := range first {
		switch e := e.(type) {
		case events.TurnStarted:
			return e.At < newsFrom
		case events.MessageQueued:
			return e.Message.At < newsFrom
		case events.PresenceChanged:
			if e.At != 0 {
				return e.At < newsFrom
			}
		}
	}
	return now < newsFrom
}
