package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/config/paths"
)

// failure is the text of a call that failed.
type failure[Out any] struct {
	notes
	Result *Out `json:"result"`
}

const anAgent = "agent"

// rig is a daemon with simulated sessions.
type rig struct {
	t      *testing.T
	ctx    context.Context
	box    *sandbox.Sandbox
	daemon *daemontest.Daemon
	// patience is that of the servers that are started from now on, and client is the name of their clients.
	patience patience
	client   string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), livetest.Timeout)
	t.Cleanup(cancel)
	box := livetest.Sandbox(t)
	return &rig{t, ctx, box, daemontest.Start(t, box), patience{livetest.Timeout, livetest.Timeout}, anAgent}
}

func (r *rig) session(name string) *claudesim.Session {
	r.t.Helper()
	s, err := claudesim.Start(r.box, claudesim.Options{Name: name})
	livetest.Must(r.t, err)
	r.t.Cleanup(func() { livetest.Must(r.t, s.Close()) })
	return s
}

// agent is an MCP client of one server.
type agent struct {
	t   *testing.T
	ctx context.Context
	*mcp.ClientSession
	progress chan string
}

// agentIn starts a server with the environment that Claude Code gives its MCP servers.
func (r *rig) agentIn(s *claudesim.Session) *agent {
	return r.agent(bus.Caller{Env: map[string]string{
		"CLAUDE_CODE_MESSAGING_SOCKET": s.Entry().Socket, "CLAUDE_CODE_SESSION_ID": s.ID(),
	}})
}

func (r *rig) agent(process bus.Caller) *agent {
	return startAgent(r.ctx, r.t, r.client, r.patience, Options{Process: process, Connect: func(ctx context.Context) (*bus.Client, error) {
		return bus.Connect(ctx, bus.Options{Home: r.box.BusHome, NoStart: true})
	}})
}

func startAgent(ctx context.Context, t *testing.T, name string, p patience, opts Options) *agent {
	t.Helper()
	opts.Escape, opts.Agents = adapters.EscapeTags, []string{anAgent}
	opts.Identify, opts.Folder = catalog.MCPCaller, paths.Folder
	a := &agent{t: t, ctx: ctx, progress: make(chan string, 100)}
	near, far := mcp.NewInMemoryTransports()
	served := make(chan error)
	go func() { served <- newServer(opts, p).serve(context.WithoutCancel(ctx), far) }()
	client := mcp.NewClient(&mcp.Implementation{Name: name}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, n *mcp.ProgressNotificationClientRequest) { a.progress <- n.Params.Message },
	})
	var err error
	a.ClientSession, err = client.Connect(ctx, near, nil)
	livetest.Must(t, err)
	t.Cleanup(func() { livetest.Must(t, errors.Join(a.Close(), <-served)) })
	return a
}

func (a *agent) call(params *mcp.CallToolParams) *mcp.CallToolResult {
	a.t.Helper()
	result, err := a.CallTool(a.ctx, params)
	livetest.Must(a.t, err)
	structured, err := json.Marshal(result.StructuredContent)
	if err != nil || len(result.Content) != 1 || !json.Valid([]byte(text(result))) || max(len(text(result)), len(structured)) > 10_000 {
		a.t.Fatalf("%s gave %d and %d bytes, which do not fit a client or are not JSON: %.200s", params.Name, len(text(result)), len(structured), text(result))
	}
	return result
}

func text(result *mcp.CallToolResult) string { return result.Content[0].(*mcp.TextContent).Text }

// use calls a tool that must succeed, and returns its structured output.
func use[Out any](a *agent, name string, args object) Out {
	a.t.Helper()
	return output[Out](a.t, a.call(&mcp.CallToolParams{Name: name, Arguments: args}))
}

func output[Out any](t *testing.T, result *mcp.CallToolResult) (out Out) {
	t.Helper()
	if result.IsError {
		t.Fatalf("the tool failed: %s", text(result))
	}
	data, err := json.Marshal(result.StructuredContent)
	livetest.Must(t, errors.Join(err, json.Unmarshal(data, &out)))
	return out
}

// refused calls a tool that must fail with code.
func refused[Out any](a *agent, code bus.Code, name string, args object) (failed failure[Out]) {
	a.t.Helper()
	result := a.call(&mcp.CallToolParams{Name: name, Arguments: args})
	if !result.IsError || json.Unmarshal([]byte(text(result)), &failed) != nil || failed.Error.Code != code {
		a.t.Fatalf("%s gave %s, want the error %s", name, text(result), code)
	}
	return failed
}
