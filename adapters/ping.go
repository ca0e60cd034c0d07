package adapters

import (
	"context"

	"github.com/ccbus/ccbus/events"
)

// Pinger is the part of an [Adapter] that shows whether a session's process is running. A process that is stopped by
// Ctrl-Z, a debugger or a frozen container is alive and looks idle, but leaves its socket unread until it goes on.
type Pinger interface {
	// Ping asks a live session's process for an answer, by the way that a delivery takes, and waits for it until
	// ctx ends. It must have no effect on the session. It succeeds at once if that way can hold no unread message.
	Ping(ctx context.Context, id events.SessionID, cursor events.Cursor) error
}
