package copilot_test

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/copilotsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestASignalToAHeadlessWorkerIsAnExit(t *testing.T) {
	d, s, _ := start(t)
	s.Record("hook.start", `"hookType":"userPromptSubmitted","input":{"prompt":"Reply with OK, and wait for the next message."}`)
	s.Type("work")
	s.Record("assistant.turn_end", "")
	s.Record("abort", `"reason":"user_abort"`)
	d.WantReceipts(s.ID, "work nacked session_exited")
}

func TestMailWaitsWhileNobodyIsSignedIn(t *testing.T) {
	d, s, _ := start(t)
	sent := make(chan struct{}, 1)
	extension := s.Extend(func(copilotsim.Request) string {
		sent <- struct{}{}
		return `"ok":true`
	})
	d.Send(bus.Message{To: s.ID, Body: "message"})
	<-sent
	extension.Report(`"signedOut":true`)
	livetest.WaitFor(t, "the receipt to ask for a sign-in", func() bool {
		r := d.WantReceipts(s.ID, "message stored")[0]
		return r.NeedsPerson && strings.Contains(string(r.Detail), "/login")
	})
}
