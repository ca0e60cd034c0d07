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

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// gatherEvidence is what was seen around a thread once its rollout had been read to the end.
type evidence struct {
	// lock is the lock in the config folder that the thread goes on in.
	lock writerLock
	// since is when its holder took up the thread.
	since   events.Time
	holders []holder
	// locklessWriters is costly, and so asked only where the holders leave a doubt.
	locklessWriters func() []locklessWriter
	// locksStamp is the stamp of the folder of locks.
	locksStamp tail.Stamp
	// hasRollout: there is one. beforeBoot: it was last written before the machine booted.
	hasRollout, beforeBoot bool
	// deleted: the holder writes to a file that has no name any more.
	deleted bool
	// unreachable says why the thread's files cannot be looked at.
	unreachable string
	rows        []queueRow
	// queueFault says why the stored queue cannot be read.
	queueFault string
	// embedded: the thread is known to run outside the app-server daemon.
	embedded   bool
	delegating bool
	wait       events.Wait
}

// inspect returns what a config folder has of the thread now.
func (v *visit) inspect(h *home) folder {
	f := folder{home: h, files: h.filesOf(v.id), lock: h.lockOf(v.id)}
	if f.lock.State != lockHeld {
		return f
	}
	f.since = f.lock.loadedAt(v.now)
	if f.lock.PID == os.Getpid() { // What this process has open, it has as ccbus.
		f.openKnown = true
	} else if f.lock.PID != 0 {
		open, err := proc.FilesWrittenBy(f.lock.PID, func(name string) bool {
			return databaseName.MatchString(name) || isRollout(name) && strings.Contains(name, string(v.id))
		})
		f.open, f.openKnown = open, err == nil
	}
	if slices.ContainsFunc(f.open, func(o proc.OpenFile) bool { return isRollout(o.Path) && !o.Deleted }) && !slices.ContainsFunc(f.files, f.writes) {
		h.relist()
		f.files = h.filesOf(v.id)
	}
	return f
}

// current returns the folder that the thread goes on in: that of the process which
// took it up last, else one where a lock cannot be judged, else that of its latest file.
func (v *visit) current(folders []folder) folder {
	rank := func(f folder) int {
		switch {
		case f.lock.State == lockHeld:
			return 4
		case f.lock.inconclusive():
			return 3
		case f.has(v.Path) && f.home.dir == v.Home:
			return 2
		case f.has(v.Path):
			return 1
		}
		return 0
	}
	return slices.MaxFunc(folders, func(a, b folder) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.since, b.since)) })
}

func (v *visit) gatherEvidence(folders []folder, files []rolloutFile, unreadable error) evidence {
	f := v.current(folders)
	h, w := f.home, f.lock
	s := evidence{lock: w, since: f.since, hasRollout: len(files) > 0, locksStamp: tail.StampOf(filepath.Join(h.dir, locksDir))}
	s.beforeBoot = s.hasRollout && proc.BootedSince(tail.StampOf(v.Path).Time())
	for _, other := range folders {
		if other.lock.State == lockHeld {
			s.holders = append(s.holders, holder{other.lock, other.home.dir, other.since, other.lock.started(), other.has})
		}
		if other.lock.Start == "" && (other.lock.State == lockHeld || other.lock.State == lockHidden) {
			v.wakeAt(v.now.Add(lockRecheck))
		}
	}
	s.locklessWriters = sync.OnceValue(func() []locklessWriter { return v.locklessWriters(files, s.holders) })
	s.rows, s.queueFault = v.readQueue(f)

	switch {
	case unreadable != nil:
		v.problem = "its rollout cannot be read (" + unreadable.Error() + ")"
		s.unreachable = v.problem
	case !tail.StampOf(h.dir).Exists():
		s.unreachable = h.dir + " cannot be found"
	case !s.hasRollout:
		s.unreachable = h.listingFault()
	case w.State == lockHeld && v.foundNoRecord():
		s.unreachable = "its rollout cannot be read (" + v.Path + " holds no record)"
	}
	if s.unreachable != "" && (unreadable != nil || w.State == lockHeld) {
		v.wakeAt(v.now.Add(readRecheck))
	}
	if w.State != lockHeld {
		return s
	}
	s.deleted = !slices.ContainsFunc(f.files, f.writes) && slices.ContainsFunc(f.open, func(o proc.OpenFile) bool { return o.Deleted && isRollout(o.Path) })
	s.embedded, s.delegating = h.embedded(w), h.delegating(v.id, v.now)
	for _, k := range slices.Backward(v.Tasks) {
		if k.Calls > 0 && !s.embedded {
			s.wait = v.askWait(h, k)
			v.wakeAt(v.now.Add(min(max(v.now.Sub(k.CalledAt), minAskInterval), maxAskInterval)))
			break
		}
	}
	return s
}

// askWait asks Codex's daemon whether a tool call waits on a person, which no file shows.
func (v *visit) askWait(h *home, k *task) events.Wait {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	var kind events.WaitKind
	server, err := h.dialDaemon(ctx)
	if err == nil {
		defer server.close()
		kind, err = server.waitingFor(v.id)
	}
	if err != nil {
		v.problem = fmt.Sprint("an approval prompt would read as running, since Codex's daemon does not say: ", err)
	}
	if kind == "" {
		return events.Wait{}
	}
	line, _ := tail.LineAt(k.File, k.CallOffset) // A wait can do without its preview.
	return events.Wait{Kind: kind, Preview: describeCall(line), Since: k.CalledAt}
}
