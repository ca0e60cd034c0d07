package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ccbus/ccbus/bus"
)

// patience is how long a call may take.
type patience struct {
	// wait is the timeout of a wait whose call gives none.
	wait time.Duration
	// grace is how long the daemon then has to report that the wait has timed out.
	grace time.Duration
}

// defaultPatience ends a call before any client does. The MCP SDK for JavaScript gives up after 60 seconds. Claude
// Code moves a call to the background after 120, Copilot CLI gives up after 180 without progress, and Codex after 300.
var defaultPatience = patience{wait: 50 * time.Second, grace: 5 * time.Second}

// waiter is the arguments of a tool that takes a timeout.
type waiter interface{ timeout() bus.Duration }

type unhurriedKey struct{}

// unhurried marks the call of a program that asks for progress. That keeps its own time-out away, so it needs no default one.
func unhurried(ctx context.Context) context.Context {
	return context.WithValue(ctx, unhurriedKey{}, true)
}

func isUnhurried(ctx context.Context) bool { return ctx.Value(unhurriedKey{}) != nil }

// limit returns the timeout of a wait, or zero for none.
func (p patience) limit(ctx context.Context, args waiter) bus.Duration {
	if isUnhurried(ctx) {
		return args.timeout()
	}
	return cmp.Or(args.timeout(), bus.Duration(p.wait))
}

// bounded ends any call soon after its wait should have ended: the daemon may be suspended, or still in its first scan.
func (p patience) bounded(ctx context.Context, args any) (context.Context, context.CancelFunc) {
	if isUnhurried(ctx) {
		return context.WithCancel(ctx)
	}
	longest := p.wait
	if args, ok := args.(waiter); ok {
		longest = max(longest, time.Duration(args.timeout()))
	}
	return context.WithTimeout(ctx, longest+p.grace)
}

// timedOut reports whether a wait or its whole call ran out of time.
func timedOut(err error) bool {
	return errors.Is(err, bus.ErrTimeout) || errors.Is(err, context.DeadlineExceeded)
}

// explained gives a time-out its code, and advice if the tool gave none.
func explained(err error) error {
	if !timedOut(err) {
		return err
	}
	advice, ok := errors.AsType[advised](err)
	if !ok {
		advice = advised{err, "Call this tool again with the same arguments to go on waiting."}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		advice.error = bus.Errorf(bus.CodeTimeout, "timed out: the daemon has not answered yet; it may be busy reading the sessions' files")
	}
	return advice
}
