//go:build !linux

package proc

import "context"

// awaitExit returns at once, which leaves the Watcher to poll.
func awaitExit(context.Context, ID) {}
