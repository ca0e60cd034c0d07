// Command ccbus is the command line of the bus, and its daemon.
// The commands are in internal/commands, and what they share is in internal/cli.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/commands"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/demo"
)

// version is set by a release build: -ldflags "-X main.version=v1.2.3".
var version string

// deferCollection makes garbage collection rare for the first second. At start-up the heap
// is small and only grows, so collections would be frequent and would free little.
// The limit is for a daemon that loads many waiting bodies in that second.
//
// After that it collects twice as often as Go's default. What the daemon keeps of a long scan lies
// among that scan's garbage, so the less of that there is, the more memory can be given back.
func deferCollection() {
	usual, limit := debug.SetGCPercent(400), debug.SetMemoryLimit(250<<20)
	time.AfterFunc(time.Second, func() {
		debug.SetGCPercent(usual >> 1) // A shift leaves -1, for GOGC=off, as it is.
		debug.SetMemoryLimit(limit)
	})
}

func main() {
	demo.RunIfWorker()
	deferCollection()
	// The first signal lets the command tidy up. A second ends the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)

	a := cli.New(version)
	os.Exit(a.Run(ctx, commands.Root(a), os.Args[1:]))
}
