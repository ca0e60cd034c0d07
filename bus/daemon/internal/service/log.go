package service

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("log", (*request).log) }

// log reads on from where the page before has ended, if that place is known and still holds the same frame.
func (r *request) log(ctx context.Context, page bus.PageRequest) ([]bus.LogEntry, error) {
	last := frameID{r.session.SessionID, page.After}
	entries, count, from := []bus.LogEntry{}, 0, r.bookmarks.get(last)
	found, end := from == 0, store.Position(0)
	visit := func(at store.Position, frame events.Frame) bool {
		if !found {
			found = frame.Seq == last.seq
			return found
		}
		if frame.Seq <= last.seq || len(frame.Events) == 0 {
			return true
		}
		for _, e := range frame.Events {
			data, _ := json.Marshal(e) // An event always encodes.
			entries = append(entries, bus.LogEntry{Seq: frame.Seq, At: projections.TimeOf(frame.At), Kind: string(events.KindOf(e)), Event: data})
		}
		last.seq, end, count = frame.Seq, at, count+1
		return count != page.Limit
	}
	err := r.Store.Log.Read(ctx, last.session, max(from, 1)-1, visit)
	if err == nil && !found {
		found = true
		err = r.Store.Log.Read(ctx, last.session, 0, visit)
	}
	if count > 0 {
		r.bookmarks.set(last, end)
	}
	return entries, err
}

type frameID struct {
	session events.SessionID
	seq     uint64
}

// mostBookmarks bounds the bookmarks. A reader that has lost its own reads the log from the start once more.
const mostBookmarks = 4096

// bookmarks holds the positions of the frames that have ended recent pages. The zero value is ready.
type bookmarks struct {
	mu sync.Mutex
	at map[frameID]store.Position
}

func (b *bookmarks) get(frame frameID) store.Position {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.at[frame]
}

func (b *bookmarks) set(frame frameID, at store.Position) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.at == nil || len(b.at) == mostBookmarks {
		b.at = map[frameID]store.Position{}
	}
	b.at[frame] = at
}
