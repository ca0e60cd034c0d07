package store

import (
	"io"
	"os"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/events"
)

// A log that began again at 1 would put new frames among those that the snapshot stands in for, and no start would read them.
func TestALogThatIsDeletedDuringARewriteKeepsItsNumbers(t *testing.T) {
	home := t.TempDir()
	s := open(t, home)
	s.mustAppend(t, decision(1))
	sound := Rewrite{Position: 1, State: func(io.Writer) error { return nil }}
	harmed := sound
	harmed.Sessions = map[events.SessionID]bool{"s0": true}
	harmed.Strip = func(frame events.Frame) events.Frame {
		livetest.Must(t, os.Remove(logFile(home, "1.blk")))
		return frame
	}
	err := s.Rewrite(t.Context(), harmed)
	livetest.Must(t, s.Check(LogOnly))
	if findings, _ := s.Report.Findings(); err == nil || !s.Damage.Log || len(findings) != 1 {
		t.Fatalf("the rewrite gives %v, the damage is %+v, the report %q, and the next frame is at %d", err, s.Damage, findings, s.mustAppend(t, decision(1)))
	}
	livetest.Must(t, s.Rewrite(t.Context(), sound))
	if at := s.mustAppend(t, decision(1)); at[0] != 2 {
		t.Errorf("the next frame is at %d", at)
	}
}
