package mcpserver

import (
	"context"
	"slices"

	"github.com/ccbus/ccbus/bus"
)

type barrierArgs struct {
	sessionArgs
	Final         string        `json:"final,omitempty" jsonschema:"A last message, sent once the session is drained. It must be acked"`
	Expect        string        `json:"expect,omitempty" jsonschema:"A whole line that the reply to final must have"`
	RequirePushed bool          `json:"require_pushed,omitempty" jsonschema:"Fail if a commit in the session's folder is on no remote"`
	RequireClean  bool          `json:"require_clean,omitempty" jsonschema:"Fail if a change there is not committed"`
	ID            bus.BarrierID `json:"id,omitempty" jsonschema:"A key of your own, by which to resume the barrier after a restart"`
	Timeout       bus.Duration  `json:"timeout,omitempty" jsonschema:"Give up and lift the seal after this long, such as 2m. Default: the call returns after 50s, and the barrier stays up for the next call"`
}

func (a barrierArgs) timeout() bus.Duration { return a.Timeout }

type barriersArgs struct {
	Since bus.Duration `json:"since,omitempty" jsonschema:"How far back to look for those that have ended. Default: 7d"`
}

type barrierList struct {
	Barriers []bus.Barrier `json:"barriers"`
	HasMore  bool          `json:"hasMore" jsonschema:"Some are left out, and next says how to get them"`
}

type releaseArgs struct {
	Name bus.ClaimName `json:"name" jsonschema:"The lock's name: any text that the sessions agree on, such as a branch or a path"`
	On   bus.Machine   `json:"on,omitempty" jsonschema:"The machine that keeps the lock, for one that several machines share. Default: this one"`
}

type claimArgs struct {
	releaseArgs
	SessionID string       `json:"session_id,omitempty" jsonschema:"The session that is to hold it. Default: yours"`
	Wait      bool         `json:"wait,omitempty" jsonschema:"Wait for it if another session holds it"`
	Timeout   bus.Duration `json:"timeout,omitempty" jsonschema:"Stop waiting after this long, such as 90s. Default: 50s"`
}

func (a claimArgs) timeout() bus.Duration { return a.Timeout }

type claimsArgs struct {
	On bus.Machine `json:"on,omitempty" jsonschema:"Only the locks that this machine keeps"`
}

type claimList struct {
	Claims  []bus.Claim `json:"claims"`
	HasMore bool        `json:"hasMore" jsonschema:"Some are left out, and next says how to get them"`
}

// addCoordinationTools leaves out two things that the CLI has. A barrier's command
// would get round the client's permission prompts, and a forced release is for a person.
func (s *server) addCoordinationTools() {
	add(s, tool{"barrier", "Seal a session and wait until it is done", prompts,
		"Call this before you merge a session's work. It seals the inbox and waits until every earlier message and all background work has ended. " +
			"It fails, and lifts its seal, if the last turn did not complete or a message went unanswered. " +
			"On success the seal stays until unseal_session: merge the commit in head. ok does not show that the work is right. " +
			"If enforced is false, a typed prompt can still get in: after the merge, check that the session's queueGeneration still equals generation.",
	}, s.barrier)

	add(s, tool{"list_barriers", "List the barriers", reads,
		"Lists the barriers that stand or have ended, newest first, with who holds each and how it ended.",
	}, func(ctx context.Context, c *bus.Client, in barriersArgs) (barrierList, error) {
		barriers, err := c.Barriers(ctx, bus.BarriersRequest{Since: in.Since})
		slices.Reverse(barriers)
		return barrierList{Barriers: barriers}, err
	})

	add(s, tool{"seal_session", "Seal a session's inbox", records,
		"Refuses new messages to a session. Earlier ones are still delivered, so this does not show that it has stopped: barrier does.",
	}, ofSession((*bus.Client).Seal))

	add(s, tool{"unseal_session", "Unseal a session's inbox", withdraws,
		"Lets messages into a session again. A barrier in progress on it fails, whoever raised it.",
	}, ofSession((*bus.Client).Unseal))

	add(s, tool{"claim", "Claim a named lock", records,
		"Takes a named lock and returns a token higher than every earlier holder's. It passes on only when it is released or its holder is gone, " +
			"never because the holder is idle, dormant or unknown. It stops no session that does not ask for it.",
	}, func(ctx context.Context, c *bus.Client, in claimArgs) (bus.Claim, error) {
		return c.Claim(ctx, bus.ClaimRequest{Name: in.Name, On: in.On, Session: in.SessionID, Wait: in.Wait, Timeout: s.limit(ctx, in)})
	})

	add(s, tool{"release_claim", "Release a named lock", records,
		"Frees a lock that your session holds. Only a person can free another's.",
	}, func(ctx context.Context, c *bus.Client, in releaseArgs) (bus.Released, error) {
		return c.Release(ctx, bus.ReleaseRequest{Name: in.Name, On: in.On})
	})

	add(s, tool{"list_claims", "List the locks", reads,
		"Lists the locks that are held, each with its holder's state and the evidence for it.",
	}, func(ctx context.Context, c *bus.Client, in claimsArgs) (claimList, error) {
		claims, err := c.ClaimsOn(ctx, in.On)
		return claimList{Claims: claims}, err
	})
}
