package render

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// fromNow needs the stopped clock of a synctest bubble.
func fromNow(d time.Duration) bus.Time { return bus.Time{Time: time.Now().Add(d)} }

// onTerminal returns what draw shows on a terminal without colour.
func onTerminal(width int, draw func(*display.Screen)) string {
	var out strings.Builder
	draw(&display.Screen{Raw: &out, Terminal: true, Size: func() (int, int) { return width, 24 }})
	return out.String()
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if want = strings.TrimPrefix(want, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func someSessions() []bus.Session {
	return []bus.Session{
		{SessionID: "0199aaaa-1111", Name: "api", Client: bus.Claude, ExecutionState: bus.Idle, LastTurnOutcome: bus.UsageLimited,
			ResetsAt: fromNow(112 * time.Minute), QueuedMessagesCount: 3, LastActivityAt: fromNow(-3 * time.Minute), Cwd: "/srv/shop/worktrees/api"},
		{SessionID: "0199aaaa-2222", Title: "Fix the flaky checkout test", Client: bus.Codex, ExecutionState: bus.Waiting, Attention: bus.AttentionWaiting,
			WaitingFor: &bus.WaitingFor{Kind: bus.WaitPermission, Preview: "git push --force"}, LastActivityAt: fromNow(0), Cwd: "/srv/shop"},
	}
}

func TestSessionTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		draw := func(out *display.Screen) { SessionTable(out, someSessions()) }
		wantText(t, onTerminal(160, draw), `
ID          NAME                         CLIENT  STATE    LAST TURN      QUEUE  ACTIVE  FOLDER                   NOTE
0199aaaa-1  api                          claude  idle     usage_limited  3      3m ago  /srv/shop/worktrees/api  resets in 1h 52m
0199aaaa-2  Fix the flaky checkout test  codex   waiting                        now     /srv/shop                permission: git push --force
`)
		wantText(t, onTerminal(80, draw), `
ID          NAME              STATE    LAST TURN      QUEUE  NOTE
0199aaaa-1  api               idle     usage_limited  3      resets in 1h 52m
0199aaaa-2  Fix the flaky c…  waiting                        permission: git pu…
`)
	})
}

func TestReceiptTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		receipts := []bus.Receipt{
			{MessageID: "3f9c01ab-1", Source: bus.FromUser, State: bus.Acked, SentAt: fromNow(-time.Hour), Preview: "Add a\nchangelog"},
			{MessageID: "77d2e0c4-1", From: bus.Sender{Name: "lead"}, State: bus.Retrying, Reason: bus.ReasonError, Detail: "a 500",
				RetryAt: fromNow(5 * time.Second), SentAt: fromNow(-time.Minute), Preview: "Rebase"},
		}
		wantText(t, onTerminal(100, func(out *display.Screen) { ReceiptTable(out, receipts) }), `
ID        STATE             SENT    FROM  TEXT             DETAIL
3f9c01ab  acked             1h ago  user  Add a changelog
77d2e0c4  retrying (error)  1m ago  lead  Rebase           a 500; next try in 5s
`)
	})
}

func TestAReplyIsInertOnATerminal(t *testing.T) {
	wantText(t, onTerminal(80, func(out *display.Screen) { _ = Reply(out, "one\n\x1b[2Jtwo") }), "one\n␛[2Jtwo\n")
}

func TestMachinesShowTasksAndWorkersOnlyWhileTheyAreHeard(t *testing.T) {
	workers := []bus.WorkerRoom{{Max: 4, Busy: 3}, {Max: 2, IsLimited: true}}
	members := []bus.Member{{Machine: "desk", State: bus.MachineOnline, Tasks: 5, Workers: workers}, {Machine: "away", State: bus.MachineStopped, Tasks: 5, Workers: workers}}
	wantText(t, onTerminal(120, func(out *display.Screen) { MachineTable(out, members) }), `
MACHINE  STATE    SESSIONS  TASKS  WORKERS         WAITING  ACCEPTS  GRANTS
desk     online   0         5      3/6, 2 limited  0        none     none
away     stopped  0                                0        none     none
`)
}
