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
	// missing: the session's folder is not there. doubt says what could not be decoded.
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
func (h *home) gather(look *tail.Look, id events.SessionID, known *hostState) evidence {
	folder := h.folder(id)
	var e evidence
	if known.Host != nil {
		e.followed = check(look, known.Host.Process)
	}
	files, err := os.ReadDir(folder)
	look.Note(err)
	e.missing = errors.Is(err, fs.ErrNotExist)
	for _, pid := range pidsIn(files, "inuse.", ".lock", ".hold") {
		if f := known.Host; f != nil && f.Lock == pid && e.followed.State == proc.Alive {
			e.locks = append(e.locks, processState{Verdict: holding(f.Process.PID), id: f.Process, lock: pid})
		} else {
			e.locks = append(e.locks, lockHolder(look, folder, pid))
		}
	}
	for _, pid := range pidsIn(files, "ccbus.", ".json") {
		if report := readExtension(look, folder, id, pid, known.Host); report != nil {
			e.extensions = append(e.extensions, report)
		}
	}
	open, err := h.openSessions(look)
	if e.entry = open[id]; err != nil {
		e.doubt = err.Error()
	}
	switch {
	case !e.entry.exists():
	case known.Opener.OpenedAt == e.entry.OpenedAt:
		e.opener = recheck(look, known.Opener.Process)
	case len(e.hosts()) == 0:
		e.opener = h.openerInLogs(look, id, e.entry.OpenedAt)
	}
	e.rebooted = proc.BootedSince(e.entry.RefreshedAt.Std()) && proc.BootedSince(look.Stamp(folder).Time()) &&
		proc.BootedSince(look.Stamp(h.transcript(id)).Time())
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
func lockHolder(look *tail.Look, folder string, pid int) processState {
	name := filepath.Join(folder, "inuse."+strconv.Itoa(pid))
	hold := look.Stamp(name + ".hold")
	if !hold.Exists() {
		written := look.Stamp(name + ".lock").Time()
		w := runningSince(look, pid, written, written)
		w.lock = pid
		return w
	}
	var w processState
	switch lock, err := proc.LockHolder(name + ".hold"); {
	case err != nil:
		look.NoteShortage(err)
		return processState{Verdict: proc.Verdict{Why: err.Error()}, lock: pid}
	case !lock.Held:
		return processState{Verdict: proc.Verdict{State: proc.Ended, Why: fmt.Sprintf("the lock of process %d is no longer held", pid)}, lock: pid}
	case lock.PID != 0:
		w = identify(look, lock.PID)
	default:
		w = runningSince(look, pid, hold.Time(), hold.Time())
	}
	if w.State != proc.Alive {
		w = processState{id: proc.ID{PID: pid}} // The held lock proves that a process lives, though ccbus cannot identify it.
	}
	w.Verdict, w.lock = holding(w.id.PID), pid
	return w
}

func check(look *tail.Look, id proc.ID) proc.Verdict {
	verdict := proc.Check(id)
	look.NoteShortage(verdict.Err)
	return verdict
}

// identify describes the process that has pid now.
func identify(look *tail.Look, pid int) processState {
	id, err := proc.Identify(pid)
	if look.NoteShortage(err); err != nil {
		id = proc.ID{PID: pid}
	}
	w := processState{Verdict: check(look, id), id: id}
	started, err := proc.StartTime(pid)
	look.NoteShortage(err)
	if w.started = events.At(started); err != nil && w.State == proc.Alive {
		w.Verdict = proc.Verdict{Why: fmt.Sprintf("the start time of process %d cannot be read", pid)}
	}
	return w
}

// runningSince returns the state of the client that had a pid at the time at, and last wrote a file at lastWrote.
func runningSince(look *tail.Look, pid int, at, lastWrote time.Time) processState {
	w := identify(look, pid)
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
func recheck(look *tail.Look, id proc.ID) processState {
	if id.Start == "" {
		return processState{Verdict: proc.Verdict{State: proc.Ended, Why: fmt.Sprintf("process %d has ended", id.PID)}, id: id}
	}
	return processState{Verdict: check(look, id), id: id}
}

// readExtension reads the report of the extension that has the given pid. It returns nil unless that extension still runs.
func readExtension(look *tail.Look, folder string, id events.SessionID, pid int, followed *host) *extensionReport {
	self := identify(look, pid)
	if self.State == proc.Ended {
		return nil
	}
	report := new(extensionReport)
	data, err := tail.ReadSmall(filepath.Join(folder, "ccbus."+strconv.Itoa(pid)+".json"))
	if look.Note(err); err != nil || json.Unmarshal(data, report, lenient) != nil || report.Session != id {
		return nil
	}
	parent := identify(look, report.Host)
	parentPID, err := proc.Parent(pid)
	if look.NoteShortage(err); followed != nil && followed.Process.PID == report.Host && parent.State != proc.Ended {
		look.Fail(self.Err, parent.Err) // Without its report, the session's queue and background work would pass for empty.
	}
	if self.State != proc.Alive || parent.State != proc.Alive || parentPID != report.Host {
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
