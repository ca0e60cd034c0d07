package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

var sealVerb = wire.Declare[SessionRequest, Session]("seal", "The session").OnSession((*SessionRequest).session, wire.ForAccepted)

// Seal closes a session's inbox until Unseal. Messages that were sent before the seal are still delivered.
func (c *Client) Seal(ctx context.Context, session string) (Session, error) {
	return call(ctx, c, sealVerb, SessionRequest{session})
}

var unsealVerb = wire.Declare[SessionRequest, Session]("unseal", "The session").OnSession((*SessionRequest).session, wire.ForAccepted)

// Unseal opens a session's inbox. A barrier in progress then fails.
func (c *Client) Unseal(ctx context.Context, session string) (Session, error) {
	return call(ctx, c, unsealVerb, SessionRequest{session})
}

// BarrierRequest asks for a session to be sealed, drained and done.
type BarrierRequest struct {
	Session string `json:"session"`
	// Final is sent once the session is drained, and must be acked.
	Final string `json:"final,omitempty"`
	// Expect must be a whole line of the reply to Final.
	Expect string `json:"expect,omitempty"`
	// RequirePushed fails if a commit in the session's folder is on no remote.
	RequirePushed bool `json:"requirePushed,omitempty"`
	// RequireClean fails if a change in the session's checkout is not committed. A new file counts, unless git ignores it.
	RequireClean bool `json:"requireClean,omitempty"`
	// Timeout bounds the wait, but not the action. Zero: none.
	Timeout Duration `json:"timeout,omitempty"`

	// ID lets a repeated request resume the barrier that it raised, also from a new process once the
	// first has ended. Final is then not sent twice. Default: a random one.
	ID BarrierID `json:"id,omitempty"`
	// Hold keeps the barrier up after it has passed, until it is concluded or the
	// caller's process ends. Barrier sets it when there is an action.
	Hold bool `json:"hold,omitempty"`
	// HolderPID is the process whose end lifts the barrier. Default: the caller's PID. With
	// WithCaller, Barrier makes this process the default.
	HolderPID int `json:"holderPid,omitempty"`
}

// BarrierReason says why a barrier failed.
type BarrierReason string

// The reasons for a barrier to fail.
const (
	BarrierTimeout        BarrierReason = "timeout"
	BarrierNoProcess      BarrierReason = "no_process"
	BarrierUnsealed       BarrierReason = "unsealed"
	BarrierMailNacked     BarrierReason = "mail_nacked"
	BarrierFinalNacked    BarrierReason = "final_nacked"
	BarrierUnexpected     BarrierReason = "unexpected_reply"
	BarrierLastTurnFailed BarrierReason = "last_turn_failed"
	BarrierUnanswered     BarrierReason = "unanswered"
	BarrierQuestion       BarrierReason = "question"
	BarrierGitFailed      BarrierReason = "git_failed"
	BarrierUnpushed       BarrierReason = "unpushed"
	BarrierDirty          BarrierReason = "dirty"
	BarrierBreached       BarrierReason = "breached"
	BarrierCommandFailed  BarrierReason = "command_failed"
	// BarrierUnverified: the action has run, and whether a message got in meanwhile could not be learned.
	BarrierUnverified BarrierReason = "unverified"
	// BarrierAbandoned is only in the list of barriers: the caller ended, or stopped waiting, before there was a verdict.
	BarrierAbandoned BarrierReason = "abandoned"
)

// MarshalJSON writes the absence of a reason as null.
func (r BarrierReason) MarshalJSON() ([]byte, error) { return Text(r).MarshalJSON() }

// BarrierResult is how a barrier ended.
type BarrierResult struct {
	OK     bool          `json:"ok"`
	Reason BarrierReason `json:"reason"`
	Detail Text          `json:"detail"`

	ID        BarrierID `json:"id"`
	SessionID SessionID `json:"sessionId"`
	Machine   Machine   `json:"machine"`
	// Generation is the session's generation when the session was found drained.
	Generation uint64 `json:"generation"`
	// Enforced is true if the session's process has shown that it runs the hook that refuses prompts and
	// peer messages too. Otherwise the barrier can only detect those.
	Enforced bool `json:"enforced"`
	// QueueIsExact is false where the client can hide queued messages.
	QueueIsExact bool `json:"queueIsExact"`
	// Head is the commit checked out in the session's folder. An action gets an empty
	// one only if that folder is in no repository, or in one with no commit yet.
	Head Text `json:"head"`
	// DirtyFiles counts the files with changes that are not committed. It is nil without RequireClean.
	DirtyFiles *int `json:"dirtyFiles"`
	// Reply is the reply to Final.
	Reply Text `json:"reply"`
	// Repeated means that a barrier with this ID and these terms has already held through its action, and that the
	// session has stayed sealed and drained since. The action is not run again.
	Repeated bool `json:"repeated"`
}

// ConcludeRequest ends a barrier that was raised with Hold.
type ConcludeRequest struct {
	Session string    `json:"session"`
	ID      BarrierID `json:"id"`
	// Failed lifts the barrier's seal without looking for a breach.
	Failed bool `json:"failed,omitempty"`
	// Detail goes with Failed, and says how the caller's command failed. Without it, the barrier is listed as abandoned.
	Detail string `json:"detail,omitempty"`
	// KeepSeal has the seal stay even after a breach, for a caller that will not hear the verdict.
	KeepSeal bool `json:"keepSeal,omitempty"`
}

