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
	return beginning(first, now) < max(storeCreated, now.Add(-newsFor))
}

// beginning returns about when a session's events begin.
func beginning(list []events.Event, otherwise events.Time) events.Time {
	for _, e := range list {
		switch e := e.(type) {
		case events.TurnStarted:
			return e.At
		case events.MessageQueued:
			return e.Message.At
		case events.PresenceChanged:
			if e.At != 0 {
				return e.At
			}
		}
	}
	return otherwise
}
