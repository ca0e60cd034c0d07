package bus

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"
)

// Caller says where a request comes from. The daemon works out from it which
// session is the sender, on each call.
type Caller struct {
	// SessionID names the session outright.
	SessionID SessionID `json:"sessionId,omitempty"`
	// Name stands for a sender that is no session. Default: user@machine.
	Name string `json:"name,omitempty"`
	// PID is the calling process, whose ancestors may be a session's.
	PID int `json:"pid,omitempty"`
	// Env holds the identity variables that the clients set for their commands, and
	// the PATH for a session that the caller wakes. Without one, that gets the daemon's.
	Env map[string]string `json:"env,omitempty"`
}

// IdentityVariables are the variables by which clients tell a command its session.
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
	return caller
}

type (
	callerKey   struct{}
	progressKey struct{}
)

// WithCaller makes the calls that use the returned context on behalf of caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// Progress is news of a call that has not returned yet. One field is set.
type Progress struct {
	// Scan: the call waits for a first scan.
	Scan *Scan `json:"scan,omitempty"`
	// Receipt: an awaited message was stored, or has changed.
	Receipt *Receipt `json:"receipt,omitempty"`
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

// Duration is a time.Duration that is a string in JSON, such as "90s" or "8d".
type Duration time.Duration

var leadingDays = regexp.MustCompile(`^([0-9]{1,5})d(.*)$`)

// MarshalJSON writes the duration as time.Duration prints it.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).String()) }

// UnmarshalJSON reads what time.ParseDuration does, with whole days in front.
func (d *Duration) UnmarshalJSON(data []byte) error {
	text := "0s"
	bad := fmt.Errorf(`%.40s is no duration: write one like "90s", "2h" or "8d"`, data)
	if json.Unmarshal(data, &text) != nil {
		return bad
	}
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[1])
		text = strconv.Itoa(24*days) + "h" + match[2]
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return bad
	}
	*d = Duration(parsed)
	return nil
}

// countdown returns what is left of d at each call. A request that is repeated
// after a restart so keeps its deadline.
func (d Duration) countdown() func() Duration {
	start := time.Now()
	return func() Duration {
		if d == 0 {
			return 0
		}
		return max(d-Duration(time.Since(start)), Duration(time.Millisecond))
	}
}
