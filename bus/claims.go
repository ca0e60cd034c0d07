package bus

import (
	"cmp"
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// ClaimRequest asks for a named lock.
type ClaimRequest struct {
	Name ClaimName `json:"name"`
	// On is the claim's home: the machine that keeps it, and must accept this one. Default: this machine.
	On Machine `json:"on,omitempty"`
	// Session is to hold the claim, and must be of this machine. Default: the caller's session.
	Session string `json:"session,omitempty"`
	// Process holds the claim in place of a session, until it ends or the claim is released.
	Process *Process `json:"process,omitempty"`
	// Wait waits for the claim instead of failing with ErrClaimed.
	Wait bool `json:"wait,omitempty"`
	// Timeout ends that wait with ErrTimeout. Zero: none.
	Timeout Duration `json:"timeout,omitempty"`
}

// Process names a process of this machine as the holder of a claim.
type Process struct {
	PID int `json:"pid"`
	// Program says what it runs, for people.
	Program string `json:"program,omitempty"`
	// Start is its start time in the system's own encoding. If that is given, a daemon that
	// knows another process by the pid refuses the claim.
	Start string `json:"start,omitempty"`
}

// holder returns the field that names the session that is to hold the claim, or nil if a process is.
func (r *ClaimRequest) holder() *string {
	if r.Process != nil {
		return nil
	}
	return orSelf(&r.Session)
}

var claimVerb = wire.Declare[ClaimRequest, Claim]("claim", "The claim").OnSession((*ClaimRequest).holder, wire.Refused)

// Claim takes a lock for a session or a process. Another can take the lock only after Release, or once the
// holder is Gone. A second claim by the holder returns the same token. If the claim's home is out of reach, the error
// is ErrUnavailable.
func (c *Client) Claim(ctx context.Context, request ClaimRequest) (Claim, error) {
	return callWithin(ctx, c, claimVerb, &request, &request.Timeout)
}

// ReleaseRequest asks to free a lock.
type ReleaseRequest struct {
	Name ClaimName `json:"name"`
	// On is the claim's home. Default: this machine.
	On Machine `json:"on,omitempty"`
	// Session is the holder. Default: the caller's.
	Session string `json:"session,omitempty"`
	// PID is the holder, if that is a process.
	PID int `json:"pid,omitempty"`
	// Force frees the claim whoever holds it.
	Force bool `json:"force,omitempty"`
}

// holder returns the field that names the session that holds the claim, or nil if the request needs none.
func (r *ReleaseRequest) holder() *string {
	if r.Force || r.PID != 0 {
		return nil
	}
	return orSelf(&r.Session)
}

// orSelf gives a field that names a session its default.
func orSelf(session *string) *string {
	*session = cmp.Or(*session, Self)
	return session
}

// Released answers a ReleaseRequest.
type Released struct {
	Name ClaimName `json:"name"`
	// Released is false if nobody held the claim.
	Released bool `json:"released"`
}

var releaseVerb = wire.Declare[ReleaseRequest, Released]("release", "`{name, released}`").OnSession((*ReleaseRequest).holder, wire.Refused)

// Release frees a lock. It fails with ErrClaimed if another holds it. If the claim's home is out of reach, the error is
// ErrUnavailable; the holder has then given the lock up all the same, and the home frees it later.
func (c *Client) Release(ctx context.Context, request ReleaseRequest) (Released, error) {
	return call(ctx, c, releaseVerb, request)
}

// ClaimsRequest asks for the locks that are held.
type ClaimsRequest struct {
	// On keeps to the locks whose home is this machine.
	On Machine `json:"on,omitempty"`
}

var claimsVerb = wire.Declare[ClaimsRequest, []Claim]("claims", "Claims")

// Claims returns by name the held locks whose home is this machine, and then those with another home that are held here.
func (c *Client) Claims(ctx context.Context) ([]Claim, error) { return c.ClaimsOn(ctx, "") }

// ClaimsOn returns by name the held locks whose home is a machine. With no machine it is Claims.
func (c *Client) ClaimsOn(ctx context.Context, home Machine) ([]Claim, error) {
	return call(ctx, c, claimsVerb, ClaimsRequest{On: home})
}

// Claim is the view of a named lock.
type Claim struct {
	Name ClaimName `json:"name"`
	// Home is the machine that keeps the claim, and Machine is the holder's.
	Home    Machine `json:"home"`
	Machine Machine `json:"machine"`
	// Token is higher than that of every earlier holder.
	Token uint64 `json:"token"`
	// The holder is a session or a process. Holder is the session's name, or the process's program.
	SessionID SessionID `json:"sessionId"`
	PID       *int      `json:"pid"`
	Holder    Text      `json:"holder"`
	// ExecutionState and StateReason are the holder's. Only Gone lets the claim pass on.
	ExecutionState ExecutionState `json:"executionState"`
	StateReason    string         `json:"stateReason"`
	ClaimedAt      Time           `json:"claimedAt"`
}
