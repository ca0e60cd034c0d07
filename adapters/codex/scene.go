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

// scene is what was seen around a thread once its rollout had been read to the end.
type scene struct {
	// writer is the lock in the config folder that the thread goes on in.
	writer writer
	// since is when its holder took up the thread.
	since   events.Time
	holders []holder
	// strangers is costly, and so asked only where the holders leave a doubt.
	strangers func() []stranger
	// locks is the stamp of the folder of locks.
	locks tail.Stamp
	// rollout: there is one. beforeBoot: it was last written before the machine booted.
	rollout, beforeBoot bool
	// deleted: the holder writes to a file that has no name any more.
	deleted bool
	// unreachable says why the thread's files cannot be looked at.
	unreachable string
	rows        []queued
	// queueFault says why the stored queue cannot be read.
	queueFault string
	// embedded: the thread is known to run outside the app-server daemon.
	embedded   bool
	delegating bool
	wait       events.Wait
}

// lookInto returns what a config folder has of the thread now.
func (v *visit) lookInto(h *home) folder {
	f := folder{home: h, parts: h.partsOf(v.id), writer: h.writerOf(v.id)}
	if f.writer.State != lockHeld {
		return f
	}
	f.since = f.writer.takenUp(v.now)
	if f.writer.PID == os.Getpid() { // What this process has open, it has as ccbus.
		f.seen = true
	} else if f.writer.PID != 0 {
		open, err := proc.FilesWrittenBy(f.writer.PID, func(name string) bool {
			return databaseName.MatchString(name) || isRollout(name) && strings.Contains(name, string(v.id))
		})
		f.open, f.seen = open, err == nil
	}
	if slices.ContainsFunc(f.open, func(o proc.OpenFile) bool { return isRollout(o.Path) && !o.Deleted }) && !slices.ContainsFunc(f.parts, f.writes) {
		h.relist()
		f.parts = h.partsOf(v.id)
	}
	return f
}

// current returns the folder that the thread goes on in: that of the process which
// took it up last, else one where a lock cannot be judged, else that of its latest file.
func (v *visit) current(folders []folder) folder {
	rank := func(f folder) int {
		switch {
		case f.writer.State == lockHeld:
			return 4
		case f.writer.blind():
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

func (v *visit) scene(folders []folder, files []part, unreadable error) scene {
	f := v.current(folders)
	h, w := f.home, f.writer
	s := scene{writer: w, since: f.since, rollout: len(files) > 0, locks: tail.StampOf(filepath.Join(h.dir, locksDir))}
	s.beforeBoot = s.rollout && proc.BootedSince(tail.StampOf(v.Path).Time())
	for _, other := range folders {
		if other.writer.State == lockHeld {
			s.holders = append(s.holders, holder{other.writer, other.home.dir, other.since, other.writer.started(), other.has})
		}
		if other.writer.Start == "" && (other.writer.State == lockHeld || other.writer.State == lockHidden) {
			v.wakeAt(v.now.Add(lockRecheck))
		}
	}
	s.strangers = sync.OnceValue(func() []stranger { return v.strangers(files, s.holders) })
	s.rows, s.queueFault = v.readQueue(f)

	switch {
	case unreadable != nil:
		v.problem = "its rollout cannot be read (" + unreadable.Error() + ")"
		s.unreachable = v.problem
	case !tail.StampOf(h.dir).Exists():
		s.unreachable = h.dir + " cannot be found"
	case !s.rollout:
		s.unreachable = h.listingFault()
	case w.State == lockHeld && v.readOnlyNoise():
		s.unreachable = "its rollout cannot be read (" + v.Path + " holds no record)"
	}
	if s.unreachable != "" && (unreadable != nil || w.State == lockHeld) {
		v.wakeAt(v.now.Add(readRecheck))
	}
	if w.State != lockHeld {
		return s
	}
	s.deleted = !slices.ContainsFunc(f.parts, f.writes) && slices.ContainsFunc(f.open, func(o proc.OpenFile) bool { return o.Deleted && isRollout(o.Path) })
	s.embedded, s.delegating = h.embedded(w), h.delegating(v.id, v.now)
	for _, k := range slices.Backward(v.Tasks) {
		if k.Calls > 0 && !s.embedded {
			s.wait = v.askWait(h, k)
			v.wakeAt(v.now.Add(min(max(v.now.Sub(k.CalledAt), firstAsk), lastAsk)))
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
	line, _ := tail.LineAt(k.File, k.Call) // A wait can do without its preview.
	return events.Wait{Kind: kind, Preview: describeCall(line), Since: k.CalledAt}
}
