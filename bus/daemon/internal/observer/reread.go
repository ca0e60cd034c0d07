package observer

import (
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// rewound returns the cursor from which an adapter reads a session's files again.
func rewound(adapter adapters.Adapter, former events.Cursor) events.Cursor {
	if rewinder, ok := adapter.(adapters.Rewinder); ok && former != nil {
		return rewinder.Rewind(former)
	}
	return nil
}

// reread reads an outdated session from its start, and reports whether it could. What it
// finds replaces the receipts in the same frame, so a session whose transcript is gone or
// cannot be read keeps those that it has.
func (o *Observer) reread(r *reading) bool {
	var found adapters.Observation
	err := o.guarded(r.adapter, func() (err error) {
		found, err = r.adapter.Observe(r.id, rewound(r.adapter, r.from), r.at)
		return err
	})
	if err != nil || !slices.ContainsFunc(found.Events, func(e events.Event) bool { _, active := e.(events.Active); return active }) {
		return false
	}
	found.Events = slices.Insert(found.Events, 0, events.Event(events.Rescanned{Pruned: o.Engine.PrunedBefore()}))
	r.Observation, r.history = found, true
	return true
}
