//go:build live

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/codextest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
)

// hostedThread is a thread in a Codex app server.
type hostedThread struct {
	liveSession
	server *codextest.Server
}

func hostThread(c *cli, rig *codextest.Rig, server *codextest.Server) hostedThread {
	c.t.Helper()
	h := hostedThread{liveSession{c, rig.Model, server.Start()}, server}
	h.waitState(bus.Idle)
	return h
}

// deliver sends a message, and waits until the thread has taken it from its queue.
func (h hostedThread) deliver(text string) {
	h.t.Helper()
	h.send(text)
	h.take(text, 1)
}

func (h hostedThread) take(text string, attempt int) {
	h.t.Helper()
	livetest.Poll(h.t, 200*time.Millisecond, text+" to reach the model", func() bool {
		h.server.Nudge(h.id)
		return slices.ContainsFunc(h.model.Requests(text), func(request string) bool {
			last := request[strings.LastIndex(request, "[ccbus ")+1:]
			return strings.Contains(last, text) && strings.Contains(last, fmt.Sprint(" attempt ", attempt))
		})
	})
}

// awaitReceipts waits for all of the thread's receipts, each as "preview state reason".
func (p liveSession) awaitReceipts(want ...string) {
	p.t.Helper()
	var got []string
	defer func() {
		if !slices.Equal(got, want) {
			p.t.Logf("the receipts are %q", got)
		}
	}()
	livetest.Poll(p.t, 200*time.Millisecond, fmt.Sprintf("the receipts %q", want), func() bool {
		got = nil
		for _, r := range p.pollReceipts(p.id) {
			got = append(got, strings.TrimSpace(fmt.Sprint(r.Preview, " ", r.State, " ", r.Reason)))
		}
		return slices.Equal(got, want)
	})
}

// shareSessions gives a second config folder the rollouts of the first, but not its locks.
func shareSessions(t *testing.T, rig *codextest.Rig) *codextest.Rig {
	t.Helper()
	second := rig.Account("second")
	livetest.Must(t, os.MkdirAll(filepath.Join(rig.Dir, "sessions"), 0o700))
	livetest.Must(t, os.Symlink(filepath.Join(rig.Dir, "sessions"), filepath.Join(second.Dir, "sessions")))
	return second
}

func codexFailure(status int, code string) openaimock.Reply {
	return openaimock.Failure(status, openaimock.Object{"code": code, "message": "refused"}, nil)
}

func TestLiveCodexWithTwoWritersEachTurnAnswersItsOwn(t *testing.T) {
	c, rig := newCodexRig(t)
	h := hostThread(c, rig, rig.Serve(c.env))
	other := shareSessions(t, rig).Serve(c.env)
	other.Resume(h.id)

	slow := h.gate()
	h.model.On("slow-message", openaimock.Text("its own").After(slow))
	h.deliver("slow-message")
	other.Run(h.id, "aside")
	h.awaitReceipts("hello acked", "slow-message processing", "aside acked")
	slow.Open()
	h.wantAck("slow-message", "its own", 1)

	fails, answers := h.gate(), h.gate()
	h.model.On("doomed-message", codexFailure(http.StatusBadRequest, "bio_policy").After(fails))
	h.model.On("overlaps", openaimock.Text("the other's").After(answers))
	h.deliver("doomed-message")
	other.Prompt(h.id, "overlaps")
	h.model.WaitRequest("overlaps")
	fails.Open()
	h.wantNack("doomed-message", bus.ReasonError)
	other.UntilTurnEnds(answers.Open)
	h.awaitReceipts("hello acked", "slow-message acked", "aside acked", "doomed-message nacked error", "overlaps acked")
}

