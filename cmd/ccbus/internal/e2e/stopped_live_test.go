//go:build live && unix

package e2e

import (
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
)

// stop stops the process that hosts a session. It stops the terminal's tmux first, which would continue its own child.
func (c *cli) stop(session string, term *livetest.Terminal) (goOn func()) {
	c.t.Helper()
	tmux, err := (&process.Process{Pid: int32(term.PID())}).Ppid()
	livetest.Must(c.t, err)
	host := *c.show(session).PID
	goOn = sync.OnceFunc(func() { _, _ = syscall.Kill(host, syscall.SIGCONT), syscall.Kill(int(tmux), syscall.SIGCONT) })
	c.t.Cleanup(goOn)
	livetest.Must(c.t, syscall.Kill(int(tmux), syscall.SIGSTOP))
	livetest.Must(c.t, syscall.Kill(host, syscall.SIGSTOP))
	return goOn
}

// wantNoFinalWord sends a message to a stopped client, and requires it to stay pending through all that would end it.
func (c *cli) wantNoFinalWord(session, text string) {
	c.t.Helper()
	c.run(0, "send", session, text, "--id", text, "--no-retry", "--ttl", "5s")
	c.waitReceiptUntil(text, "name the cause", func(r bus.Receipt) bool {
		return r.State.Final() || strings.Contains(string(r.Detail), "may be stopped")
	})
	c.killDaemon()
	c.run(4, "barrier", session, "--timeout", "12s")
	c.run(5, "cancel", text)
}

func TestLiveAStoppedClaudeRunsItsMessageOnce(t *testing.T) {
	r := newClaudeRig(t)
	worker := r.worker()
	r.Model.Default(claudetest.Text("ran"))
	goOn := r.stop("worker", worker.Terminal)
	r.wantNoFinalWord("worker", "while-stopped")
	goOn()
	if receipt := r.waitReceipt("while-stopped", bus.Acked); receipt.Attempts != 1 || receipt.Reply != "ran" {
		t.Errorf("the receipt: %+v", receipt)
	}
	r.run(0, "barrier", "worker")
	if requests := r.Model.Requests("while-stopped"); len(requests) != 1 {
		t.Errorf("the model had %d requests", len(requests))
	}
}

// wantOneRun requires a message to be acked at its first attempt, and to have reached the model once.
func (p liveSession) wantOneRun(text string) {
	p.t.Helper()
	p.wantAck(text, "ran", 1)
	p.run(0, "barrier", p.id)
	if requests := p.model.Requests(text); len(requests) != 1 {
		p.t.Errorf("the model had %d requests", len(requests))
	}
}

func TestLiveAStoppedCopilotRunsItsMessageOnce(t *testing.T) {
	onlyInLongRuns(t)
	p, s := startCopilot(t, true)
	p.model.On("while-stopped", openaimock.Text("ran"))
	goOn := p.stop(p.id, s.Terminal)
	p.wantNoFinalWord(p.id, "while-stopped")
	goOn()
	p.wantOneRun("while-stopped")
}

// Codex's messages wait in its stored queue, so a cancel is true even while its process is stopped.
func TestLiveAStoppedCodexRunsItsMessageOnceAndNoneThatWasCancelled(t *testing.T) {
	for name, args := range map[string][]string{"daemon": nil, "terminal": {"--no-daemon"}} {
		t.Run(name, func(t *testing.T) {
			c, rig := newCodexRig(t)
			p, s := startCodex(c, rig, args...)
			s.Type("a first prompt")
			p.waitUntil("a completed turn", func(s bus.Session) bool { return s.LastTurnOutcome == bus.Completed })
			p.model.On("while-stopped", openaimock.Text("ran"))
			goOn := p.stop(p.id, s.Terminal)
			p.send("take-me-back")
			p.waitReceipt("take-me-back", bus.Queued)
			p.run(0, "cancel", "take-me-back")
			goOn()
			p.run(0, "wait", p.id, "--until", "drained")

			goOn = p.stop(p.id, s.Terminal)
			p.send("while-stopped", "--no-retry")
			p.waitReceipt("while-stopped", bus.Queued)
			p.killDaemon()
			p.run(4, "barrier", p.id, "--timeout", "12s")
			goOn()
			p.wantOneRun("while-stopped")
			if len(p.model.Requests("take-me-back")) > 0 {
				t.Error("the model saw the cancelled message")
			}
		})
	}
}
