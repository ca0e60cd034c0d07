package claude

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/ccbus/ccbus/adapters/claude/internal/quota"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// quotaNotes holds what the status lines have noted. It is safe for concurrent use.
type quotaNotes struct {
	dir string

	mu     sync.Mutex
	folder tail.Freshness
	files  map[string]*quotaFile
}

type quotaFile struct {
	quota.Note
	tail.Freshness
}

// changed reads the notes that have changed, and returns the sessions that have new figures.
func (q *quotaNotes) changed() (ids []events.SessionID) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.folder.Stale(q.dir) {
		return nil
	}
	entries, err := os.ReadDir(q.dir)
	if tail.Failed(err) {
		q.folder.Distrust()
	}
	files := map[string]*quotaFile{}
	for _, entry := range entries {
		path := filepath.Join(q.dir, entry.Name())
		if files[path] = q.files[path]; files[path] == nil {
			files[path] = new(quotaFile)
		}
		if f := files[path]; f.Stale(path) {
			n, ok := quota.Read(path)
			if !ok {
				f.Distrust()
			} else if len(n.Seen.Windows) > 0 && n.Seen.At != f.Seen.At {
				f.Note, ids = n, append(ids, n.Session)
			}
		}
	}
	q.files = files
	return ids
}

// newest returns the latest figures that a session was told.
func (q *quotaNotes) newest(id events.SessionID) (seen events.QuotaSeen) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, f := range q.files {
		if f.Session == id && f.Seen.At > seen.At {
			seen = f.Seen
		}
	}
	return seen
}

// quotaNews returns an event for figures that have not been reported, if they are of a folder that is watched.
func (o *observation) quotaNews() []events.Event {
	seen := o.quotas.newest(o.ID)
	if seen.At == 0 || seen.At == o.cursor.QuotaAt {
		return nil
	}
	i := slices.IndexFunc(o.opts.Dirs, func(dir string) bool { return tail.SameFile(dir, seen.Dir) })
	if i < 0 {
		return nil
	}
	seen.Dir, o.cursor.QuotaAt = filepath.Clean(o.opts.Dirs[i]), seen.At
	return []events.Event{seen}
}
