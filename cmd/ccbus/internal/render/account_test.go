package render

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func TestAccountTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		draw := func(out *display.Screen) {
			AccountTable(out, []bus.Account{
				{Name: "claude", Client: bus.Claude, Dir: "/u/.claude", Sessions: 2, LimitedSince: fromNow(-time.Hour), LimitedUntil: fromNow(time.Hour), Quota: []bus.Quota{
					{Window: "five_hour", UsedPercent: 100, ResetsAt: fromNow(time.Hour), SeenAt: fromNow(-time.Hour)},
					{Window: "seven_day", UsedPercent: 7.000001, ResetsAt: fromNow(-time.Minute), SeenAt: fromNow(-time.Hour)},
				}},
				{Name: "copilot", Client: bus.Copilot, Dir: "/u/.copilot", LimitedSince: fromNow(-time.Hour)},
			})
		}
		wantText(t, onTerminal(120, draw), `
NAME     CLIENT   FOLDER       ALIVE  LIMITED                     QUOTA USED                        SEEN
claude   claude   /u/.claude   2      resets in 1h                100% of five_hour, resets in 1h   1h ago
                                                                  7% of seven_day, has reset since  1h ago
copilot  copilot  /u/.copilot  0      hit 1h ago, no reset known
`)
		wantText(t, onTerminal(80, draw), `
NAME     ALIVE  LIMITED                     QUOTA USED
claude   2      resets in 1h                100% of five_hour, resets in 1h
                                            7% of seven_day, has reset since
copilot  0      hit 1h ago, no reset known
`)
	})
}

func TestSessionsShowTheirAccountOnlyIfAClientHasSeveral(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sessions := someSessions()
		sessions[0].Account, sessions[1].Account, sessions[0].Branch = "claude", "codex", "feature/the-new-api"
		draw := func(out *display.Screen) { SessionTable(out, sessions) }
		wantText(t, onTerminal(120, draw), `
ID          NAME                 CLIENT  STATE    LAST TURN      QUEUE  ACTIVE  BRANCH             NOTE
0199aaaa-1  api                  claude  idle     usage_limited  3      3m ago  …ture/the-new-api  resets in 1h 52m
0199aaaa-2  Fix the flaky chec…  codex   waiting                        now                        permission: git push…
`)
		sessions[1].Client, sessions[1].Account = bus.Claude, "claude-work"
		wantText(t, onTerminal(120, draw), `
ID          NAME               ACCOUNT      STATE    LAST TURN      QUEUE  ACTIVE  BRANCH           NOTE
0199aaaa-1  api                claude       idle     usage_limited  3      3m ago  …re/the-new-api  resets in 1h 52m
0199aaaa-2  Fix the flaky ch…  claude-work  waiting                        now                      permission: git pus…
`)
		wantText(t, onTerminal(80, draw), `
ID          NAME        ACCOUNT   STATE    LAST TURN      BRANCH    NOTE
0199aaaa-1  api         claude    idle     usage_limited  …new-api  resets in 1…
0199aaaa-2  Fix the f…  …de-work  waiting                           permission:…
`)
	})
}
