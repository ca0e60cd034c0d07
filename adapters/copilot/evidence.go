package copilot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// startSlack is how much later than a file that it wrote a process may seem to have started, as start times are inexact.
const startSlack = 5 * time.Second

// evidence is what the system shows about a session's processes at one moment.
type evidence struct {
	// missing: the session's folder is not there. doubt says what could not be read.
	missing bool
	doubt   string
	// locks are the processes that have a lock file, and extensions are the reports of the ccbus extensions that are running.
	locks      []processState
	extensions []*extensionReport
	entry      openEntry
	// opener is the process that wrote entry. Its pid is zero if it is not known.
	opener processState
	// followed says what has become of the process that had the session at the last look.
	followed proc.Verdict
	// rebooted: the machine has booted since the session's files were last changed.
	rebooted bool
}

// processState is a process that one of the client's files names, and whether it is still alive.
type processState struct {
	proc.Verdict
	// id has no start time unless the process is alive and was identified.
	id      proc.ID
	started events.Time
	// lock is the pid in the name of the process's lock file. In another pid namespace it differs from id.PID.
	lock int
}

// gather collects the evidence about a session's processes. known is what earlier looks have found.
func (h *home) gather(id events.SessionID, known *hostState) evidence {
	folder := h.folder(id)
	var e evidence
	if known.Host != nil {
		e.followed = proc.Check(known.Host.Process)
	}
	files, err := os.ReadDir(folder)
	if e.missing = errors.Is(err, fs.ErrNotExist); err != nil && !e.missing {
		e.doubt = err.Error()
	}
	for _, pid := range pidsIn(files, "inuse.", ".lock", ".hold") {
		if f := known.Host; f != nil && f.Lock == pid && e.followed.State == proc.Alive {
			e.locks = append(e.locks, processState{Verdict: holding(f.Process.PID), id: f.Process, lock: pid})
		} else {
			e.locks = append(e.locks, lockHolder(folder, pid))
		}
	}
	for _, pid := range pidsIn(files, "ccbus.", ".json") {
		if report := readExtension(folder, id, pid, known.Host); report != nil {
			e.extensions = append(e.extensions, report)
		}
	}
	open, err := h.openSessions()
	if e.entry = open[id]; err != nil {
		e.doubt = err.Error()
	}
	switch {
	case !e.entry.exists():
	case known.Opener.OpenedAt == e.entry.OpenedAt:
		e.opener = recheck(known.Opener.Process)
	case len(e.hosts()) == 0:
		e.opener = h.openerInLogs(id, e.entry.OpenedAt)
	}
	e.rebooted = proc.BootedSince(e.entry.RefreshedAt.Std()) && proc.BootedSince(tail.StampOf(folder).Time()) &&
		proc.BootedSince(tail.StampOf(h.transcript(id)).Time())
	return e
}