var barrierVerb = wire.Declare[BarrierRequest, BarrierResult]("barrier", "The [result](orchestrating.md#the-barrier)").
	OnSession(func(r *BarrierRequest) *string { return &r.Session }, wire.ForAccepted)

var concludeVerb = wire.Declare[ConcludeRequest, BarrierResult]("conclude", "The result of a barrier that was raised with `hold`, once its caller has merged").
	OnSession(func(r *ConcludeRequest) *string { return &r.Session }, wire.ForAccepted)

// Barrier seals a session, waits until the session is drained and done, runs action unless action is
// nil, and then checks that no message got in meanwhile.
//
// The seal stays after success, and is lifted on any failure but BarrierUnverified. The error is
// ErrBarrierFailed, ErrTimeout or the action's own, each with a result that has
// the reason; or ErrSealed if another barrier is in progress.
func (c *Client) Barrier(ctx context.Context, request BarrierRequest, action func(context.Context, BarrierResult) error) (BarrierResult, error) {
	if request.Final != "" {
		if err := CheckBody(request.Final); err != nil {
			return BarrierResult{}, err
		}
	}
	request.ID, request.Hold = cmp.Or(request.ID, BarrierID(rand.Text())), action != nil
	if c.caller(ctx).PID != os.Getpid() {
		request.HolderPID = cmp.Or(request.HolderPID, os.Getpid())
	}
	result, doubt, err := callInDoubt(ctx, c, barrierVerb, &request, &request.Timeout)
	if isSilence(err) {
		result = BarrierResult{ID: request.ID, Reason: BarrierTimeout, Detail: Text(err.Error())}
	}
	if err != nil {
		if doubt && (ctx.Err() != nil || isSilence(err)) {
			c.abandon(ctx, ConcludeRequest{Session: request.Session, ID: request.ID, Failed: true})
		}
		return result, err
	}
	if !result.OK || action == nil || result.Repeated {
		return result, result.err()
	}

	session := events.Address{Machine: result.Machine, Session: result.SessionID}.String()
	concluded, giveUp := false, ConcludeRequest{Session: session, ID: request.ID, Failed: true}
	defer func() {
		if !concluded {
			c.abandon(ctx, giveUp)
		}
	}()
	if err := errors.Join(action(ctx, result), ctx.Err()); err != nil {
		result.OK, result.Reason, result.Detail = false, BarrierCommandFailed, Text(err.Error())
		giveUp.Detail = events.Preview(err.Error())
		return result, err
	}
	giveUp.Failed, giveUp.KeepSeal = false, true
	end, err := call(ctx, c, concludeVerb, ConcludeRequest{Session: session, ID: request.ID})
	if concluded = err == nil; !concluded {
		end.Reason, end.Detail = BarrierUnverified, Text(err.Error())
	}
	result.OK, result.Reason, result.Detail = end.OK, end.Reason, end.Detail
	result.Enforced = result.Enforced && end.Enforced // The hook may have stopped working while action ran.
	if !concluded && ctx.Err() != nil {
		return result, fmt.Errorf("%s: %w", result.err().Error(), ctx.Err())
	}
	return result, result.err()
}

// abandon ends a barrier even though ctx has ended. If the request fails, the daemon lifts the
// barrier when this process ends. A daemon that is silent is not waited for, and gets the request later.
func (c *Client) abandon(ctx context.Context, request ConcludeRequest) {
	ctx = WithProgress(context.WithoutCancel(ctx), nil)
	waiting, done := context.WithTimeout(ctx, 10*time.Second)
	defer done()
	go func() {
		defer done()
		_, _ = call(ctx, c, concludeVerb, request)
	}()
	c.awaitSilence(waiting, time.Second)
}

func (r BarrierResult) err() error {
	switch {
	case r.OK:
		return nil
	case r.Reason == BarrierUnverified:
		return Errorf(CodeBarrierFailed, "the barrier passed and its command ran, but it is unverified, since a message may have got in meanwhile: %s", r.Detail)
	case r.Reason == BarrierTimeout:
		return Errorf(CodeTimeout, "the barrier timed out: %s", r.Detail)
	}
	return Errorf(CodeBarrierFailed, "the barrier failed (%s): %s", r.Reason, r.Detail)
}

// AdmitRequest is a prompt hook's question whether a session may run a prompt.
type AdmitRequest struct {
	Client  ClientName `json:"client"`
	Session SessionID  `json:"session"`
	// Prompt may be cut to its first 512 KiB.
	Prompt string `json:"prompt"`
}

// Admission answers an AdmitRequest.
type Admission struct {
	Admit bool `json:"admit"`
	// Message tells a person why the prompt is refused, and how to unseal the session.
	Message Text `json:"message"`
}

var admitVerb = wire.Declare[AdmitRequest, Admission]("admit", "`{admit, message}`, for a prompt hook")

// Admit says whether a prompt may run. Only a sealed session refuses any.
func (c *Client) Admit(ctx context.Context, request AdmitRequest) (Admission, error) {
	return call(ctx, c, admitVerb, request)
}
