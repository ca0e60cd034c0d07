package copilot_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// Versions such as 1.0.34 do not mark a steer. They record it just after the start of a model call, with an interaction id of its own.
func TestAnUnmarkedSteerJoinsTheTurn(t *testing.T) {
	d, s, _ := start(t)
	s.Type("work")
	s.Tool("ok")
	s.Record("user.message", `"content":"a steer","interactionId":"its-own"`)
	s.Reply("done")
	d.WantReceipts(s.ID, "work acked", "a steer acked")
}

func TestEveryRecordOfALongGluedLineCounts(t *testing.T) {
	d, s, _ := start(t)
	d.Stop()
	before := livetest.Read(t, s.Path)
	var want []string
	for i := range 25 {
		s.Type(fmt.Sprint(i))
		s.Reply("ok")
		want = append(want, fmt.Sprint(i, " acked"))
	}
	livetest.Put(t, s.Path, before+strings.ReplaceAll(livetest.Read(t, s.Path)[len(before):], "\n", "")+"\n")
	d.Restart()
	d.WantReceipts(s.ID, want...)
}

func TestALiveSessionWhoseTranscriptHoldsNoRecordIsUnknown(t *testing.T) {
	d, s, _ := start(t)
	s.Type("work")
	s.Reply("ok")
	d.WantReceipts(s.ID, "work acked")
	whole := livetest.Read(t, s.Path)
	livetest.Put(t, s.Path, "\x1f\x8b noise\n")
	if view := d.WantState(s.ID, bus.Unknown, "holds no record"); view.IsDrained {
		t.Errorf("the session: %+v", view)
	}
	livetest.Put(t, s.Path, whole)
	d.WantState(s.ID, bus.Idle, "")
	d.WantReceipts(s.ID, "work acked")
}
