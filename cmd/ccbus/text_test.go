package main

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func fromNoon(d time.Duration) bus.Time { return bus.Time{Time: noon.Add(d)} }

// onTerminal returns what draw shows on a terminal without colour.
func onTerminal(width, height int, draw func(*display.Screen)) string {
	var out strings.Builder
	draw(&display.Screen{Raw: &out, Terminal: true, Size: func() (int, int) { return width, height }})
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
			ResetsAt: fromNoon(112 * time.Minute), QueuedMessagesCount: 3, LastActivityAt: fromNoon(-3 * time.Minute), Cwd: "/srv/shop/worktrees/api"},
		{SessionID: "0199aaaa-2222", Title: "Fix the flaky checkout test", Client: bus.Codex, ExecutionState: bus.Waiting, Attention: bus.AttentionWaiting,
			WaitingFor: &bus.WaitingFor{Kind: bus.WaitPermission, Preview: "git push --force"}, LastActivityAt: fromNoon(0), Cwd: "/srv/shop"},
	}
}

func TestSessionTable(t *testing.T) {
	draw := func(out *display.Screen) { sessionTable(out, someSessions(), noon) }
	wantText(t, onTerminal(160, 24, draw), `
ID          NAME                         CLIENT  STATE    LAST TURN      QUEUE  ACTIVE  FOLDER                   NOTE
0199aaaa-1  api                          claude  idle     usage_limited  3      3m ago  /srv/shop/worktrees/api  resets in 1h 52m
0199aaaa-2  Fix the flaky checkout test  codex   waiting                        now     /srv/shop                permission: git push --force
`)
	wantText(t, onTerminal(80, 24, draw), `
ID          NAME              STATE    LAST TURN      QUEUE  NOTE
0199aaaa-1  api               idle     usage_limited  3      resets in 1h 52m
0199aaaa-2  Fix the flaky c…  waiting                        permission: git pu…
`)
}

func TestBoardPutsTheNeedyFirstAndFitsTheHeight(t *testing.T) {
	b := board{sessions: map[sessionKey]bus.Session{}}
	for _, s := range append(someSessions(), bus.Session{SessionID: "dead", ExecutionState: bus.Gone}) {
		b.apply(bus.Update{Session: &s}, true)
	}
	lines := strings.Split(onTerminal(200, 6, b.draw), "\n")
	if len(lines) != 6 || !strings.Contains(lines[0], "3 sessions  1 for you") || !strings.Contains(lines[3], "waiting") || lines[4] != "and 2 more" {
		t.Errorf("got %q", lines)
	}
	b.apply(bus.Update{Lost: true}, false)
	if got := onTerminal(200, 24, b.draw); !strings.Contains(got, "lost the daemon") {
		t.Errorf("got %q", got)
	}
}

func TestReceiptTable(t *testing.T) {
	receipts := []bus.Receipt{
		{MessageID: "3f9c01ab-1", Source: bus.FromUser, State: bus.Acked, SentAt: fromNoon(-time.Hour), Preview: "Add a\nchangelog"},
		{MessageID: "77d2e0c4-1", From: bus.Sender{Name: "lead"}, State: bus.Retrying, Reason: bus.ReasonError, Detail: "a 500",
			RetryAt: fromNoon(5 * time.Second), SentAt: fromNoon(-time.Minute), Preview: "Rebase"},
	}
	wantText(t, onTerminal(100, 24, func(out *display.Screen) { receiptTable(out, receipts, noon) }), `
ID        STATE             SENT    FROM  TEXT             DETAIL
3f9c01ab  acked             1h ago  user  Add a changelog
77d2e0c4  retrying (error)  1m ago  lead  Rebase           a 500; next try in 5s
`)
}

func TestAReplyIsInertOnATerminal(t *testing.T) {
	wantText(t, onTerminal(80, 24, func(out *display.Screen) { _ = writeReply(out, "one\n\x1b[2Jtwo") }), "one\n␛[2Jtwo\n")
}

func TestJSONIsInertAndUnchanged(t *testing.T) {
	const text = "é\x1b\x7f\u009b\u202e<b>"
	line, err := jsonLine(text)
	var back string
	if err := errors.Join(err, json.Unmarshal(line, &back)); err != nil || back != text {
		t.Fatalf("%q, %v", back, err)
	}
	wantText(t, string(line), `"é\u001b\u007f\u009b\u202e<b>"`+"\n")
}

// endless counts what is read of a stream that never ends.
type endless struct {
	pattern string
	read    int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.pattern[(e.read+i)%len(e.pattern)]
	}
	e.read += len(p)
	return len(p), nil
}

func TestStdinIsReadOnlyToTheLimit(t *testing.T) {
	for _, pattern := range []string{"x", "x\r\n", "日本", byteOrderMark} {
		stream := &endless{pattern: pattern}
		if _, err := readBody(stream); err == nil || !strings.Contains(err.Error(), "too large") || stream.read > bus.MaxBody+4 {
			t.Errorf("%q: %v after %d bytes", pattern, err, stream.read)
		}
	}
}

func TestAnAlertComesOncePerNeed(t *testing.T) {
	waiting := func(since time.Duration) bus.Session {
		return bus.Session{Attention: bus.AttentionWaiting, WaitingFor: &bus.WaitingFor{Since: fromNoon(since)}}
	}
	unanswered := func(n int) bus.Session { return bus.Session{Attention: bus.AttentionUnanswered, UnansweredCount: n} }
	var alerts []uint64
	handle := onAttention(func(u bus.Update) error {
		alerts = append(alerts, u.Session.Revision)
		return nil
	})
	for i, s := range []bus.Session{{}, waiting(0), waiting(0), waiting(time.Second), {}, unanswered(1), unanswered(2), unanswered(1)} {
		s.Revision = uint64(i)
		_ = handle(bus.Update{Session: &s})
	}
	if want := []uint64{1, 3, 5, 6}; !slices.Equal(alerts, want) {
		t.Errorf("alerts at %v, want %v", alerts, want)
	}
}

func TestOlder(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"1.9.0", "v1.10.0"}: true, {"v1.10.0", "1.9.0"}: false, {"v1.0.0", "1.0.0"}: false, {"v1.0.0-rc.1", "v1.0.0"}: true,
		{"v0.0.0-20260101000000-aaaaaaaaaaaa", "v0.0.0-20260102000000-000000000000+dirty"}: true,
		{"(devel)", "v1.0.0"}: false, {"v1.0.0", "(devel)"}: false, {"", "v1.0.0"}: false,
	} {
		if older(pair[0], pair[1]) != want {
			t.Errorf("older%q is not %t", pair, want)
		}
	}
}
