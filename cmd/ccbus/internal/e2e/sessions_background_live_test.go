//go:build live

package e2e

import (
	"bytes"
	"os"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestLiveABackgroundSessionIsDormantUntilItsSupervisorLetsItGo(t *testing.T) {
	r := newClaudeRig(t)
	supervisor := r.Supervisor()
	worker := supervisor.Start(claudetest.Options{Name: "worker"}, "get ready")
	r.Model.WaitRequest("get ready")
	r.run(0, "wait", "worker", "--until", "drained")
	r.run(0, "claim", "db", "--session", "worker")
	gate := r.Gate()
	r.Model.Script(claudetest.Bash(gate.Command()), claudetest.Text("benchmarked"), claudetest.Text("back"))
	r.run(0, "send", "worker", "run the benchmark", "--id", "bench")
	livetest.WaitFor(t, "the call in the transcript", func() bool {
		data, _ := os.ReadFile(claudesim.TranscriptPath(r.ConfigDir, r.Project, worker.SessionID))
		return bytes.Contains(data, []byte("while test -e"))
	})

	process, err := os.FindProcess(worker.PID)
	livetest.Must(t, err)
	livetest.Must(t, process.Kill())
	s := r.waitSession(worker.SessionID, "the kill to show", func(s bus.Session) bool { return s.PID == nil })
	if s.ExecutionState != bus.Dormant {
		t.Fatalf("while it is respawned: %+v", s)
	}
	r.run(0, "send", "worker", "are you there?", "--wake", "--id", "there")
	r.wantAcked("bench", 1, "benchmarked")
	r.wantPromptedOnce("run the benchmark")
	r.wantAcked("there", 1, "back")
	respawned := supervisor.Worker()
	all := r.allSessions()
	if len(all) != 1 || all[0].PID == nil || *all[0].PID != respawned.PID || all[0].Entrypoint != "cli" {
		t.Errorf("sessions, with process %d respawned: %+v", respawned.PID, all)
	}
	r.wantHolder("db", worker.SessionID)

	supervisor.Stop(respawned)
	r.run(0, "wait", "worker", "--until", "gone")
}

func (r claudeRig) wantHolder(name bus.ClaimName, session string) {
	r.t.Helper()
	claims := decode[[]bus.Claim](r.t, r.run(0, "claims", "--json"))
	if len(claims) != 1 || claims[0].Name != name || string(claims[0].SessionID) != session {
		r.t.Errorf("%s does not hold %s: %+v", session, name, claims)
	}
}

// wantJoined requires that a parked session is superseded by the background session, which has its name.
func (r claudeRig) wantJoined(parked, background string) {
	r.t.Helper()
	if s := r.show(parked); string(s.SupersededBy) != background || s.ExecutionState != bus.Gone || s.UnansweredCount != 0 {
		r.t.Fatalf("the parked session: %+v", s)
	}
	if s := r.show("worker"); string(s.SessionID) != background {
		r.t.Fatalf("the name means %+v", s)
	}
}

func TestLiveAParkedSessionGoesOnUnderItsNewID(t *testing.T) {
	r := newClaudeRig(t)
	supervisor := r.Supervisor()
	worker := r.worker()
	parked := worker.ID()
	r.sendOnce("warm up")().want(t, 0)
	r.run(0, "claim", "db", "--session", "worker")
	r.run(0, "seal", "worker")

	worker.Park()
	background := supervisor.Worker().SessionID
	worker.WaitTranscript("continued-in")
	r.wantJoined(parked, background)
	r.wantHolder("db", background)
	r.run(5, "send", "worker", "too late")
	r.run(0, "unseal", "worker")

	r.Model.Script(claudetest.Text("by name"), claudetest.Text("by the old id"))
	r.run(0, "send", "worker", "first", "--id", "first")
	r.run(0, "send", parked, "second", "--wake", "--id", "second")
	r.wantAcked("first", 1, "by name")
	r.wantAcked("second", 1, "by the old id")
	if receipts := r.receipts(background); len(receipts) != 2 {
		t.Errorf("the copied turn counts again: %+v", receipts)
	}
}

func TestLiveATurnThatIsParkedIsFinishedInTheBackground(t *testing.T) {
	r := newClaudeRig(t)
	supervisor := r.Supervisor()
	worker := r.worker()
	parked, gate := worker.ID(), r.Gate()
	r.Model.Script(claudetest.Text("warm"), claudetest.Bash(gate.Command()), claudetest.Text("benchmarked"), claudetest.Text("reported"))
	r.sendOnce("warm up")().want(t, 0)
	r.run(0, "send", "worker", "run the benchmark", "--id", "bench")
	r.run(0, "send", "worker", "write the report", "--id", "report")
	worker.WaitTranscript("while test -e")

	worker.Park()
	worker.WaitScreen("Backgrounding")
	gate.Open()
	background := supervisor.Worker().SessionID
	worker.WaitTranscript("continued-in")
	r.wantJoined(parked, background)
	r.wantAcked("bench", 1, "benchmarked")
	r.wantAcked("report", 1, "reported")
	r.wantPromptedOnce("run the benchmark")
}
