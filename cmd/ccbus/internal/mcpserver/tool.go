package mcpserver

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ccbus/ccbus/bus"
)

// A tool's impact is one of these annotations, from which a client learns what the tool changes.
var (
	// reads changes nothing.
	reads = mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, DestructiveHint: new(false), OpenWorldHint: new(false)}
	// records changes the bus's own state. Repeating the call changes nothing more.
	records = mcp.ToolAnnotations{IdempotentHint: true, DestructiveHint: new(false), OpenWorldHint: new(false)}
	// withdraws is like records, but gives something up for good.
	withdraws = mcp.ToolAnnotations{IdempotentHint: true, DestructiveHint: new(true), OpenWorldHint: new(false)}
	// prompts makes another agent act, with that agent's own tools.
	prompts = mcp.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(true)}
)

type tool struct {
	name, title string
	impact      mcp.ToolAnnotations
	description string
}

type handler[In, Out any] = func(context.Context, *bus.Client, In) (Out, error)

// add offers run as a tool. If run returns both an error and a non-zero result, the client gets both.
func add[In, Out any](s *server, t tool, run handler[In, Out]) {
	addLocal(s, t, func(ctx context.Context, in In) (out Out, err error) {
		client, err := s.connect(ctx)
		if err != nil {
			return out, err
		}
		return run(ctx, client, in)
	})
}

// addLocal is add for a tool that needs no daemon.
func addLocal[In, Out any](s *server, t tool, run func(context.Context, In) (Out, error)) {
	t.impact.Title = t.title
	described := &mcp.Tool{
		Name: t.name, Title: t.title, Description: t.description, Annotations: &t.impact,
		InputSchema: argumentSchema[In](), OutputSchema: resultSchema[Out](),
	}
	mcp.AddTool(s.mcp, described, func(ctx context.Context, req *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		ctx, stop := withProgress(bus.WithCaller(ctx, s.caller(req)), req)
		defer stop()
		to := s.readerOf(req)
		if to == program && req.Params.GetProgressToken() != nil {
			ctx = unhurried(ctx)
		}
		ctx, cancel := s.bounded(ctx, in)
		defer cancel()
		out, err := run(ctx, in)
		return s.result(to, out, explained(err))
	})
}

// ofSession makes a tool of a method of the client that takes only a session.
func ofSession[Out any](method func(*bus.Client, context.Context, string) (Out, error)) handler[sessionArgs, Out] {
	return func(ctx context.Context, c *bus.Client, in sessionArgs) (Out, error) {
		return method(c, ctx, in.SessionID)
	}
}

// ofMessage makes a tool of a method of the client that takes only a message id.
func ofMessage[Out any](method func(*bus.Client, context.Context, bus.MessageID) (Out, error)) handler[messageArgs, Out] {
	return func(ctx context.Context, c *bus.Client, in messageArgs) (Out, error) {
		return method(c, ctx, in.MessageID)
	}
}
