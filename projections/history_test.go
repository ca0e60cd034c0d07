package projections_test

import (
	"testing"
	"time"

	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func TestAFirstReadingIsHistoryIfItBeginsBeforeTheStoreOrADayAgo(t *testing.T) {
	now := events.At(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC))
	ago := func(hours time.Duration) events.Time { return now.Add(-hours * time.Hour) }
	for name, c := range map[string]struct {
		first   []events.Event
		created events.Time
		want    bool
	}{
		"a turn before the store":     {[]events.Event{events.TurnStarted{At: ago(3)}, events.TurnStarted{At: now}}, ago(2), true},
		"a turn as the store began":   {[]events.Event{events.TurnStarted{At: ago(2)}}, ago(2), false},
		"a turn a day ago":            {[]events.Event{events.TurnStarted{At: ago(24)}}, ago(100), false},
		"a turn over a day ago":       {[]events.Event{events.TurnStarted{At: ago(25)}}, ago(100), true},
		"an old queued message":       {[]events.Event{events.MessageQueued{Message: events.Message{At: ago(3)}}}, ago(2), true},
		"an old presence":             {[]events.Event{events.PresenceChanged{At: ago(3)}}, ago(2), true},
		"a presence without its time": {[]events.Event{events.PresenceChanged{}, events.TurnStarted{At: ago(1)}}, ago(2), false},
		"no dated event":              {[]events.Event{events.Described{}}, ago(2), false},
	} {
		if got := projections.IsHistory(c.first, c.created, now); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
