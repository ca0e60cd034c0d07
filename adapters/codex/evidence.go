package codex

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// evidence is what the locks, processes and stored queue show about a thread, once its rollout has been read to the end.
type evidence struct {
	// folder is the config folder in which the thread continues. holders are all those in which a process holds its lock.
	folder
	holders []folder
	// locklessWriters looks at every process, so it is called only when the holders leave a doubt.
	locklessWriters func() []proc.ID
	// locksStamp is the stamp of the folder that holds the lock files.
	locksStamp tail.Stamp
	// beforeBoot: the rollout was last written before the machine booted.
	hasRollout, beforeBoot bool
	// deleted: the lock's holder is writing to a rollout that has been deleted.
	deleted bool
	// unreachable says why the thread's files cannot be read, or is empty.
	unreachable string
	rows        []queueRow
	// queueFault says why the stored queue cannot be read, or is empty.
	queueFault string
	// mayOweRecords reports whether the thread's process is stopped, so that a quiet rollout proves nothing.
	mayOweRecords func() bool
	// embedded: the thread is known to run outside Codex's daemon and any worker's server.
	embedded   bool
	delegating bool
	wait       events.Wait
	// unasked: Codex's daemon could not be asked, so a prompt may be open all the same.
	unasked bool
}

// inspect returns the thread's files and lock in one config folder, and the files that the lock's holder has open.
func (v *visit) inspect(h *home) folder {
	f := folder{home: h, files: h.filesOf(v.Look, v.id, v.Path), lock: h.lockOf(v.Look, v.id).asKnown(v.Holders)}
	if f.lock.State != lockHeld {
		return f
	}
	f.since = f.lock.loadedAt(v.Look, v.Now)
	if f.lock.PID == os.Getpid() { // The files that this process has open are ccbus's, not Codex's.
		f.openKnown = true
	} else if f.lock.PID != 0 {
		open, err := proc.FilesWrittenBy(f.lock.PID, func(name string) bool {
			return databaseName.MatchString(name) || isRollout(name) && strings.Contains(name, string(v.id))
		})
		v.Look.NoteShortage(err)
		f.open, f.openKnown = open, err == nil
	}
	if slices.ContainsFunc(f.open, func(o proc.OpenFile) bool { return isRollout(o.Path) && !o.Deleted }) && !slices.ContainsFunc(f.files, f.writes) {
		h.locked(h.index.refresh)
		f.files = h.filesOf(v.Look, v.id, v.Path)
	}
	return f
}

// current returns the config folder in which the thread continues. It prefers the folder whose process loaded the
// thread last, then a folder whose lock cannot be judged, then the folder of the thread's latest file.
func (v *visit) current() folder {
	rank := func(f folder) int {
		held, inconclusive := f.lock.State == lockHeld, f.lock.inconclusive()
		latest := !held && !inconclusive && f.has(v.Path)
		return driver.Rank(held, inconclusive, latest, latest && f.home.dir == v.Home)
	}
	return slices.MaxFunc(v.folders, func(a, b folder) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.since, b.since)) })
}

func (v *visit) gatherEvidence() evidence {
	f := v.current()
	h, w := f.home, f.lock
	s := evidence{folder: f, hasRollout: len(v.files) > 0, locksStamp: v.Look.Stamp(filepath.Join(h.dir, locksDir))}
	s.beforeBoot = s.hasRollout && proc.BootedSince(v.Look.Stamp(v.Path).Time())
	for _, other := range v.folders {
		if other.lock.State == lockHeld {
			s.holders = append(s.holders, other)
		}
		if other.lock.Start == "" && (other.lock.State == lockHeld || other.lock.State == lockHidden) {
			v.LookAgainIn(lockRecheck)
		}
	}
	s.locklessWriters = sync.OnceValue(func() []proc.ID { return v.locklessWriters(s.holders) })
	s.mayOweRecords = func() bool {
		return v.MayOweRecords(func(ctx context.Context) error { return v.adapter.Ping(ctx, v.id, v.From) })
	}
	s.rows, s.queueFault = v.readQueue(f)

	switch {
	case v.Unreadable != nil:
		v.problem = fmt.Errorf("its rollout cannot be read (%w)", v.Unreadable)
		s.unreachable = v.problem.Error()
	case !s.hasRollout:
		// A folder whose disk is not mounted seems missing, or empty.
		if v.Look.Require(h.dir); v.Path != "" && !v.Look.Stamp(filepath.Join(h.dir, archiveDir)).Exists() {
			v.Look.Require(filepath.Join(h.dir, sessionsDir))
		}
	case w.State == lockHeld && v.foundNoRecord():
		s.unreachable = "its rollout cannot be read (" + v.Path + " holds no record)"
	}
	if s.unreachable != "" && (v.Unreadable != nil || w.State == lockHeld) {
		v.LookAgainIn(readRecheck)
	}
	if w.State != lockHeld {
		return s
	}
	s.deleted = !slices.ContainsFunc(f.files, f.writes) && slices.ContainsFunc(f.open, func(o proc.OpenFile) bool { return o.Deleted && isRollout(o.Path) })
	var delegated []openCalls
	s.delegating, delegated = h.delegating(v.Look, v.id, w.PID, v.Now)
	socket := h.socketOf(v.Look, v.id, w)
	if s.embedded = socket == ""; !s.embedded {
		s.wait = v.firstWait(h, socket, append(openCallsOf(v.id, v.Tasks), delegated...))
		s.unasked = v.problem != nil
	}
	return s
}
