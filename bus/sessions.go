package bus

import (
	"context"
	"encoding/json"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// Filter selects sessions. The zero value selects those that are alive, have messages waiting or were active in the last day.
type Filter struct {
	// All selects old and archived sessions too.
	All bool `json:"all,omitempty"`
	// Repo is an absolute folder. It selects the sessions in its repository, all
	// worktrees included, or below the folder if it is in none.
	Repo string `json:"repo,omitempty"`
	// Machine selects the sessions of one machine. A name that is neither this one's nor a member's is refused with ErrBadRequest.
	Machine Machine `json:"machine,omitempty"`
	// State selects the sessions in one state, however old.
	State ExecutionState `json:"state,omitempty"`
	// Limit is the most sessions to return. Zero: all.
	Limit int `json:"limit,omitempty"`
}

var listVerb = wire.Declare[Filter, []Session]("ls", "Sessions")

// List returns sessions, the most recently active first. Like every answer, it
// covers all that was on disk when it was called.
func (c *Client) List(ctx context.Context, filter Filter) ([]Session, error) {
	return call(ctx, c, listVerb, filter)
}

// SessionRequest names the session that a verb acts on.
type SessionRequest struct {
	Session string `json:"session"`
}

func (r *SessionRequest) session() *string { return &r.Session }

// SessionDetail is a session with what git says about its folder.
type SessionDetail struct {
	Session
	// UnpushedCommits counts the commits that are on no remote. It is nil where
	// the folder is no repository, or git cannot say.
	UnpushedCommits *int `json:"unpushedCommits"`
}

var showVerb = wire.Declare[SessionRequest, SessionDetail]("show", "The session, with `unpushedCommits`").OnSession((*SessionRequest).session, wire.ForAnyMember)

// Get returns one session.
func (c *Client) Get(ctx context.Context, session string) (SessionDetail, error) {
	return call(ctx, c, showVerb, SessionRequest{session})
}

// Condition is a state of a session that can be waited for.
type Condition string

// The conditions of Wait.
const (
	// UntilAlive also takes a name that has not been seen yet.
	UntilAlive Condition = "alive"
	// UntilIdle: the session is between turns. Messages may still be on their way.
	UntilIdle Condition = "idle"
	// UntilDrained: nothing is left that would wake the session. Its last turn may have failed.
	UntilDrained Condition = "drained"
	// UntilGone: every process known for the session has ended.
	UntilGone Condition = "gone"
)

// WaitRequest asks to wait for a session.
type WaitRequest struct {
	Session string    `json:"session"`
	Until   Condition `json:"until"`
	// Timeout ends the wait with ErrTimeout. Zero: none.
	Timeout Duration `json:"timeout,omitempty"`
}

var waitVerb = wire.Declare[WaitRequest, Session]("wait", "The session")

// Wait returns the session once it meets the condition.
func (c *Client) Wait(ctx context.Context, request WaitRequest) (Session, error) {
	return callWithin(ctx, c, waitVerb, &request, &request.Timeout)
}

// LogEntry is one event of a session. Kinds and fields are versioned, not frozen.
type LogEntry struct {
	// Seq numbers the frame that holds the event.
	Seq uint64 `json:"seq"`
	// At is when the daemon logged the event.
	At    Time            `json:"at"`
	Kind  string          `json:"kind"`
	Event json.RawMessage `json:"event"`
}

// PageRequest asks for part of a session's log or receipts.
type PageRequest struct {
	Session string `json:"session"`
	// After is the last LogEntry.Seq, or the number of receipts, that the caller has.
	After uint64 `json:"after,omitempty"`
	// Limit bounds the frames or receipts returned. Zero: all.
	Limit int `json:"limit,omitempty"`
}

func (r *PageRequest) session() *string { return &r.Session }

const (
	receiptsInPage = 200
	// A page of the log is sized by the one before it. Each frame may hold a body, of which an answer makes about ten copies.
	leastFramesInPage, mostFramesInPage, bytesInPage = 15, 79, 4 << 20
)

var logVerb = wire.Declare[PageRequest, []LogEntry]("log", "The events after that `seq`").OnSession((*PageRequest).session, wire.Refused)

// Log returns a session's events, oldest first.
func (c *Client) Log(ctx context.Context, session string) ([]LogEntry, error) {
	return pages(ctx, c, logVerb, PageRequest{Session: session, Limit: leastFramesInPage}, func(page []LogEntry, next *PageRequest) {
		size := 1
		for _, e := range page {
			next.After, size = e.Seq, size+len(e.Event)
		}
		next.Limit = min(max(next.Limit*bytesInPage/size, leastFramesInPage), mostFramesInPage)
	})
}

// pages collects a list whose whole may be too long for one answer.
func pages[T any](ctx context.Context, c *Client, verb wire.Typed[PageRequest, []T], request PageRequest, advance func(page []T, next *PageRequest)) ([]T, error) {
	all := []T{}
	for {
		page, err := call(ctx, c, verb, request)
		if err != nil {
			return nil, err
		}
		all = append(all, page...)
		if len(page) < request.Limit {
			return all, nil
		}
		advance(page, &request)
	}
}
