package adapters_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude"
	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/copilot"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/copilotsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/events"
)

// client is what the contract needs of a client.
type client struct {
	name events.Client
	// variable tells a shell command its session.
	variable string
	adapter  func(box *sandbox.Sandbox) adapters.Adapter
	// start simulates an idle session that takes messages, and whose turns end as answer says.
	start func(t *testing.T, box *sandbox.Sandbox) session
	can   abilities
}

// abilities are the optional interfaces that an adapter implements.
type abilities struct{ wake, retract bool }

type session struct {
	id, transcript string
	prompt         func(text string)
	kill, resume   func()
	// stopReading has the client answer nothing until goOn is called.
	stopReading func() (goOn func())
}

// answer ends a turn as its prompt asks. One that says "hang" stays open, unless it is a resend.
func answer(prompt string, reply func(text string), limit func(resetsAt time.Time)) {
	switch {
	case strings.Contains(prompt, "hang") && !strings.Contains(prompt, "attempt 2"):
	case strings.Contains(prompt, "limit"):
		limit(time.Now().Add(time.Hour))
	default:
		reply("the reply")
	}
}

var clients = []client{
	{events.Claude, "CLAUDE_CODE_SESSION_ID", func(box *sandbox.Sandbox) adapters.Adapter {
		return claude.New(adapters.Options{Dirs: []string{box.Path(".claude")}, Home: box.BusHome})
	}, startClaude, abilities{wake: true}},
	{events.Copilot, "COPILOT_AGENT_SESSION_ID", func(box *sandbox.Sandbox) adapters.Adapter {
		return copilot.New(adapters.Options{Dirs: []string{box.Path(".copilot")}})
	}, startCopilot, abilities{wake: true, retract: true}},
	{events.Codex, "CODEX_THREAD_ID", func(box *sandbox.Sandbox) adapters.Adapter {
		return codex.New(adapters.Options{Dirs: []string{box.Path(".codex")}, Command: box.Path("no-codex"), Env: box.Env()})
	}, startCodex, abilities{wake: true, retract: true}},
}

func startClaude(t *testing.T, box *sandbox.Sandbox) session {
	s, err := claudesim.Start(box, claudesim.Options{Model: func(p claudesim.Prompt) claudesim.Turn {
		step := claudesim.Think(claudesim.Forever)
		answer(p.Text, func(text string) { step = claudesim.Reply(text) }, func(at time.Time) { step = claudesim.UsageLimit(at) })
		return claudesim.Turn{step}
	}})
	livetest.Must(t, err)
	t.Cleanup(func() { livetest.Must(t, s.Close()) })
	return session{s.ID(), s.TranscriptPath(), s.Type, s.Kill, func() { livetest.Must(t, s.Resume()) }, s.StopReading}
}

func startCopilot(t *testing.T, box *sandbox.Sandbox) session {
	s := copilotsim.Start(t, box)
	prompt := func(text string) {
		s.Type(text)
		answer(text, s.Reply, func(time.Time) { s.Fail("query", http.StatusPaymentRequired, "nothing is left") })
	}
	extend := func() {
		s.Extend(func(r copilotsim.Request) string {
			prompt(r.Text)
			return `"ok":true`
		})
	}
	extend()
	return session{s.ID, s.Path, prompt, func() { s.Kill() }, func() { s.Resume(); extend() }, s.StopReading}
}

func startCodex(t *testing.T, box *sandbox.Sandbox) session {
	th := codexsim.Start(t, box)
	model := func(prompt string) { answer(prompt, th.Reply, th.UsageLimit) }
	daemon := th.Serve(model)
	return session{th.ID, th.Path, func(text string) { th.Type(text); model(text) }, th.Kill, th.Load, daemon.StopReading}
}
