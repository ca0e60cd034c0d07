//go:build live && unix

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
)

// waitQuota waits for an account's five_hour and seven_day windows to be used this far.
func (c *cli) waitQuota(account string, fiveHours, sevenDays float64, reset time.Time) {
	c.t.Helper()
	livetest.Poll(c.t, pollInterval, "the quota", func() bool {
		q := c.account(account).Quota
		return len(q) == 2 && q[0].Window == "five_hour" && q[0].UsedPercent == fiveHours && q[0].ResetsAt.Equal(reset) &&
			q[1].Window == "seven_day" && q[1].UsedPercent == sevenDays
	})
}

func TestLiveTheStatusLineTellsTheQuotaAndStaysAsItWas(t *testing.T) {
	r := newClaudeRig(t)
	second := r.Account("second")
	r.env = append(r.env, "CCBUS_CLAUDE_DIRS="+r.ConfigDir+string(filepath.ListSeparator)+second.ConfigDir)
	// The second account has a status line of its own, and shares the first one's transcripts.
	livetest.Must(t, os.MkdirAll(filepath.Join(r.ConfigDir, "projects"), 0o700))
	livetest.Must(t, os.Symlink(filepath.Join(r.ConfigDir, "projects"), filepath.Join(second.ConfigDir, "projects")))
	second.Settings(claudetest.Object{"statusLine": claudetest.Object{
		"type": "command", "padding": 3, "command": `jq -r '"mine: \(.session_name) \(.rate_limits.five_hour.used_percentage)% \(.session_id)"'`,
	}})
	r.run(0, "setup", "claude", "--statusline", "--yes")
	start := func(name string) *claudetest.Session {
		return second.Start(claudetest.Options{Name: name, Env: []string{"CLAUDE_CONFIG_DIR=" + second.ConfigDir}})
	}
	idle, busy := start("idle"), start("busy")
	reset := time.Now().Add(time.Hour).Truncate(time.Second)
	r.Model.Script(claudetest.Text("one").Quota(0.42, 0.08, reset), claudetest.Text("two").Quota(0.5, 0.09, reset))
	idle.WaitScreen("mine: idle null%")
	r.run(0, "send", "idle", "work", "--await-ack")
	idle.WaitScreen("\n     mine: idle 42%")
	r.waitQuota("second", 42, 8, reset)
	busy.WaitScreen("mine: busy null%")
	r.run(0, "send", "busy", "work", "--await-ack")
	r.waitQuota("second", 50, 9, reset)

	// The client shows its old figures again after /clear.
	idle.Clear()
	idle.WaitScreen("mine: idle 42% " + idle.ID())
	if own, other := r.account("second"), r.account("claude"); own.Quota[0].UsedPercent != 50 || own.Sessions != 2 || other.Quota != nil || other.Sessions != 0 {
		t.Errorf("the accounts are %+v and %+v", own, other)
	}

	// With no status line of the user's, the row that the client keeps for one is empty.
	plain := r.worker()
	r.Model.Script(claudetest.Text("three").Quota(0.25, 0.5, reset))
	r.run(0, "send", "worker", "work", "--await-ack")
	r.waitQuota("claude", 25, 50, reset)
	screen := plain.Screen()
	if below := strings.Trim(screen[strings.LastIndex(screen, "─"):], "─ \n"); strings.Contains(below, "\n") || !strings.Contains(below, "manual mode") {
		t.Errorf("the screen:\n%s", screen)
	}
}

func TestLiveCodexTellsItsQuota(t *testing.T) {
	p, _ := startCodex(newCodexRig(t))
	reset := time.Now().Add(time.Hour).Truncate(time.Second)
	p.model.On("work", openaimock.Text("done").With(http.Header{
		"X-Codex-Primary-Used-Percent": {"42.5"}, "X-Codex-Primary-Window-Minutes": {"300"}, "X-Codex-Primary-Reset-At": {strconv.FormatInt(reset.Unix(), 10)},
		"X-Codex-Secondary-Used-Percent": {"7"}, "X-Codex-Secondary-Window-Minutes": {"10080"},
	}))
	p.send("work")
	p.wantAck("work", "done", 1)
	p.waitQuota("codex", 42.5, 7, reset)
}

func TestLiveCopilotTellsItsQuota(t *testing.T) {
	onlyInLongRuns(t)
	p, _ := startCopilot(t, true)
	reset := time.Now().Add(time.Hour).Truncate(time.Second).UTC()
	p.model.On("work", openaimock.Text("done").With(http.Header{
		"X-Quota-Snapshot-Premium_interactions": {"ent=300&ov=0.0&ovPerm=false&rem=57.5&rst=" + reset.Format(time.RFC3339)},
		"X-Quota-Snapshot-Chat":                 {"ent=-1&ov=0.0&ovPerm=false&rem=100.0&rst=" + reset.Format(time.RFC3339)},
	}))
	p.send("work")
	p.wantAck("work", "done", 1)
	// The quota comes through the extension, which is a process of its own and may report it after the turn.
	livetest.Poll(t, pollInterval, "the quota", func() bool { return len(p.account("copilot").Quota) > 0 })
	if q := p.account("copilot").Quota; len(q) != 1 || q[0].Window != "premium_interactions" || q[0].UsedPercent != 42.5 || !q[0].ResetsAt.Equal(reset) {
		t.Errorf("the quota is %+v", q)
	}
}
