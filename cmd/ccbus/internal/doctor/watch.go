package doctor

import (
	"context"

	"github.com/ccbus/ccbus/bus"
)

// checkWatch begins a watch, and ends it once it is up to date.
func (r *report) checkWatch(ctx context.Context, client *bus.Client) {
	for update, err := range client.Watch(ctx, bus.WatchOptions{}) {
		if err != nil {
			r.add(severityError, "watch_fails", "No watch can begin: "+err.Error()+".",
				"End the watches that you do not need. `nats consumer ls CCBUS_VIEWS` lists every consumer, and `nats consumer rm` deletes one.")
		}
		if update.Current {
			return
		}
	}
}
