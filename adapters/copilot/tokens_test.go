package copilot_test

import (
	"fmt"
	"strings"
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

func TestAVersionWithoutRecordsOfUsageTellsItsTokensAtAShutdown(t *testing.T) {
	const running, accounted = `"eventsFileSizeBytes":1,`, `"eventsFileSizeBytes":1,"accountingSnapshot":{},`
	d, s, _ := start(t)
	s.Type("one")
	s.Reply("ok")
	shutDown := func(kind string, input int, want int64) {
		t.Helper()
		s.Record("session.resume", "")
		s.Record("session.shutdown", kind+fmt.Sprintf(`"modelMetrics":{"a":{"usage":{"inputTokens":%d}},"b":{"usage":{"inputTokens":1}}}`, input-1))
		if got := d.Session(s.ID).Tokens; got == nil || got.Input != want {
			t.Errorf("after %s%d: %+v, want %d", kind, input, got, want)
		}
	}
	shutDown("", 20, 20)
	shutDown("", 30, 50)
	d.Restart()
	shutDown(running, 34, 54)
	shutDown(running, 32, 54)
	shutDown(running, 35, 55)
	s.Record("session.usage_record", `"usage":{"inputTokens":100}`)
	shutDown(accounted, 135, 155)
	shutDown(running, 136, 156)
}

func TestAForkDoesNotCountTheTotalThatItHasCopied(t *testing.T) {
	d, s, _ := start(t)
	total := func(n int) string {
		return fmt.Sprintf(`"eventsFileSizeBytes":1,"modelMetrics":{"a":{"usage":{"inputTokens":%d}}}`, n)
	}
	s.Type("one")
	first, rest, _ := strings.Cut(livetest.Read(t, s.Path), "\n")
	copied := `{"type":"session.shutdown","id":"copy","timestamp":"2020-01-01T00:00:00Z","data":{` + total(20) + "}}\n"
	livetest.Put(t, s.Path, first+"\n"+copied+rest)
	s.Record("session.shutdown", total(23))
	if got := d.Session(s.ID).Tokens; got == nil || got.Input != 3 {
		t.Errorf("got %+v", got)
	}
}
