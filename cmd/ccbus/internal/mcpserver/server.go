// Package mcpserver offers the bus to agents as MCP tools.
package mcpserver

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ccbus/ccbus/bus"
)

const instructions = `ccbus sees every coding-agent session on this machine, and on those that share its hub, and carries messages between them.
Only a receipt in state "acked" shows that the turn which carried a message completed, and even that does not show that the work is right: read the reply.
Only executionState "gone" shows that a session has ended. "idle", "dormant" and "unknown" do not.
The bus keeps and retries a message that is not final, through usage limits too: wait for it with get_receipts, and do not send it again.
Before you merge or take over a session's work, pass its barrier.
To have new workers do jobs that ccbus checks and merges, use add_tasks.
A result leaves out fields that are null, and flags and counts that say nothing.
A wait ends after 50 seconds, and a long result is cut. The field "next" of the result then says how to go on.`

// Options say how the server reaches the bus.
type Options struct {
	Version string
	// Connect is called by the first tool call, and by later ones until it succeeds.
	Connect func(context.Context) (*bus.Client, error)
	// Process describes the server's own process, a child of the agent's client.
	Process bus.Caller
	// Identify corrects a copy of Process.Env for one call, given the call's _meta, and
	// returns the session if the call names one.
	Identify func(env map[string]string, meta map[string]any) bus.SessionID
	// Folder returns the full path of a folder that must exist, as the flag --repo does.
	Folder func(typed string) (string, error)
	// Escape returns a text in which no tag can pass for a client's own. Every text that a model may read goes through it.
	Escape func(text string) string
	// Agents are the names of the MCP clients that are known to show a result to a model.
	Agents []string
}

type server struct {
	opts Options
	mcp  *mcp.Server
	patience

	shelf shelf
	// barriers are those whose last call has timed out, by their terms.
	barriers table[bus.BarrierRequest, *standing]
	// cutShort has the key of each message whose call ended before the caller wanted it to.
	cutShort table[sendDigest, string]

	mu     sync.Mutex
	client *bus.Client
}

// Serve answers one MCP client until it hangs up or ctx ends.
func Serve(ctx context.Context, transport mcp.Transport, opts Options) error {
	return newServer(opts, defaultPatience).serve(ctx, transport)
}

func newServer(opts Options, p patience) *server {
	self := mcp.InitializeResult{
		ServerInfo:   &mcp.Implementation{Name: "ccbus", Version: opts.Version},
		Instructions: instructions, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	}
	s := &server{opts: opts, patience: p, mcp: mcp.NewServer(self.ServerInfo, &mcp.ServerOptions{Instructions: self.Instructions, Capabilities: self.Capabilities})}
	s.addSessionTools()
	s.addMessageTools()
	s.addReceiptTools()
	s.addJobTools()
	s.addMoveTools()
	s.addTaskTools()
	s.addCoordinationTools()
	s.addAccountTools()
	s.addReportTool()
	s.addAlertTools()
	s.addWakeTool()
	s.addMoreTool()
	s.mcp.AddReceivingMiddleware(s.codeBadArguments, allowSecondHandshake(self))
	return s
}

// serve closes the connection to the daemon when it ends, which lifts the barriers that still stand.
func (s *server) serve(ctx context.Context, transport mcp.Transport) error {
	defer s.disconnect()
	return s.mcp.Run(ctx, transport)
}

func (s *server) connect(ctx context.Context) (client *bus.Client, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil {
		s.client, err = s.opts.Connect(ctx)
	}
	return s.client, err
}

func (s *server) disconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil {
		s.client.Close()
	}
}

// reader is who gets a call's result.
type reader int

const (
	// model is an agent's model, whose client may show it the structured content in place of the text.
	model reader = iota
	// program is any other client. It gets the structured content whole, and only the text is made fit for a model.
	program
)

func (s *server) readerOf(req *mcp.CallToolRequest) reader {
	if client := req.ClientInfo(); client != nil && slices.Contains(s.opts.Agents, client.Name) {
		return model
	}
	return program
}

// caller says who makes one call.
func (s *server) caller(req *mcp.CallToolRequest) bus.Caller {
	caller := s.opts.Process
	caller.Env = map[string]string{}
	maps.Copy(caller.Env, s.opts.Process.Env)
	if s.readerOf(req) == model {
		delete(caller.Env, "PWD") // An agent means the folder of its session, which may have changed since this server started.
	}
	caller.SessionID = cmp.Or(s.opts.Identify(caller.Env, req.Params.Meta), caller.SessionID)
	return caller
}
