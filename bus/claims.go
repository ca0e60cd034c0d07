package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// ClaimRequest asks for a named lock.
type ClaimRequest struct {
	Name ClaimName `json:"name"`
	// Session is to hold it. Default: the caller's.
	Session string `json:"session,omitempty"`
	// Wait waits for it instead of failing with ErrClaimed.
	Wait bool `json:"wait,omitempty"`
	// Timeout ends that wait with ErrTimeout. Zero: none.
	Timeout Duration `json:"timeout,omitempty"`
}

// Claim takes a lock for a session. It passes on only by Release, or when the
// holder is Gone. The holder's own second claim returns the same token.
func (c *Client) Claim(ctx context.Context, request ClaimRequest) (Claim, error) {
	left := request.Timeout.countdown()
	return callEach[Claim](ctx, c, wire.Claim, func() ClaimRequest {
		request.Timeout = left()
		return request
	})
}

// ReleaseRequest asks to free a lock.
type ReleaseRequest struct {
	Name ClaimName `json:"name"`
	// Session is the holder. Default: the caller's.
	Session string `json:"session,omitempty"`
	// Force frees it whoever holds it.
	Force bool `json:"force,omitempty"`
}

// Released answers a ReleaseRequest.
type Released struct {
	Name ClaimName `json:"name"`
	// Released is false if nobody held it.
	Released bool `json:"released"`
}

// Release frees a lock. It fails with ErrClaimed if another session holds it.
func (c *Client) Release(ctx context.Context, request ReleaseRequest) (Released, error) {
	return call[Released](ctx, c, wire.Release, request)
}

// Claims returns every lock that is held, by name.
func (c *Client) Claims(ctx context.Context) ([]Claim, error) {
	return call[[]Claim](ctx, c, wire.Claims, struct{}{})
}

// Claim is the view of a named lock.
type Claim struct {
	Name ClaimName `json:"name"`
	// Token is higher than that of every earlier holder.
	Token     uint64    `json:"token"`
	SessionID SessionID `json:"sessionId"`
	Holder    Text      `json:"holder"`
	// ExecutionState and StateReason are the holder's. Only Gone lets the claim pass on.
	ExecutionState ExecutionState `json:"executionState"`
	StateReason    string         `json:"stateReason"`
	ClaimedAt      Time           `json:"claimedAt"`
}
