package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// Body is the whole text of a message.
type Body struct {
	MessageID MessageID `json:"messageId"`
	Text      string    `json:"body"`
}

var bodyVerb = wire.Declare[MessageRequest, Body]("body", "`{messageId, body}`, for a message that this machine has sent or received").
	OnMessage((*MessageRequest).message, wire.ServedHere)

// Body returns the whole text of a message of any source. It fails with ErrConflict if the text has been
// forgotten, is older than the retention, is no longer in its transcript, or is only on other machines.
func (c *Client) Body(ctx context.Context, id MessageID) (Body, error) {
	return call(ctx, c, bodyVerb, MessageRequest{id})
}