func TestLiveCodexAnImportAGoalAndAForkAnswerNothing(t *testing.T) {
	c, rig := newCodexRig(t)
	server := rig.Serve(c.env)
	h := hostThread(c, rig, server)

	imported := liveSession{c, rig.Model, server.Import("never-answered")}
	imported.waitUntil("the import", func(s bus.Session) bool { return s.Cwd != "" })
	imported.awaitReceipts()

	h.model.On("fails", codexFailure(http.StatusInternalServerError, "server_error"))
	h.model.On("a-goal", codextest.GoalMet(), openaimock.Text("met"))
	server.Run(h.id, "fails")
	server.UntilTurnEnds(func() { server.Call("thread/goal/set", openaimock.Object{"threadId": h.id, "objective": "a-goal"}) })
	server.Call("thread/goal/clear", openaimock.Object{"threadId": h.id})
	server.UntilTurnEnds(func() {
		server.Call("review/start", openaimock.Object{"threadId": h.id, "target": openaimock.Object{"type": "custom", "instructions": "a-review"}})
	})
	h.awaitReceipts("hello acked", "fails nacked error", "a-review acked")

	slow := h.gate()
	h.model.On("in-flight", openaimock.Text("its own").After(slow))
	h.deliver("in-flight")
	fork := liveSession{c, rig.Model, server.Thread("thread/fork", openaimock.Object{"threadId": h.id})}
	server.Run(fork.id, "in-the-fork")
	fork.awaitReceipts("in-the-fork acked")
	h.waitReceipt("in-flight", bus.Processing)
	slow.Open()
	h.wantAck("in-flight", "its own", 1)
}

func TestLiveCodexGoesOnInASecondAccount(t *testing.T) {
	onlyInLongRuns(t)
	c, rig := newCodexRig(t)
	second := rig.Account("second")
	livetest.Put(t, filepath.Join(c.box.BusHome, "config.yaml"), fmt.Sprintf("codex:\n  dirs: [%q, %q]\n", rig.Dir, second.Dir))
	h := hostThread(c, rig, rig.Serve(c.env))

	// A synced folder's conflict copy, and a copy of the day's folder.
	rollout := rig.Rollout(h.id)
	stale := livetest.Read(t, rollout)
	livetest.Put(t, strings.TrimSuffix(rollout, ".jsonl")+"-LAPTOP7.jsonl", stale)
	livetest.Put(t, filepath.Join(filepath.Dir(rollout)+" copy", filepath.Base(rollout)), stale)
	if all := c.allSessions(); len(all) != 1 {
		t.Errorf("the sessions are %+v", all)
	}

	h.model.On("over-the-limit", codextest.UsageLimit(time.Now().Add(2*time.Hour)), openaimock.Text("on the second"))
	h.deliver("over-the-limit")
	h.waitReceipt("over-the-limit", bus.Retrying)
	h.server.Kill()
	h.waitState(bus.Gone)
	livetest.Put(t, second.Dir+strings.TrimPrefix(rollout, rig.Dir), livetest.Read(t, rollout))
	h.server = second.Serve(c.env)
	h.server.Resume(h.id)
	h.take("over-the-limit", 2)
	h.wantAck("over-the-limit", "on the second", 2)
	h.awaitReceipts("hello acked", "over-the-limit acked")

	// A message that stays behind in one account's queue is not sent again, and can be taken out of it.
	h.server.Interrupt(h.id, h.model, h.gate())
	h.send("left-behind")
	h.waitReceipt("left-behind", bus.Held)
	h.server.Kill()
	livetest.Put(t, rollout, livetest.Read(t, second.Rollout(h.id)))
	livetest.Must(t, os.RemoveAll(filepath.Dir(rollout)+" copy"))
	rig.Serve(c.env).Resume(h.id)
	h.waitState(bus.Idle)
	if r := h.waitReceipt("left-behind", bus.Held); !strings.Contains(string(r.Detail), second.Dir) || r.Attempts != 1 {
		t.Errorf("the receipt: %+v", r)
	}
	c.run(0, "cancel", "left-behind")
	c.run(0, "wait", h.id, "--until", "drained")
}

