package daemon_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestTheOldSessionsOfARemovedClientAreNoProblem(t *testing.T) {
	r := newRig(t)
	const id = "0a1b2c3d-0000-4000-8000-000000000001"
	at, transcript := time.Now().Add(-48*time.Hour), claudesim.NewTranscript(id, r.box.Home)
	transcript.Prompt(at, claudesim.Typed("hello"))
	transcript.Reply(at, "done")
	transcript.EndTurn(at)
	livetest.Put(t, claudesim.TranscriptPath(r.box.Path(".claude"), r.box.Home, id), string(transcript.Take()))
	r.first(id)
	problems := func() (all string) {
		for _, c := range r.status().Clients {
			all += strings.Join(c.Problems, "\n")
		}
		return all
	}
	livetest.Must(t, os.RemoveAll(r.box.Path(".claude")))
	r.Restart()
	if s := r.picture().Sessions[0]; s.ExecutionState != bus.Unknown || problems() != "" {
		t.Errorf("the session is %s, and the problems are %q", s.ExecutionState, problems())
	}
	r.send(bus.Message{To: id, Body: "waits"})
	if !strings.Contains(problems(), "cannot be found") {
		t.Errorf("a message waits for the session, and the problems are %q", problems())
	}
}