// pidsIn returns the distinct pids in the file names that consist of the prefix, a pid and one of the suffixes.
func pidsIn(files []fs.DirEntry, prefix string, suffixes ...string) []int {
	var pids []int
	for _, file := range files {
		suffix := filepath.Ext(file.Name())
		number, ok := strings.CutPrefix(strings.TrimSuffix(file.Name(), suffix), prefix)
		if pid, err := strconv.Atoi(number); ok && err == nil && pid > 0 && slices.Contains(suffixes, suffix) && !slices.Contains(pids, pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func holding(pid int) proc.Verdict {
	return proc.Verdict{State: proc.Alive, Why: fmt.Sprintf("process %d holds its lock", pid)}
}

// lockHolder returns the state of the process that the lock files of one pid belong to. The client keeps the .hold file
// locked while it has the session. Older versions write only the .lock file, so there the pid's start time must decide.
func lockHolder(folder string, pid int) processState {
	name := filepath.Join(folder, "inuse."+strconv.Itoa(pid))
	hold := tail.StampOf(name + ".hold")
	if !hold.Exists() {
		written := tail.StampOf(name + ".lock").Time()
		w := runningSince(pid, written, written)
		w.lock = pid
		return w
	}
	var w processState
	switch lock, err := proc.LockHolder(name + ".hold"); {
	case err != nil:
		return processState{Verdict: proc.Verdict{Why: err.Error()}, lock: pid}
	case !lock.Held:
		return processState{Verdict: proc.Verdict{State: proc.Ended, Why: fmt.Sprintf("the lock of process %d is no longer held", pid)}, lock: pid}
	case lock.PID != 0:
		w = identify(lock.PID)
	default:
		w = runningSince(pid, hold.Time(), hold.Time())
	}
	if w.State != proc.Alive {
		w = processState{id: proc.ID{PID: pid}} // The held lock proves that a process lives, though ccbus cannot identify it.
	}
	w.Verdict, w.lock = holding(w.id.PID), pid
	return w
}

// identify describes the process that has pid now.
func identify(pid int) processState {
	id, err := proc.Identify(pid)
	if err != nil {
		id = proc.ID{PID: pid}
	}
	w := processState{Verdict: proc.Check(id), id: id}
	started, err := proc.StartTime(pid)
	if w.started = events.At(started); err != nil && w.State == proc.Alive {
		w.Verdict = proc.Verdict{Why: fmt.Sprintf("the start time of process %d cannot be read", pid)}
	}
	return w
}

// runningSince returns the state of the client that had a pid at the time at, and last wrote a file at lastWrote.
func runningSince(pid int, at, lastWrote time.Time) processState {
	w := identify(pid)
	if w.State != proc.Alive || w.started.Std().Before(at.Add(startSlack)) {
		return w
	}
	// The process seems to have started too late. Either the pid was reused, or the clock was set.
	w = processState{id: proc.ID{PID: pid}}
	w.Why = fmt.Sprintf("pid %d is in use by a process that seems younger than the session", pid)
	if proc.BootedSince(lastWrote) {
		w.Verdict = proc.Verdict{State: proc.Ended, Why: fmt.Sprintf("the machine has booted since process %d ran", pid)}
	}
	return w
}

// recheck returns the state of an opener that an earlier look found. An id with no start time means that it had already ended.
func recheck(id proc.ID) processState {
	if id.Start == "" {
		return processState{Verdict: proc.Verdict{State: proc.Ended, Why: fmt.Sprintf("process %d has ended", id.PID)}, id: id}
	}
	return processState{Verdict: proc.Check(id), id: id}
}

// readExtension reads the report of the extension that has the given pid. It returns nil unless that extension still runs.
func readExtension(folder string, id events.SessionID, pid int, followed *host) *extensionReport {
	report := new(extensionReport)
	data, err := tail.ReadSmall(filepath.Join(folder, "ccbus."+strconv.Itoa(pid)+".json"))
	if err != nil || json.Unmarshal(data, report, lenient) != nil || report.Session != id {
		return nil
	}
	self, parent := identify(pid), identify(report.Host)
	if parents := proc.Ancestors(pid); self.State != proc.Alive || parent.State != proc.Alive || len(parents) == 0 || parents[0] != report.Host {
		return nil
	}
	// Start times change when the clock is set, so they are not compared if the client's process is already known.
	if known := followed != nil && followed.Process == parent.id; !known && self.started > report.StartedAt.Add(startSlack) {
		return nil
	}
	parent.Why = fmt.Sprintf("the ccbus extension runs in process %d", report.Host)
	report.process, report.client = self.id, parent
	return report
}

// report returns the report of the extension that runs in the client process with the given pid, or nil.
func (e *evidence) report(pid int) *extensionReport {
	if i := slices.IndexFunc(e.extensions, func(r *extensionReport) bool { return r.Host == pid }); i >= 0 {
		return e.extensions[i]
	}
	return nil
}

// hosts returns the processes that have the session now, lock holders first.
func (e *evidence) hosts() []processState {
	all := slices.Clone(e.locks)
	for _, report := range e.extensions {
		all = append(all, report.client)
	}
	var hosts []processState
	for _, w := range append(all, e.opener) {
		if w.State == proc.Alive && !slices.ContainsFunc(hosts, func(h processState) bool { return h.id.PID == w.id.PID }) {
			hosts = append(hosts, w)
		}
	}
	return hosts
}

// degraded returns an error if a running extension could not read the client's queue.
func (e *evidence) degraded() error {
	for _, report := range e.extensions {
		if report.Problem != "" {
			return fmt.Errorf("the queue is not exact, since the client did not answer the extension: %s", events.Preview(report.Problem))
		}
	}
	return nil
}
