package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// Waking is the answer to a request to wake a session.
type Waking struct {
	// IsWaking is true if the session is being resumed, or will be once its usage limit resets. It
	// is false if there is nothing to do, since the session is alive or no mail waits.
	IsWaking bool `json:"isWaking"`
	// Detail says the same in words for a person.
	Detail string `json:"detail"`
	// Receipts are those of the session's pending bus messages, in order.
	Receipts []Receipt `json:"receipts"`
}

// WakeRequest is the request of the verb wake.
type WakeRequest struct {
	Session string `json:"session"`
	// Agent names the profile that the session is resumed with, if any.
	Agent AgentName `json:"agent,omitempty"`
}

var wakeVerb = wire.Declare[WakeRequest, Waking]("wake", "`{isWaking, detail, receipts}`").OnSession(func(r *WakeRequest) *string { return &r.Session }, wire.ForGranted)

// Wake resumes a Gone session headlessly, as it was, for the mail that waits for it. It returns once the request is
// on disk, and is safe to repeat. The session is woken as often as it takes to do each of those messages, in order.
//
// The client's process gets the Caller's PATH. If it cannot be started, the mail goes on waiting, and its receipts say why.
// A session that is Dormant or Unknown is refused with ErrConflict, and one that is sealed with ErrSealed.
//
// Another machine uses its own PATH and profiles, and refuses with ErrConflict unless it takes tasks from this one.
func (c *Client) Wake(ctx context.Context, session string) (Waking, error) {
	return c.WakeAs(ctx, session, "")
}

// WakeAs is Wake with an agent profile's command, arguments and variables. Its arguments win over what Wake would restore,
// and may skip permissions. A profile that is unknown, or for another client or account, is refused with ErrBadRequest.
func (c *Client) WakeAs(ctx context.Context, session string, agent AgentName) (Waking, error) {
	return call(ctx, c, wakeVerb, WakeRequest{Session: session, Agent: agent})
}
