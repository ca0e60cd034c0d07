package doctor

import (
	"context"

	"github.com/ccbus/ccbus/bus"
)

// checkWatch begins a watch of this machine, and ends it once it is up to date.
func (r *report) checkWatch(ctx context.Context, client *bus.Client, here bus.Machine) {
	for update, err := range client.Watch(ctx, bus.WatchOptions{Machine: here}) {
		if err != nil {
			r.add(severityError, "watch_fails", "No watch can begin: "+err.Error()+".",
				"End the watches that you do not need. `nats consumer ls CCBUS_VIEWS` lists every consumer, and `nats consumer rm` deletes one.")
		}
		if update.Current {
			return
		}
	}
}
