package commands

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func TestTheLiveListPutsWhoNeedsAPersonFirstAndFitsTheHeight(t *testing.T) {
	b := liveList{sessions: map[string]bus.Session{}}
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

func TestAnAlertComesOncePerNeed(t *testing.T) {
	waiting := func(since time.Duration) bus.Session {
		return bus.Session{Attention: bus.AttentionWaiting, WaitingFor: &bus.WaitingFor{Since: fromNoon(since)}}
	}
	unanswered := func(n int) bus.Session { return bus.Session{Attention: bus.AttentionUnanswered, UnansweredCount: n} }
	asks := func(s bus.Session, since time.Duration) bus.Session {
		s.Attention, s.Question = cmp.Or(s.Attention, bus.AttentionQuestion), &bus.Question{Since: fromNoon(since)}
		return s
	}
	stalled := func(since time.Duration) bus.Session {
		return bus.Session{Attention: bus.AttentionStalled, Stall: &bus.Stall{Since: fromNoon(since)}}
	}
	var alerts []uint64
	handle := onAttention(func(u bus.Update) error {
		alerts = append(alerts, u.Session.Revision)
		return nil
	})
	for i, s := range []bus.Session{
		{}, waiting(0), waiting(0), waiting(time.Second), {}, unanswered(1), unanswered(2), unanswered(1),
		asks(bus.Session{}, 0), asks(waiting(0), 0), asks(bus.Session{}, 0), asks(bus.Session{}, time.Second), stalled(0), stalled(0), stalled(time.Second),
	} {
		s.Revision = uint64(i)
		_ = handle(bus.Update{Session: &s})
	}
	if want := []uint64{1, 3, 5, 6, 8, 9, 11, 12, 14}; !slices.Equal(alerts, want) {
		t.Errorf("alerts at %v, want %v", alerts, want)
	}
}

func TestATasksNeedComesOnceAndNotBesideItsWorkers(t *testing.T) {
	var alerts []bus.Cursor
	handle := onAttention(func(u bus.Update) error {
		alerts = append(alerts, u.Cursor)
		return nil
	})
	task := func(needsPerson bool) *bus.Task {
		return &bus.Task{TaskID: "t", SessionID: "worker", Machine: "here", NeedsPerson: needsPerson}
	}
	worker := func(attention bus.Attention) *bus.Session {
		return &bus.Session{SessionID: "worker", Machine: "here", Attention: attention}
	}
	for _, update := range []bus.Update{
		{Task: task(false)}, {Session: worker(bus.AttentionWaiting), Cursor: "prompt"}, {Task: task(true)}, {Session: worker("")}, {Task: task(false)},
		{Task: task(true), Cursor: "checkout"}, {Task: task(true)},
	} {
		_ = handle(update)
	}
	if want := []bus.Cursor{"prompt", "checkout"}; !slices.Equal(alerts, want) {
		t.Errorf("alerts at %q, want %q", alerts, want)
	}
}

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func fromNoon(d time.Duration) bus.Time { return bus.Time{Time: noon.Add(d)} }

// onTerminal returns what draw shows on a terminal without colour.
func onTerminal(width, height int, draw func(*display.Screen)) string {
	var out strings.Builder
	draw(&display.Screen{Raw: &out, Terminal: true, Size: func() (int, int) { return width, height }})
	return out.String()
}

func someSessions() []bus.Session {
	return []bus.Session{
		{SessionID: "0199aaaa-1111", ExecutionState: bus.Idle},
		{SessionID: "0199aaaa-2222", ExecutionState: bus.Waiting, Attention: bus.AttentionWaiting},
	}
}
