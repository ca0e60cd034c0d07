package observer

import (
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// measure adds to a reading how its session's files have grown since the measure last. No file event shows
// all growth, so it asks for another reading: after 5 seconds at 20 minutes of silence, and later as that lasts.
func (r *reading) measure(last events.Growth) {
	measurer, ok := r.adapter().(adapters.Measurer)
	if !ok || r.failure != nil {
		return
	}
	growth := measurer.Measure(r.id, r.Cursor)
	if growth.Bytes != last.Bytes {
		r.Events = append(r.Events, events.Grew{Growth: growth})
	}
	r.Again = r.Again.Sooner(r.at.Add(min(max(r.at.Sub(growth.At)/240, time.Second), time.Minute)))
}
