package copilot_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestEachResponseCountsOnce(t *testing.T) {
	d, s, _ := start(t)
	input := func(n int) string { return fmt.Sprintf(`"usage":{"inputTokens":%d}`, n) }
	s.Type("one")
	s.Record("session.usage_record", `"usage":{"inputTokens":"many"}`)
	if got := d.Session(s.ID).Tokens; got != nil {
		t.Errorf("before any response: %+v", got)
	}
	first := s.Line("", "session.usage_record", `"usage":{"inputTokens":111,"outputTokens":7,"cacheReadTokens":10,"cacheWriteTokens":100}`) + "\n"
	livetest.Append(t, s.Path, first)
	if got := d.Session(s.ID).Tokens; *got != (bus.Tokens{Input: 1, Output: 7, CacheRead: 10, CacheWrite: 100}) {
		t.Errorf("during the turn: %+v", got)
	}
	d.Restart()
	s.RecordOf("kid", "subagent.started", "")
	s.RecordOf("kid", "session.usage_record", input(2))
	s.Reply("ok")
	livetest.Append(t, s.Path, first)
	time.Sleep(2 * time.Millisecond) // Times are read to the millisecond.
	s.Type("two")
	s.RecordOf("kid", "session.usage_record", input(4))
	s.Record("session.usage_record", input(8))
	second := s.Join()
	second.Type("three")
	second.Record("session.usage_record", input(16))
	s.Record("session.usage_record", input(32))
	d.WantInput(s.ID, 63, 3, 40, 16)
	livetest.Put(t, s.Path, "\n"+livetest.Read(t, s.Path))
	d.WantInput(s.ID, 63, 3, 40, 16)
}
