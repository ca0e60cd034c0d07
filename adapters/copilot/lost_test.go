package copilot_test

import (
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

func TestRecordsThatAreCutAtTheirFirstBytesLeaveATurnUnconfirmed(t *testing.T) {
	d, s, _ := start(t)
	s.Record("user.message", `"content":"work","delivery":"idle"`)
	livetest.Append(t, s.Path, s.Line("", "assistant.turn_start", `"turnId":"0"`)[:1]+s.Line("", "assistant.turn_end", "")[:1])
	s.Record("system.notification", `"kind":{"type":"shell_completed"}`)
	s.Record("assistant.turn_start", `"turnId":"0"`)
	s.Reply("the shell is done")
	d.WantReceipts(s.ID, "work nacked unconfirmed")
}

func TestALateCopyOfALostPromptIsNotAnsweredByALaterTurn(t *testing.T) {
	d, s, _ := start(t)
	prompt := s.Line("", "user.message", `"content":"work","delivery":"idle"`)
	livetest.Append(t, s.Path, prompt[:1])
	time.Sleep(2 * time.Millisecond) // Records are told apart by their millisecond.
	s.Record("system.notification", `"kind":{"type":"shell_completed"}`)
	livetest.Append(t, s.Path, prompt+"\n")
	s.Record("assistant.turn_start", `"turnId":"0"`)
	s.Reply("the shell is done")
	d.WantReceipts(s.ID, "work nacked unconfirmed")
}

func TestALateCopyOfAReplyAnswersNoLaterTurn(t *testing.T) {
	d, s, _ := start(t)
	s.Type("first")
	reply := s.Line("", "assistant.message", `"content":"done"`) + "\n"
	livetest.Append(t, s.Path, reply)
	s.Record("assistant.turn_end", "")
	time.Sleep(2 * time.Millisecond) // Records are told apart by their millisecond.
	s.Type("second")
	livetest.Append(t, s.Path, reply)
	s.Fail("query", 500, "broken")
	d.WantReceipts(s.ID, "first acked", "second nacked unconfirmed")
}

func TestACopyOfATurnsFirstRecordBeginsNoOther(t *testing.T) {
	d, s, _ := start(t)
	first := s.Line("", "assistant.turn_start", `"turnId":"0"`) + "\n"
	livetest.Append(t, s.Path, first)
	s.Steer("a steer")
	livetest.Append(t, s.Path, first)
	s.Reply("done")
	d.WantReceipts(s.ID, "a steer acked")
}
