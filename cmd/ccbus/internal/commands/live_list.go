package commands

import (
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
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

// redrawEvery keeps the times fresh, and makes one frame of a burst of changes.
const redrawEvery = 250 * time.Millisecond

// watchList redraws the table on a terminal, and elsewhere prints a line per change.
func watchList(ctx context.Context, a *cli.App, client *bus.Client, filter bus.Filter) error {
	board := &board{sessions: map[sessionKey]bus.Session{}}
	updates := board.follow(ctx, client, filter)
	if a.JSON || !a.Stdout.Controls {
		return stream(a, updates, changePrinter(a))
	}

	var drawing sync.WaitGroup
	defer drawing.Wait()
	done := make(chan struct{})
	defer close(done)
	begin := sync.OnceFunc(func() {
		a.Stderr.ClearStatus()
		drawing.Go(func() { a.Stdout.Animate(done, redrawEvery, board.draw) })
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

type sessionKey struct {
	machine bus.Machine
	id      bus.SessionID
}

func keyOf(s bus.Session) sessionKey { return sessionKey{s.Machine, s.SessionID} }

// board holds the sessions that a filter selects.
type board struct {
	mu       sync.Mutex
	sessions map[sessionKey]bus.Session
	lost     bool
}

// follow keeps the board current, and yields the updates that concern it: those
// of its sessions, and the one by which a session leaves it.
func (b *board) follow(ctx context.Context, client *bus.Client, filter bus.Filter) iter.Seq2[bus.Update, error] {
	selects := selector(ctx, client, filter)
	return func(yield func(bus.Update, error) bool) {
		for update, err := range client.Watch(ctx, bus.WatchOptions{All: filter.All || filter.State != ""}) {
			selected := false
			if update.Session != nil {
				selected, err = selects(*update.Session)
			}
			if ctx.Err() != nil || (b.apply(update, selected) || err != nil) && !yield(update, err) {
				return
			}
		}
	}
}

func (b *board) apply(update bus.Update, selected bool) (concerned bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if update.Session == nil {
		b.lost = update.Lost
		return true
	}
	key := keyOf(*update.Session)
	_, was := b.sessions[key]
	if delete(b.sessions, key); selected {
		b.sessions[key] = *update.Session
	}
	return was || selected
}

// selector applies a filter's state and repository to one session. Only the
// daemon knows which folders are worktrees, so it is asked about each new one.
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

// draw puts what needs a person first and the dead last. Within those, rows keep
// their places as the sessions work.
func (b *board) draw(out *display.Screen) {
	b.mu.Lock()
	sessions, lost := slices.Collect(maps.Values(b.sessions)), b.lost
	b.mu.Unlock()
	rank := func(s bus.Session) int {
		return slices.Index([]bool{s.Attention != "", s.ExecutionState != bus.Gone, true}, true)
	}
	slices.SortFunc(sessions, func(x, y bus.Session) int {
		return cmp.Or(cmp.Compare(rank(x), rank(y)), y.CreatedAt.Compare(x.CreatedAt.Time), cmp.Compare(x.SessionID, y.SessionID))
	})

	summary := display.Text(display.Count(len(sessions), "session"))
	var alert display.Span
	if needy := slices.IndexFunc(append(sessions, bus.Session{}), func(s bus.Session) bool { return s.Attention == "" }); needy > 0 {
		alert = display.Yellow.Of(strconv.Itoa(needy) + " for you")
	}
	if lost {
		alert = display.Red.Of("lost the daemon; this may be stale")
	}
	out.Line(display.Spaced(display.Bold.Of("ccbus"), summary, alert, display.Dim.Of("Ctrl-C ends"))...)
	out.Line()
	if len(sessions) == 0 {
		return
	}

	const otherLines = 4 // The summary, a gap, the titles and the cursor's.
	shown := sessions
	if _, height := out.Size(); height > 0 && len(sessions) > height-otherLines {
		shown = sessions[:max(height-otherLines-1, 0)]
	}
	render.SessionTable(out, shown, time.Now())
	if hidden := len(sessions) - len(shown); hidden > 0 {
		out.Line(display.Dim.Format("and %d more", hidden))
	}
}
