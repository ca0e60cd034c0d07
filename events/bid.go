package events

// A claim is kept in the log of one machine, its home. A bid is what a holder on another machine asks for it with.
// All of these events are logged on BusSession: BidWithdrawn by the home, and the others by the holder's machine.

// BidID identifies one bid. A bid wins at most one token.
type BidID string

// Bidder is a holder on another machine, as a claim's home knows it. The hub proves its Machine, which states the rest.
type Bidder struct {
	Machine Machine `msgpack:"m,omitempty" json:"machine"`
	Bid     BidID   `msgpack:"b,omitempty" json:"bid"`
	// The holder is a session or a process. Label is the session's name unless that is private, or the process's program.
	Session SessionID `msgpack:"s,omitempty" json:"sessionId,omitempty"`
	PID     int       `msgpack:"p,omitempty" json:"pid,omitempty"`
	Label   string    `msgpack:"l,omitempty" json:"label,omitempty"`
}

// BidMade is logged before a home is asked for a claim, so that the home can be told to withdraw
// the bid even if its answer is lost, or the caller or this daemon dies.
type BidMade struct {
	ID   BidID     `msgpack:"id" json:"id"`
	Home Machine   `msgpack:"h" json:"home"`
	Name ClaimName `msgpack:"n" json:"name"`
	// Session is to hold the claim, or if that is empty Process, which runs Program.
	Session SessionID `msgpack:"s,omitempty" json:"sessionId,omitempty"`
	Process Process   `msgpack:"p,omitempty" json:"process,omitzero"`
	Program string    `msgpack:"g,omitempty" json:"program,omitempty"`
}

// BidWon says that the home has granted the claim. It is logged before the caller is told.
type BidWon struct {
	ID    BidID  `msgpack:"id" json:"id"`
	Token uint64 `msgpack:"t" json:"token"`
}

// BidGivenUp says that a bid will never count here again, and that its home must be told to withdraw it.
type BidGivenUp struct {
	ID BidID `msgpack:"id" json:"id"`
}

// BidClosed forgets a bid of which its home need not or cannot be told.
type BidClosed struct {
	ID BidID `msgpack:"id" json:"id"`
}

// BidWithdrawn frees the claim that a bid holds, if it holds one, and keeps the bid from winning later.
type BidWithdrawn struct {
	Machine Machine `msgpack:"m" json:"machine"`
	ID      BidID   `msgpack:"id" json:"id"`
}

func (BidMade) kind() Kind      { return "bid_made" }
func (BidWon) kind() Kind       { return "bid_won" }
func (BidGivenUp) kind() Kind   { return "bid_given_up" }
func (BidClosed) kind() Kind    { return "bid_closed" }
func (BidWithdrawn) kind() Kind { return "bid_withdrawn" }

func init() { register(BidMade{}, BidWon{}, BidGivenUp{}, BidClosed{}, BidWithdrawn{}) }
