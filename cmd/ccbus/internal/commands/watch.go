package commands

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/process"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

// stream passes each view to handle, and tells the user when the daemon is lost and when it is back.
func stream(a *cli.App, updates iter.Seq2[bus.Update, error], handle func(bus.Update) error) error {
	lost := false
	for update, err := range updates {
		switch {
		case err != nil:
		case update.Lost:
			lost = true
			a.Note("Lost the daemon. No change will be missed.")
		case update.Current && lost:
			lost = false
			a.Note("The daemon is back.")
		case !update.Current:
			err = handle(update)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// viewOf returns the receipt, the task or the session that an update carries, with its cursor.
func viewOf(update bus.Update) any {
	if update.Receipt != nil {
		return struct {
			*bus.Receipt
			Cursor bus.Cursor `json:"cursor"`
		}{update.Receipt, update.Cursor}
	}
	if update.Task != nil {
		return struct {
			*bus.Task
			Cursor bus.Cursor `json:"cursor"`
		}{update.Task, update.Cursor}
	}
	return struct {
		*bus.Session
		Cursor bus.Cursor `json:"cursor,omitempty"`
	}{update.Session, update.Cursor}
}

// changePrinter prints a line per change. As text, it leaves out a line that
// would repeat the previous line of the same session or task.
func changePrinter(a *cli.App) func(bus.Update) error {
	shown := map[string][]display.Span{}
	return func(update bus.Update) error {
		return a.Print(viewOf(update), func(out *display.Screen) {
			clock := display.Dim.Of(time.Now().Format(time.TimeOnly) + "  ")
			if r := update.Receipt; r != nil {
				out.Line(append([]display.Span{clock, display.Text("message ")}, render.ReceiptSpans(*r)...)...)
				return
			}
			if key, line := lineOf(update); !slices.Equal(line, shown[key]) {
				shown[key] = line
				out.Line(append([]display.Span{clock}, line...)...)
			}
		})
	}
}

// lineOf describes an update's session or task, and returns a key that stands for it.
func lineOf(update bus.Update) (key string, line []display.Span) {
	if t := update.Task; t != nil {
		return "task:" + string(t.TaskID), append([]display.Span{display.Text("task ")}, render.TaskSpans(*t)...)
	}
	return update.Session.Address(), render.SessionSpans(*update.Session)
}

// onAttention calls handle once each time that a session or a task comes to need a person, however
// often its view changes meanwhile. What a task's worker waits for is told of the session alone.
func onAttention(handle func(bus.Update) error) func(bus.Update) error {
	type need struct {
		attention             bus.Attention
		waitingSince          int64
		unanswered            int
		stalledSince, askedAt int64
	}
	needs, tasksInNeed := map[string]need{}, map[bus.TaskID]bool{}
	return func(update bus.Update) error {
		if t := update.Task; t != nil {
			began := t.NeedsPerson && !tasksInNeed[t.TaskID]
			worker := needs[bus.Session{SessionID: t.SessionID, Machine: t.Machine}.Address()].attention
			if tasksInNeed[t.TaskID] = t.NeedsPerson; !began || worker != "" && worker != bus.AttentionUnanswered {
				return nil
			}
			return handle(update)
		}
		s := *update.Session
		was, now := needs[s.Address()], need{attention: s.Attention, unanswered: s.UnansweredCount}
		if s.WaitingFor != nil {
			now.waitingSince = s.WaitingFor.Since.UnixMilli()
		}
		if s.Stall != nil {
			now.stalledSince = s.Stall.Since.UnixMilli()
		}
		if s.Question != nil {
			now.askedAt = s.Question.Since.UnixMilli()
		}
		// A question or a stall lasts while more urgent needs come and go, and counts only when it begins.
		lasts := now.attention == bus.AttentionQuestion || now.attention == bus.AttentionStalled
		began := now.askedAt > was.askedAt || now.stalledSince > was.stalledSince || now.unanswered > was.unanswered ||
			!lasts && (now.attention != was.attention || now.waitingSince != was.waitingSince)
		if needs[s.Address()] = now; now.attention == "" || !began {
			return nil
		}
		return handle(update)
	}
}

// runOnUpdate runs the user's command with the update on stdin.
func runOnUpdate(ctx context.Context, a *cli.App, update bus.Update, command []string) error {
	line, err := cli.JSONLine(viewOf(update))
	if err != nil {
		return err
	}
	child := a.Child(command)
	child.Stdin = bytes.NewReader(line)
	if err := process.Run(ctx, child); err != nil && ctx.Err() == nil {
		return bus.Errorf(bus.CodeFailed, "%s: %v", command[0], err)
	}
	return nil
}

// redrawEvery keeps times such as "3m ago" current, and lets a burst of changes cost one redraw.
const redrawEvery = 250 * time.Millisecond

// watchList is ls with --watch. On a terminal it redraws the table, and elsewhere it prints a line per change.
func watchList(ctx context.Context, a *cli.App, client *bus.Client, filter bus.Filter) error {
	list := &liveList{sessions: map[string]bus.Session{}}
	updates := list.follow(ctx, client, filter)
	if a.JSON || !a.Stdout.Controls {
		return stream(a, updates, changePrinter(a))
	}

	var drawing sync.WaitGroup
	defer drawing.Wait()
	done := make(chan struct{})
	defer close(done)
	begin := sync.OnceFunc(func() {
		a.Stderr.ClearStatus()
		drawing.Go(func() { a.Stdout.Animate(done, redrawEvery, list.draw) })
	})
	for update, err := range updates {
		if err != nil {
			return err
		}
		if update.Current {
			begin()
		}
	}
	return nil
}

// liveList holds the sessions that a filter selects, by address.
type liveList struct {
	mu       sync.Mutex
	sessions map[string]bus.Session
	lost     bool
}

// follow keeps the list current. It yields the updates of the listed sessions, the
// update by which a session leaves the list, and those about the connection.
func (l *liveList) follow(ctx context.Context, client *bus.Client, filter bus.Filter) iter.Seq2[bus.Update, error] {
	selects := selector(ctx, client, filter)
	return func(yield func(bus.Update, error) bool) {
		for update, err := range client.Watch(ctx, bus.WatchOptions{All: filter.All || filter.State != "", Machine: filter.Machine}) {
			selected := false
			update.Cursor = "" // The list has no flag that takes one.
			if update.Session != nil {
				selected, err = selects(*update.Session)
			}
			if ctx.Err() != nil || (l.apply(update, selected) || err != nil) && !yield(update, err) {
				return
			}
		}
	}
}

func (l *liveList) apply(update bus.Update, selected bool) (concerned bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if update.Session == nil {
		l.lost = update.Lost
		return true
	}
	key := update.Session.Address()
	_, was := l.sessions[key]
	if delete(l.sessions, key); selected {
		l.sessions[key] = *update.Session
	}
	return was || selected
}

// selector returns a function that applies a filter's state and repository to one session.
// Only the daemon knows a repository's worktrees, so each new folder costs a request.
func selector(ctx context.Context, client *bus.Client, filter bus.Filter) func(bus.Session) (bool, error) {
	type place struct {
		machine bus.Machine
		folder  bus.Text
	}
	inRepo := map[place]bool{}
	learn := func(repo string) error {
		sessions, err := client.List(ctx, bus.Filter{All: true, Repo: repo})
		for _, s := range sessions {
			inRepo[place{s.Machine, s.Cwd}] = repo != ""
		}
		return err
	}
	return func(s bus.Session) (bool, error) {
		if filter.State != "" && s.ExecutionState != filter.State {
			return false, nil
		}
		if filter.Repo == "" {
			return true, nil
		}
		at := place{s.Machine, s.Cwd}
		if _, known := inRepo[at]; !known {
			inRepo[at] = false
			if err := cmp.Or(learn(""), learn(filter.Repo)); err != nil {
				return false, err
			}
		}
		return inRepo[at], nil
	}
}

// draw puts sessions that need a person first, and gone sessions last. Within each
// of these ranks the order is by creation, so that rows do not move as sessions work.
func (l *liveList) draw(out *display.Screen) {
	l.mu.Lock()
	sessions, lost := slices.Collect(maps.Values(l.sessions)), l.lost
	l.mu.Unlock()
	rank := func(s bus.Session) int {
		return slices.Index([]bool{s.Attention != "", s.ExecutionState != bus.Gone, true}, true)
	}
	slices.SortFunc(sessions, func(x, y bus.Session) int {
		return cmp.Or(cmp.Compare(rank(x), rank(y)), y.CreatedAt.Compare(x.CreatedAt.Time), cmp.Compare(x.SessionID, y.SessionID))
	})

	summary := display.Text(display.Count(len(sessions), "session"))
	var alert display.Span
	if forYou := slices.IndexFunc(append(sessions, bus.Session{}), func(s bus.Session) bool { return s.Attention == "" }); forYou > 0 {
		alert = display.Yellow.Of(strconv.Itoa(forYou) + " for you")
	}
	if lost {
		alert = display.Red.Of("lost the daemon; this may be stale")
	}
	out.Line(display.Spaced(display.Bold.Of("ccbus"), summary, alert, display.Dim.Of("Ctrl-C ends"))...)
	out.Line()
	if len(sessions) == 0 {
		return
	}

	const otherLines = 4 // The summary, a blank line, the titles and the cursor's line.
	shown := sessions
	if _, height := out.Size(); height > 0 && len(sessions) > height-otherLines {
		shown = sessions[:max(height-otherLines-1, 0)]
	}
	render.SessionTable(out, shown)
	if hidden := len(sessions) - len(shown); hidden > 0 {
		out.Line(display.Dim.Format("and %d more", hidden))
	}
}
