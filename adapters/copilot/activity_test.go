package copilot

import (
	"testing"

	"github.com/ccbus/ccbus/events"
)

func TestBecomingIdleLongAfterTheLastRecordMeansATurnIsNotOnDiskYet(t *testing.T) {
	const opened, latest = events.Time(1000), events.Time(60_000)
	for _, c := range []struct {
		name              string
		rest, now, wanted events.Time
		activity          events.Activity
	}{
		{"the end of the turn on record", latest + 20, latest + 30, 0, events.Idle},
		{"another turn", latest + 5000, latest + 5010, latest + 6000, events.Busy},
		{"one whose records never came", latest + 5000, latest + 6000, 0, events.Idle},
	} {
		var p events.Presence
		var track tracker
		track.Latest = latest
		again := track.describeActivity(&p, liveStatus{entry: openEntry{OpenedAt: opened, RefreshedAt: c.rest}}, c.now)
		if p.Activity != c.activity || p.IdleSince != c.rest || again != c.wanted {
			t.Errorf("%s: %+v, again at %d", c.name, p, again)
		}
	}
}
