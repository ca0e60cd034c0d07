package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// FollowRequest has a member of a hub put other machines' views in its stream of views. A subscriber
// alone has the same effect, half a second later.
type FollowRequest struct {
	// Machine or SessionID narrows it to one machine, or to the machine of one session.
	Machine   Machine   `json:"machine,omitempty"`
	SessionID SessionID `json:"sessionId,omitempty"`
	// ReceiptsSince adds the receipts that have changed on those machines since a time.
	ReceiptsSince Time `json:"receiptsSince,omitzero"`
	// Tasks adds the other machines' tasks.
	Tasks bool `json:"tasks,omitempty"`
}

var followVerb = wire.Declare[FollowRequest, struct{}]("follow", "`{}`, once `CCBUS_VIEWS` has the [other machines' views](#other-machines)")

// followMachines has the daemon bring the other machines' views up to date in the stream, before the watch reads it.
func (w *watcher) followMachines(ctx context.Context) {
	request := FollowRequest{Machine: w.opts.Machine, SessionID: w.session, Tasks: w.opts.Tasks}
	if w.opts.Receipts && w.begun {
		request.ReceiptsSince.Time = w.At
	}
	_, _ = call(ctx, w.client, followVerb, request) // If the daemon is out of reach, the next step says so.
}
