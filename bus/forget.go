package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// ForgetRequest names the text to erase. It has either IDs or Session.
type ForgetRequest struct {
	// IDs are final messages, each by its id, a prefix of that, or its key.
	IDs []MessageID `json:"ids,omitempty"`
	// Session stands for all of a session's messages, and for its title.
	Session string `json:"session,omitempty"`
}

var forgetVerb = wire.Declare[ForgetRequest, []Receipt]("forget", "The receipts, without their text. The request has either `ids` or `session`")

// Forget erases the text of messages from this machine's state folder, and returns their receipts, which
// stay without it. Resends, notices and a broadcast's other copies lose the text too, and so does a title
// or a name that a client has made from it, and a task that has copies. If one of the messages is pending, or has the
// prompt of a task that is not final, Forget fails with ErrConflict and erases nothing. It changes
// no transcript, and nothing on another machine.
func (c *Client) Forget(ctx context.Context, request ForgetRequest) ([]Receipt, error) {
	return call(ctx, c, forgetVerb, request)
}
