package mcpserver

import (
	"context"
	"errors"
	"time"

	"github.com/ccbus/ccbus/bus"
)

// standing is a barrier that may outlast the call that raised it. If each call's time-out ended the
// barrier, mail could get in between two calls, and each call would send the final message again.
type standing struct {
	giveUp context.CancelFunc
	// steps holds the latest progress that no call has reported yet.
	steps chan bus.Progress
	// done is closed once result and err are set.
	done   chan struct{}
	result bus.BarrierResult
	err    error
}

func raise(ctx context.Context, c *bus.Client, request bus.BarrierRequest) *standing {
	b := &standing{steps: make(chan bus.Progress, 1), done: make(chan struct{})}
	ctx, b.giveUp = context.WithCancel(bus.WithProgress(context.WithoutCancel(ctx), func(p bus.Progress) {
		select {
		case <-b.steps:
		default:
		}
		b.steps <- p
	}))
	go func() {
		defer close(b.done)
		defer b.giveUp()
		b.result, b.err = c.Barrier(ctx, request, nil)
	}()
	return b
}

// outdated reports whether the barrier has ended with a result that no longer says how the session of a name or an id
// stands: it passed and that session has moved on or is now another, or it was ended by an unseal.
func (b *standing) outdated(ctx context.Context, c *bus.Client, session string) (bool, error) {
	select {
	case <-b.done:
	default:
		return false, nil
	}
	if !b.result.OK {
		return b.result.Reason == bus.BarrierUnsealed, nil
	}
	passed := bus.Session{SessionID: b.result.SessionID, Machine: b.result.Machine}.Address()
	now, err := c.Get(ctx, session)
	if err == nil && now.SupersededBy != "" { // The barrier may have followed a /clear.
		now, err = c.Get(ctx, passed)
	}
	return now.Address() != passed || !now.IsSealed || !now.IsDrained || now.QueueGeneration != b.result.Generation || now.SupersededBy != "", err
}

// barrier raises a barrier, or takes up the one that an earlier call with the same terms left standing.
func (s *server) barrier(ctx context.Context, c *bus.Client, in barrierArgs) (bus.BarrierResult, error) {
	terms := bus.BarrierRequest{Session: in.SessionID, Final: in.Final, Expect: in.Expect, RequirePushed: in.RequirePushed, RequireClean: in.RequireClean, ID: in.ID}
	b, found := s.barriers.get(terms)
	if found {
		outdated, err := b.outdated(ctx, c, in.SessionID)
		if err != nil {
			return bus.BarrierResult{}, err
		}
		found = !outdated
	}
	var callEnds <-chan time.Time
	if limit := s.limit(ctx, in); limit != 0 {
		callEnds = time.After(time.Duration(limit))
	}
	if s.barriers.remove(terms, b); !found {
		request := terms
		if request.Timeout = in.Timeout; in.Timeout != 0 {
			callEnds = nil // The daemon ends the barrier, and says what it was waiting for.
		}
		b = raise(ctx, c, request)
	}

	for step := "the session is not drained yet"; ; {
		select {
		case p := <-b.steps:
			step = describe(p)
			report(ctx, p)
			continue
		case <-b.done:
			if b.result.Reason == bus.BarrierTimeout {
				return b.result, advised{b.err, "The barrier has lifted its seal. Another call starts anew, and sends final again. Without a timeout it stays up between calls."}
			}
			return b.result, b.err
		case <-callEnds:
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				b.giveUp()
				<-b.done
				return b.result, b.err
			}
		}
		s.barriers.put(terms, b)
		return bus.BarrierResult{}, advised{
			bus.Errorf(bus.CodeTimeout, "the barrier has not passed yet, so do not merge: %s", step),
			"The barrier and its seal stay up. Call barrier again with the same arguments to go on waiting; final is sent only once. To give up, call unseal_session.",
		}
	}
}
