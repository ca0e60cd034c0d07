//go:build live

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestLiveMailMovesFromALimitedAccountToAFreeOne(t *testing.T) {
	for how, stop := range map[string]func(*claudetest.Session){"esc": (*claudetest.Session).Interrupt, "exit": (*claudetest.Session).Exit} {
		t.Run(how, func(t *testing.T) {
			r := newClaudeRig(t)
			second := r.Account("second")
			r.env = append(r.env, "CCBUS_CLAUDE_DIRS="+r.ConfigDir+string(filepath.ListSeparator)+second.ConfigDir)
			worker := r.worker()
			spare := second.Start(claudetest.Options{Name: "spare", Env: []string{"CLAUDE_CONFIG_DIR=" + second.ConfigDir}})
			limited, free, reset := worker.ID(), spare.ID(), time.Now().Add(2*time.Hour).Truncate(time.Second)
			r.Model.Default(claudetest.Text("done"))
			r.Model.Route(func(q claudetest.Request) (claudetest.Reply, bool) {
				return claudetest.UsageLimit(reset), q.SessionID == limited
			})

			jobs := []string{"job-1", "job-2", "job-3"}
			wait := r.start("send", "worker", "do job-1", "--id", "job-1", "--await-ack", "--json")
			r.Model.WaitRequest("do job-1")
			r.run(0, "send", "worker", "do job-2", "--id", "job-2")
			r.run(0, "send", "worker", "do job-3", "--id", "job-3")
			continues := func(got bus.Receipt) bool { return strings.Contains(string(got.Detail), "continue by itself") }
			r.waitReceiptUntil("job-1", "wait for the client to continue", func(got bus.Receipt) bool { return got.State == bus.Retrying && continues(got) })
			accounts := decode[[]bus.Account](t, r.run(0, "accounts", "--json"))
			if i := slices.IndexFunc(accounts, func(a bus.Account) bool { return !a.LimitedUntil.IsZero() }); i < 0 || accounts[i].Name != "claude" || !accounts[i].LimitedUntil.Equal(reset) ||
				slices.ContainsFunc(accounts[i+1:], func(a bus.Account) bool { return !a.LimitedUntil.IsZero() }) {
				t.Errorf("at the limit: %+v", accounts)
			}
			if refusal := r.start("move", "--from", "worker", "--to", "spare")(); refusal.code != 5 || !strings.Contains(refusal.stderr, "press Esc there, or exit it") {
				t.Fatalf("while the client is set to continue: %+v", refusal)
			}

			stop(worker)
			r.waitReceiptUntil("job-1", "be the bus's again", func(got bus.Receipt) bool { return !continues(got) })
			r.run(0, "move", "--from", "worker", "--to", "spare")
			if got := decode[bus.Receipt](t, wait().want(t, 0)); got.Reply != "done" || string(got.SessionID) != free {
				t.Errorf("the waiting send has %+v", got)
			}
			r.run(0, append([]string{"receipt", "--await-ack"}, jobs...)...)
			seen := r.Model.Requests("")
			if len(seen) != 1+len(jobs) {
				t.Fatalf("the model got %d requests", len(seen))
			}
			for i, q := range seen[1:] {
				if q.SessionID != free || !strings.Contains(q.Latest, "do "+jobs[i]) || strings.Contains(q.Latest, "Part of the work may be done") != (i == 0) {
					t.Errorf("request %d, of %s, was %q", i, q.SessionID, q.Latest)
				}
			}
			if left := r.run(0, "unanswered", "--json"); left != "[]\n" {
				t.Errorf("unanswered: %s", left)
			}
		})
	}
}

func TestLiveMailMovesOutOfCodexsQueue(t *testing.T) {
	onlyInLongRuns(t)
	c, rig := newCodexRig(t)
	p, s := startPausedCodex(c, rig)
	p.send("in-its-queue")
	p.waitReceipt("in-its-queue", bus.Held)
	p.send("in-the-bus")

	rig.Start(c.env)
	var others []bus.Session
	livetest.WaitFor(t, "a second session", func() bool {
		others = slices.DeleteFunc(c.allSessions(), func(s bus.Session) bool { return string(s.SessionID) == p.id || s.ExecutionState != bus.Idle })
		return len(others) == 1
	})
	p.run(0, "move", "--from", p.id, "--to", string(others[0].SessionID))
	p.run(0, "receipt", "in-its-queue", "in-the-bus", "--await-ack")
	s.Type("go on")
	p.waitUntil("the first session's next turn", func(s bus.Session) bool { return s.LastTurnOutcome == bus.Completed && s.IsDrained })
	moved := slices.DeleteFunc(p.receipts(p.id), func(r bus.Receipt) bool { return r.Reason != bus.ReasonMoved })
	if queued, waiting := p.model.Requests("in-its-queue"), p.model.Requests("in-the-bus"); len(queued) != 2 || len(waiting) != 1 || len(moved) != 2 {
		t.Errorf("the messages were in %d and %d requests; the old receipts are %+v", len(queued), len(waiting), moved)
	}
}

func TestLiveMailMovesOutOfCopilotsQueue(t *testing.T) {
	onlyInLongRuns(t)
	p, busy, run := startBusyCopilotRun(t)
	for _, key := range []string{"first-job", "second-job"} {
		p.send(key)
		p.waitReceipt(key, bus.Queued)
	}

	spare := p.replier("spare", "done")
	p.run(0, "move", "--from", p.id, "--to", "spare")
	p.run(0, "receipt", "first-job", "second-job", "--await-ack")
	busy.Open()
	run().want(t, 0)
	if got := p.receipts(spare.ID()); len(got) != 2 || got[0].Key != "first-job" || len(p.model.Requests("-job")) > 0 {
		t.Errorf("the other session has %+v, and Copilot's model got %q", got, p.model.Requests("-job"))
	}
}
