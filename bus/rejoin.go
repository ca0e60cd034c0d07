package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// RejoinRequest gives a member other addresses for its hub.
type RejoinRequest struct {
	URLs []string `json:"urls"`
}

var rejoinVerb = wire.Declare[RejoinRequest, HubStatus]("rejoin", "The link to the hub. `urls` replaces its addresses")

// Rejoin has this member reach its hub at other addresses, and needs no token.
// Nothing changes unless that same hub answers at each of them.
func (c *Client) Rejoin(ctx context.Context, urls ...string) (HubStatus, error) {
	return call(ctx, c, rejoinVerb, RejoinRequest{urls})
}
