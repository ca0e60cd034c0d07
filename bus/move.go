package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// MoveRequest asks for pending messages to be given to another session. It has either From or IDs.
type MoveRequest struct {
	// From means all of a session's pending bus messages, but for its notices and a barrier's final message.
	From string      `json:"from,omitempty"`
	IDs  []MessageID `json:"ids,omitempty"`
	To   string      `json:"to"`
}

var moveVerb = wire.Declare[MoveRequest, []Receipt]("move", "The new receipts. The request has either `from` or `ids`").
	OnSession((*MoveRequest).destination, wire.ForAccepted)

// destination is nil for the request in which a sender asks an owner for its messages back.
func (r *MoveRequest) destination() *string {
	if r.To == "" {
		return nil
	}
	return &r.To
}

// Move gives pending messages to another session, all of them in their order or none, and returns their
// new receipts. Each old receipt ends as nacked with ReasonMoved, and a wait for it goes on with the new one.
//
// It fails with ErrConflict if the client may still run one of them. A message that has been moved to the session already stays as it is.
//
// Only the machine that sent a message can move it from one machine to another. A move among another machine's sessions
// needs that machine's grant for tasks, unless this one has sent all the messages.
func (c *Client) Move(ctx context.Context, request MoveRequest) ([]Receipt, error) {
	return call(ctx, c, moveVerb, request)
}
