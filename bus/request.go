package bus

import (
	"context"
	"maps"
	"os"
	"slices"
)

// Caller says where a request comes from. The daemon works out from it which
// session is the sender, on each call.
type Caller struct {
	// SessionID names the session outright.
	SessionID SessionID `json:"sessionId,omitempty"`
	// Name stands for a sender that is no session. Default: user@machine.
	Name string `json:"name,omitempty"`
	// As is the name that the caller's messages are from, in a session too. It is cut to 200 characters.
	As string `json:"as,omitempty"`
	// PID is the calling process, whose ancestors may be a session's.
	PID int `json:"pid,omitempty"`
	// Env holds the identity variables that the clients set for their commands, and the PATH for a session
	// that the caller wakes. If Env has no PATH, a woken session gets the daemon's. PWD is the folder from
	// which a session's relative folder is taken. Without it, that is the folder of the caller's session.
	Env map[string]string `json:"env,omitempty"`
}

// IdentityVariables are the variables by which clients tell a command its session.
// A Client learns those of any further client from the daemon.
var IdentityVariables = []string{
	"CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_PID", "CLAUDE_CODE_SESSION_ID", "COPILOT_AGENT_SESSION_ID", "CODEX_THREAD_ID",
}

// ThisProcess describes the calling process. It is the default Caller.
func ThisProcess() Caller {
	caller := Caller{PID: os.Getpid(), Env: map[string]string{}}
	for _, name := range append([]string{"PATH"}, IdentityVariables...) {
		if value := os.Getenv(name); value != "" {
			caller.Env[name] = value
		}
	}
	if dir, err := os.Getwd(); err == nil {
		caller.Env["PWD"] = dir
	}
	return caller
}

type (
	callerKey   struct{}
	senderKey   struct{}
	progressKey struct{}
)

// WithCaller makes the calls that use the returned context on behalf of caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// WithSender sets the caller's As for the calls that use the returned context, and leaves the rest of it as
// it is. A program that keeps to one name finds its messages again after a restart, with Sent.
func WithSender(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, senderKey{}, name)
}

// caller returns who makes a call. If that is this process, it adds the identity
// variables of the clients that the daemon knows and this package does not.
func (c *Client) caller(ctx context.Context) Caller {
	caller, given := ctx.Value(callerKey{}).(Caller)
	if !given {
		caller = ThisProcess()
	}
	if name, _ := ctx.Value(senderKey{}).(string); name != "" {
		caller.As = name
	}
	if caller.PID == os.Getpid() && caller.Env != nil {
		caller.Env = maps.Clone(caller.Env)
		for _, name := range *c.identityVariables.Load() {
			if value := os.Getenv(name); value != "" && !slices.Contains(IdentityVariables, name) {
				caller.Env[name] = value
			}
		}
	}
	return caller
}

// Progress is news of a call that has not returned yet. One field is set.
type Progress struct {
	// Scan: the call waits for a first scan.
	Scan *Scan `json:"scan,omitempty"`
	// Receipt: an awaited message was stored, or has changed.
	Receipt *Receipt `json:"receipt,omitempty"`
	// Task: an awaited task as it is, or after a change.
	Task *Task `json:"task,omitempty"`
	// Step: a wait has reached this step, in words for a person.
	Step string `json:"step,omitempty"`
}

// Scan counts the sessions that are being read.
type Scan struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

// WithProgress has the calls that use the returned context tell report of their
// progress, on the calling goroutine.
func WithProgress(ctx context.Context, report func(Progress)) context.Context {
	return context.WithValue(ctx, progressKey{}, report)
}
