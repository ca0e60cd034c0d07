package claudesim

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	duplicateWindow = 30 * time.Second
	rateBurst       = 30
	rateRefill      = 2 * time.Second
	maxQueuedPeers  = 50
)

// Guard decides which peer messages one process drops, with the time passed in. The zero
// value is ready to use.
type Guard struct{ senders map[string]*sender }

type sender struct {
	limiter  *rate.Limiter
	lastText string
	lastAt   time.Time
}

// Check returns why a message is dropped, or "" if it is accepted. queued is
// the number of peer messages waiting. The client does not drop a message for a repeated id.
func (g *Guard) Check(at time.Time, msg Message, queued int) DropReason {
	if g.senders == nil {
		g.senders = map[string]*sender{}
	}
	s := g.senders[msg.From]
	if s == nil {
		s = &sender{limiter: rate.NewLimiter(rate.Every(rateRefill), rateBurst)}
		g.senders[msg.From] = s
	}
	switch {
	case msg.Text == s.lastText && at.Sub(s.lastAt) < duplicateWindow:
		return Duplicate
	case !s.limiter.AllowN(at, 1):
		return RateLimited
	case queued >= maxQueuedPeers:
		return QueueFull
	}
	s.lastText, s.lastAt = msg.Text, at
	return ""
}
