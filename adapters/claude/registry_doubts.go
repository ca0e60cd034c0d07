package claude

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
)

// noteFailures gives look what cannot be read of the registry, as far as it bears on a session with these processes.
// With no process, that is every folder and every entry of a process that may be alive, since any may have resumed the session.
func (r *registry) noteFailures(look *tail.Look, hosts []host) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(r.failed)) {
		r.read(path)
		own := slices.ContainsFunc(hosts, func(h host) bool { return h.Path == path || filepath.Dir(h.Path) == path })
		if own || len(hosts) == 0 && (slices.Contains(r.dirs, path) || !leftBehind(path)) {
			look.Fail(r.failed[path])
		} else {
			look.NoteShortage(r.failed[path])
		}
	}
}

func pidOfEntry(path string) int {
	pid, _ := strconv.Atoi(strings.TrimSuffix(filepath.Base(path), ".json")) // Only files with such a name are read.
	return pid
}

// leftBehind reports whether an entry's process is known to have ended, going by the file's name and time alone.
func leftBehind(path string) bool {
	pid, written := pidOfEntry(path), tail.StampOf(path)
	started, err := proc.StartTime(pid)
	return proc.Check(proc.ID{PID: pid}).State == proc.Ended || err == nil && written.Exists() && started.After(written.Time().Add(time.Minute))
}

// namelessPath returns a file that names no session, and may hide the process that changed a transcript, or "".
func (r *registry) namelessPath(look *tail.Look, changed time.Time) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(r.nameless)) {
		started, err := proc.StartTime(pidOfEntry(path))
		if look.NoteShortage(err); err == nil && started.Before(changed) {
			return path
		}
	}
	return ""
}
