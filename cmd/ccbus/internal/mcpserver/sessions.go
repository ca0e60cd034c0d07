package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ccbus/ccbus/bus"
)

const sessionStates = `executionState:
- running: a turn or a subagent is at work.
- waiting: blocked on a person; see waitingFor.
- idle: alive, between turns. It does not show that the last turn succeeded (see lastTurnOutcome) or that nothing is queued (see isDrained).
- dormant: no process, but its app can bring it back. Not dead.
- gone: every process of it has ended. It does not show that its work was finished.
- unknown: ccbus cannot tell, and stateReason says why. It may well be at work.
attention "stalled": nothing has moved for a long time; see stall. "question": the agent waits for an answer, which any message gives; see question.`

type sessionArgs struct {
	SessionID string `json:"session_id" jsonschema:"A session's id, unique id prefix of 8 characters or more, alias (local_...) or name; self; task:NAME; or branch:NAME or a folder, for the one live session there"`
}

type listSessionsArgs struct {
	IncludeArchived bool               `json:"include_archived,omitempty" jsonschema:"Include archived sessions"`
	Limit           count              `json:"limit,omitempty" jsonschema:"The most sessions to return. Default: 20"`
	Repo            string             `json:"repo,omitempty" jsonschema:"Only sessions in this folder's repository, all worktrees included"`
	Machine         bus.Machine        `json:"machine,omitempty" jsonschema:"Only sessions of this machine"`
	State           bus.ExecutionState `json:"state,omitempty" jsonschema:"Only sessions in this state"`
}

type sessionList struct {
	Sessions []bus.Session `json:"sessions"`
	HasMore  bool          `json:"hasMore" jsonschema:"Some are left out, and next says how to get them"`
}

type waitArgs struct {
	sessionArgs
	Until   bus.Condition `json:"until"`
	Timeout bus.Duration  `json:"timeout,omitempty" jsonschema:"Stop waiting after this long, such as 90s or 2h. Default: 50s"`
}

func (a waitArgs) timeout() bus.Duration { return a.Timeout }

func (s *server) addSessionTools() {
	add(s, tool{"list_sessions", "List sessions", reads,
		"Lists the other coding-agent sessions, of every client, the most recently active first. " +
			"When hasMore is true, a session that is not listed may still be alive. get_session has more fields.\n" + sessionStates,
	}, s.listSessions)

	add(s, tool{"get_session", "Get a session", reads,
		"Gives one session, with how its last turn ended, what it has queued and its count of unpushed commits.\n" + sessionStates,
	}, ofSession((*bus.Client).Get))

	add(s, tool{"wait_for_session", "Wait for a session", reads, `Waits until a session is:
- alive: it has a process. This takes a name not seen yet, for a worker that is starting.
- idle: between turns. Messages may still be on their way to it.
- drained: nothing is left that would wake it. Its last turn may have failed, and a new message can still arrive: before a merge use barrier.
- gone: every process of it has ended.`,
	}, func(ctx context.Context, c *bus.Client, in waitArgs) (bus.Session, error) {
		return c.Wait(ctx, bus.WaitRequest{Session: in.SessionID, Until: in.Until, Timeout: s.limit(ctx, in)})
	})
}

func (s *server) listSessions(ctx context.Context, c *bus.Client, in listSessionsArgs) (sessionList, error) {
	self, err := c.Get(ctx, bus.Self)
	if err != nil && !errors.Is(err, bus.ErrUnknownSession) && !errors.Is(err, bus.ErrBadRequest) {
		return sessionList{}, err
	}
	repo, err := s.folder(in.Repo)
	if err != nil {
		return sessionList{}, err
	}
	limit := int(cmp.Or(in.Limit, defaultCount))
	for filter := (bus.Filter{All: true, Repo: repo, Machine: in.Machine, State: in.State, Limit: limit + 2}); ; filter.Limit *= 2 {
		sessions, err := c.List(ctx, filter)
		if err != nil {
			return sessionList{}, err
		}
		whole := len(sessions) < filter.Limit
		sessions = slices.DeleteFunc(sessions, func(s bus.Session) bool {
			return s.IsArchived && !in.IncludeArchived || s.SessionID == self.SessionID && s.Machine == self.Machine
		})
		if whole || len(sessions) > limit {
			return sessionList{sessions[:min(limit, len(sessions))], len(sessions) > limit}, nil
		}
	}
}

// folder resolves dir against the folder in which the client started the server. An empty dir stays empty.
func (s *server) folder(dir string) (string, error) {
	if dir == "" {
		return "", nil
	}
	dir, err := s.opts.Folder(dir)
	if err != nil {
		return "", bus.Errorf(bus.CodeBadRequest, "repo: %v", err)
	}
	return dir, nil
}
