package mcpserver

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// heartbeat keeps a quiet wait alive: clients abort a call that reports nothing.
const heartbeat = 20 * time.Second

// withProgress passes the daemon's progress on to an MCP client that asked for progress, until stop is called.
func withProgress(ctx context.Context, req *mcp.CallToolRequest) (_ context.Context, stop func()) {
	token := req.Params.GetProgressToken()
	if token == nil {
		return ctx, func() {}
	}
	say, stop := startReporter(func(n int, message string) {
		// If the client has hung up, the call's context ends.
		_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(n), Message: message})
	})
	pass := func(p bus.Progress) { say(describe(p)) }
	return context.WithValue(bus.WithProgress(ctx, pass), reporterKey{}, pass), stop
}

type reporterKey struct{}

// report passes on progress that came under another context than the call's.
func report(ctx context.Context, p bus.Progress) {
	if pass, ok := ctx.Value(reporterKey{}).(func(bus.Progress)); ok {
		pass(p)
	}
}

// startReporter calls notify for each report, and repeats the last report at every
// heartbeat. The calls are numbered from 1, and none is made after stop has returned.
func startReporter(notify func(n int, message string)) (report func(string), stop func()) {
	reports := make(chan string)
	var running sync.WaitGroup
	running.Go(func() {
		message, open := "waiting", true
		for n := 1; ; n++ {
			select {
			case message, open = <-reports:
			case <-time.After(heartbeat):
			}
			if !open {
				return
			}
			notify(n, message)
		}
	})
	return func(message string) { reports <- message }, func() {
		close(reports)
		running.Wait()
	}
}

func describe(p bus.Progress) string {
	switch {
	case p.Scan != nil:
		return fmt.Sprintf("reading sessions: %d of %d", p.Scan.Done, p.Scan.Total)
	case p.Receipt != nil:
		return display.Join(": ", fmt.Sprintf("message %s is %s", p.Receipt.MessageID, p.Receipt.State), string(p.Receipt.Detail))
	case p.Task != nil:
		return display.Join(": ", fmt.Sprintf("task %s is %s", p.Task.Name, p.Task.State), string(p.Task.Detail))
	}
	return p.Step
}
