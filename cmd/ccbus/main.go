// Command ccbus is the command line of the bus, and its daemon.
//
// Each command is a file with a function that returns it, listed in root.go.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// deferCollection spares a start the many garbage collections of a small heap that only grows.
func deferCollection() {
	usual := debug.SetGCPercent(400)
	time.AfterFunc(time.Second, func() { debug.SetGCPercent(usual) })
}

func main() {
	deferCollection()
	// The first signal lets the command tidy up. A second ends the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)

	a := &app{stdin: os.Stdin, stdout: display.Open(os.Stdout), stderr: display.Open(os.Stderr)}
	os.Exit(a.run(ctx, os.Args[1:]))
}
