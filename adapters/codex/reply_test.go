package codex_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// Versions such as 0.120 record no error: when a turn fails after some text, its end record just does not repeat the text.
func TestTextThatATurnsEndDoesNotRepeatIsNoReply(t *testing.T) {
	d, th, _ := start(t)
	th.Legacy()
	for _, phase := range []string{`"commentary"`, "null", `"final_answer"`} {
		th.Type(strings.Trim(phase, `"`))
		th.Record("event_msg", `"type":"agent_message","message":"I will look first.","phase":`+phase)
		th.Event("task_complete", `"last_agent_message":null`)
	}
	th.Type("plan")
	th.Item("Plan", `"text":"the plan"`)
	th.Event("task_complete", `"last_agent_message":null`)
	d.WantReceipts(th.ID, "commentary nacked error", "null nacked error", "final_answer nacked unconfirmed", "plan acked")
}

func TestEveryRecordOfALongGluedLineCounts(t *testing.T) {
	d, _, box := start(t)
	d.Stop()
	th := codexsim.Start(t, box)
	var want []string
	for i := range 10 {
		th.Type(fmt.Sprint(i))
		th.Reply("ok")
		want = append(want, fmt.Sprint(i, " acked"))
	}
	livetest.Put(t, th.Path, strings.ReplaceAll(livetest.Read(t, th.Path), "\n", "")+"\n")
	d.Restart()
	d.WantReceipts(th.ID, want...)
}

func TestALiveThreadWhoseRolloutTurnsToNoiseIsUnknown(t *testing.T) {
	d, th, _ := start(t)
	th.Type("work")
	th.Reply("ok")
	d.WantReceipts(th.ID, "work acked")
	whole := livetest.Read(t, th.Path)
	livetest.Put(t, th.Path, "\x1f\x8b noise\n")
	d.WantState(th.ID, bus.Unknown, "holds no record")
	livetest.Put(t, th.Path, whole)
	d.WantState(th.ID, bus.Idle, "")
	d.WantReceipts(th.ID, "work acked")
}
