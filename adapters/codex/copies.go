package codex

import (
	"bufio"
	"cmp"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// folder is what one config folder has of a thread.
type folder struct {
	home  *home
	files []rolloutFile
	lock  writerLock
	// open are the rollouts and databases that the lock's holder has open. openKnown: the system could list them.
	open      []proc.OpenFile
	openKnown bool
	// since is when that holder loaded the thread.
	since events.Time
}

// writes reports whether the folder's process has a rollout file open.
func (f folder) writes(p rolloutFile) bool {
	return slices.ContainsFunc(f.open, func(open proc.OpenFile) bool { return open.Is(p.path) })
}

// has reports whether a file is in the folder. Another folder may share the file through a link.
func (f folder) has(path string) bool {
	info, _ := os.Stat(path) // A file that cannot be found is the same as no other.
	return slices.ContainsFunc(f.files, func(p rolloutFile) bool {
		other, _ := os.Stat(p.path)
		return p.path == path || os.SameFile(info, other)
	})
}

// filesToRead returns the files to read, in order. Of several copies, the thread continues in the
// one that its process writes, else in the latest. A copy that was followed before is read
// first, since it may show what became of a message that was delivered to its process.
func (t *tracker) filesToRead(folders []folder) (files []rolloutFile) {
	copies := map[string][]rolloutFile{}
	for _, f := range folders {
		for _, p := range f.files {
			copies[p.key] = append(copies[p.key], p)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(copies)) {
		picked := t.pick(copies[key], folders)
		for _, p := range copies[key] {
			if t.progressOf(p.path) != nil && !slices.Contains(picked, p) {
				files = append(files, p)
			}
		}
		files = append(files, picked...)
	}
	return files
}

// pick returns the copy of each live process, or else the latest.
func (t *tracker) pick(copies []rolloutFile, folders []folder) (picked []rolloutFile) {
	for _, f := range folders {
		own := slices.DeleteFunc(slices.Clone(copies), func(p rolloutFile) bool { return !slices.Contains(f.files, p) })
		if f.lock.State != lockHeld || len(own) == 0 {
			continue
		}
		if i := slices.IndexFunc(own, f.writes); i >= 0 {
			own = own[i : i+1]
		}
		picked = append(picked, t.latest(own))
	}
	if len(picked) == 0 {
		return []rolloutFile{t.latest(copies)}
	}
	return picked
}

// latest returns the copy that was written last. Among equals it prefers the copy that
// Codex would resume, and then the copy that has been followed so far.
func (t *tracker) latest(copies []rolloutFile) rolloutFile {
	if len(copies) == 1 {
		return copies[0]
	}
	written := map[rolloutFile]events.Time{}
	for _, p := range copies {
		written[p] = p.lastWritten(t.look)
	}
	rank := func(p rolloutFile) int { return driver.Rank(!p.renamed, !p.archived, !p.compressed, p.path == t.Path) }
	return slices.MaxFunc(copies, func(a, b rolloutFile) int {
		return cmp.Or(cmp.Compare(written[a], written[b]), cmp.Compare(rank(a), rank(b)))
	})
}

// agreeUntil returns the first offset between from and limit at which two copies differ, or where the comparison ended.
func agreeUntil(look *tail.Look, a, b rolloutFile, from, limit int64) (int64, error) {
	var streams [2]*bufio.Reader
	for i, p := range []rolloutFile{a, b} {
		stream, done, err := p.bytesFrom(from)
		if err != nil {
			return from, err
		}
		defer done()
		streams[i] = bufio.NewReaderSize(io.LimitReader(stream, limit-from), 64<<10)
	}
	for ; ; from++ {
		x, errA := streams[0].ReadByte()
		y, errB := streams[1].ReadByte()
		if errA != nil || errB != nil || x != y {
			look.Note(errA)
			look.Note(errB)
			return from, nil
		}
	}
}
