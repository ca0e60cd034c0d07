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
// cannot be read keeps those that it has, and is tried again at the daemon's next start.
func (o *Observer) reread(r *reading, hasHistory bool) bool {
	if _, failed := o.notReread.Load(r.id); failed {
		return false
	}
	var found adapters.Observation
	err := o.guarded(r.adapter, func() (err error) {
		found, err = r.adapter.Observe(r.id, rewound(r.adapter, r.from), r.at)
		return err
	})
	if err != nil || !found.Found && hasHistory {
		o.notReread.Store(r.id, struct{}{})
		return false
	}
	found.Events = slices.Insert(found.Events, 0, events.Event(events.Rescanned{Pruned: o.Engine.PrunedBefore()}))
	r.Observation, r.history = found, true
	return true
}
