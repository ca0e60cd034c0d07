//go:build live

package claudetest_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
)

func TestRigDrivesTheRealClient(t *testing.T) {
	rig := claudetest.New(t)
	s := rig.Start(claudetest.Options{Name: "worker"})

	gate := rig.Gate()
	rig.Model.Script(claudetest.Bash(gate.Command()+"; echo $((6*7))th"), claudetest.Text("built"))
	s.Type("build it")
	if got := rig.Model.WaitRequest("build it").SessionID; got != s.ID() {
		t.Errorf("the request came from %q, want %q", got, s.ID())
	}
	s.WaitStatus(claudesim.Busy)
	gate.Open()
	rig.Model.WaitRequest("42th")
	s.WaitTurns(1)
	s.RoundTrip("ping")

	for record, reply := range map[string]claudetest.Reply{
		`"apiErrorIsTransient":true`:  claudetest.Throttle(),
		`"apiErrorStatus":500`:        claudetest.ServerError(),
		`"truncatedAfterOutput":true`: claudetest.CutStream("half"),
	} {
		rig.Model.Script(reply)
		s.Send("fail as " + strings.ReplaceAll(record, `"`, ""))
		s.WaitTranscript(record)
	}

	s.Kill()
	s.Resume()
	rig.Model.Script(claudetest.UsageLimit(time.Now().Add(time.Hour)))
	s.Send("run into the limit")
	s.WaitTranscript(`"apiError":"usage_limit_reached"`)
	s.Exit()

	rig.Model.On("headless", claudetest.Text("from a pipe"))
	out, err := rig.Command(claudetest.Options{}, "-p", "--resume", s.ID(), "headless").Output()
	if err != nil || string(out) != "from a pipe\n" {
		t.Errorf("-p printed %q: %v", out, err)
	}
}
