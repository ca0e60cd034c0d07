package adapters_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// subagentFile returns the file that a subagent of the session writes to.
func (c trial) subagentFile(t *testing.T) string {
	switch c.name {
	case events.Claude:
		path := filepath.Join(strings.TrimSuffix(c.transcript, ".jsonl"), "subagents", "agent-a1.jsonl")
		livetest.Put(t, path, "")
		return path
	case events.Codex:
		child := codexsim.New(t, c.box)
		child.Load()
		child.Meta(codex.Version, fmt.Sprintf(`"session_id":%[1]q,"parent_thread_id":%[1]q`, c.id))
		child.Type("a part of the work")
		return child.Path
	}
	return c.transcript
}

func TestContractGrowthThatGivesNoEventEndsAStall(t *testing.T) {
	forEachClient(t, func(t *testing.T, c trial) {
		c.Stop()
		c.Options.Config.StallAfter = 200 * time.Millisecond
		c.Restart()
		c.prompt("hang")
		var since time.Time
		stalledSince := func(earliest time.Time) {
			t.Helper()
			livetest.WaitFor(t, "a stall that began after the last write", func() bool {
				s := c.Session(c.id)
				if s.Attention != bus.AttentionStalled {
					return false
				}
				since = s.Stall.Since.Time
				return s.ExecutionState == bus.Running && since.After(earliest)
			})
		}
		stalledSince(time.Time{})
		for _, path := range []string{c.subagentFile(t), c.transcript} {
			livetest.Append(t, path, "\n")
			stalledSince(since)
		}
	})
}
