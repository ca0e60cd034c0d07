package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// BarrierState says how far a barrier has come.
type BarrierState string

// The states of a barrier. The last two are final.
const (
	// BarrierDraining: it waits until the session is drained and done.
	BarrierDraining BarrierState = "draining"
	// BarrierSuspended: the daemon has restarted. The seal stands, and nothing goes on until the request is repeated.
	BarrierSuspended BarrierState = "suspended"
	// BarrierActing: the checks have passed, and the holder runs its command.
	BarrierActing BarrierState = "acting"
	// BarrierConcluding: the command has run, and the barrier looks for a breach.
	BarrierConcluding BarrierState = "concluding"
	// BarrierForwarded: the session's own machine runs it, and has given no verdict yet.
	BarrierForwarded BarrierState = "forwarded"
	// BarrierSucceeded: it held to its end.
	BarrierSucceeded BarrierState = "succeeded"
	// BarrierFailed: it has a reason. Its seal was lifted, unless it is or was unverified.
	BarrierFailed BarrierState = "failed"
)

// Barrier is the view of a barrier that stands or has ended.
type Barrier struct {
	ID          BarrierID `json:"id"`
	SessionID   SessionID `json:"sessionId"`
	Machine     Machine   `json:"machine"`
	SessionName Text      `json:"sessionName"`
	// Holder is who raised it, and HolderPID the process whose end lifts it, if that is on this machine.
	Holder    Sender `json:"holder"`
	HolderPID *int   `json:"holderPid"`

	State BarrierState `json:"state"`
	// OK is nil until the barrier has ended.
	OK     *bool         `json:"ok"`
	Reason BarrierReason `json:"reason"`
	// Detail says what it waits for, or why it failed.
	Detail Text `json:"detail"`
	// Generation and Head are as in BarrierResult, once they are known.
	Generation uint64 `json:"generation"`
	Head       Text   `json:"head"`
	RaisedAt   Time   `json:"raisedAt"`
	EndedAt    Time   `json:"endedAt"`
}

// BarriersRequest asks for a list of barriers.
type BarriersRequest struct {
	// Since is how far back to look for those that have ended. Default: 7 days.
	Since Duration `json:"since,omitempty"`
}

var barriersVerb = wire.Declare[BarriersRequest, []Barrier]("barriers", "The barriers that stand, and those that have ended")

// Barriers returns the barriers on this machine's sessions, and those raised from here on another machine's,
// in the order in which they were raised. An ID that was used again is listed once for each time.
func (c *Client) Barriers(ctx context.Context, request BarriersRequest) ([]Barrier, error) {
	return call(ctx, c, barriersVerb, request)
}