func TestLiveCodexWithARolloutThatCannotBeRead(t *testing.T) {
	c, rig := newCodexRig(t)
	h := hostThread(c, rig, rig.Serve(c.env))
	rollout, aside := rig.Rollout(h.id), c.box.Path("aside")

	slow := h.gate()
	h.model.On("unreadable", openaimock.Text("done").After(slow))
	h.deliver("unreadable")
	h.waitReceipt("unreadable", bus.Processing)
	livetest.Must(t, os.Link(rollout, aside))
	livetest.Must(t, os.Symlink(filepath.Base(rollout), rollout+".loop"))
	livetest.Must(t, os.Rename(rollout+".loop", rollout))
	h.server.UntilTurnEnds(slow.Open)
	if s := h.show(h.id); s.ExecutionState != bus.Unknown || s.IsDrained || !strings.Contains(s.StateReason, "cannot be read") {
		t.Fatalf("the session: %+v", s)
	}
	livetest.Must(t, os.Rename(aside, rollout))
	h.wantAck("unreadable", "done", 1)

	h.id = h.server.Start()
	slow = h.gate()
	h.model.On("deleted", openaimock.Text("unseen").After(slow))
	h.deliver("deleted")
	h.waitReceipt("deleted", bus.Processing)
	livetest.Must(t, os.Remove(rig.Rollout(h.id)))
	h.server.UntilTurnEnds(slow.Open)
	h.wantNack("deleted", bus.ReasonUnconfirmed)
	if s := h.show(h.id); s.ExecutionState != bus.Unknown || len(h.model.Requests("deleted")) != 1 {
		t.Errorf("the session: %+v", s)
	}
}

func TestLiveCodexSpendLimitsNeedAPerson(t *testing.T) {
	c, rig := newCodexRig(t)
	h := hostThread(c, rig, rig.Serve(c.env))
	failed := func(words string) bus.Session {
		return h.waitUntil("an error about "+words, func(s bus.Session) bool { return strings.Contains(string(s.LastTurnError), words) })
	}
	for _, scope := range []string{"api_key", "project", "organization"} {
		h.model.On("spends-"+scope, codexFailure(http.StatusTooManyRequests, scope+"_spend_limit_exceeded"))
		h.server.Run(h.id, "spends-"+scope)
		if s := failed(strings.TrimPrefix(scope, "api_")); s.LastTurnOutcome != bus.UsageLimited || s.Attention != bus.AttentionBlocked || !s.ResetsAt.IsZero() {
			t.Errorf("at the limit of the %s: %+v", scope, s)
		}
	}
	h.model.On("forbidden", codexFailure(http.StatusBadRequest, "bio_policy"))
	h.server.Run(h.id, "forbidden")
	if s := failed("refused"); s.LastTurnOutcome != bus.Errored || s.Attention != bus.AttentionBlocked {
		t.Errorf("after the refusal: %+v", s)
	}
}

func TestLiveCodexKeepsItsQueueElsewhere(t *testing.T) {
	t.Parallel()
	for _, by := range []string{"setting", "variable"} {
		t.Run(by, func(t *testing.T) {
			c, rig := newCodexRig(t)
			env := c.env
			if by == "setting" {
				rig.Set(`sqlite_home = "../state"`)
			} else { // Only Codex has the variable; the daemon does not.
				env = append(slices.Clip(env), "CODEX_SQLITE_HOME="+c.box.Path("state"))
			}
			h := hostThread(c, rig, rig.Serve(env))
			h.server.Interrupt(h.id, h.model, h.gate())
			h.send("only-once")
			h.waitReceipt("only-once", bus.Held)

			// The queue outlives an exit that no daemon sees.
			c.run(0, "stop")
			h.server.Kill()
			slow := h.gate()
			h.model.On("only-once", openaimock.Text("once").After(slow))
			h.server = rig.Serve(env)
			h.server.Resume(h.id)
			h.take("only-once", 1)
			h.waitReceipt("only-once", bus.Processing)
			slow.Open()
			h.wantAck("only-once", "once", 1)
			c.run(0, "wait", h.id, "--until", "drained")
			if seen := len(h.model.Requests("only-once")); seen != 1 {
				t.Errorf("the model saw the message %d times", seen)
			}
		})
	}
}
