package claude

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// jobID is a supervisor's name for a background session. It outlasts /clear and the process.
type jobID string

// job is a background session that a supervisor keeps. The supervisor starts its process, and restarts it if it dies.
// The zero value stands for no job.
type job struct {
	id         jobID
	supervisor proc.ID
	// spare: it was started ahead of need, and may never be used.
	spare bool
}

// jobs knows which sessions the supervisor of each config folder keeps. It is safe for concurrent use.
type jobs struct {
	// bySession is the result of the last scan.
	bySession driver.Table[events.SessionID, job]

	mu      sync.Mutex
	rosters []*roster
	// failed says that the last scan could not read a file.
	failed atomic.Bool
	// unobserved holds the sessions that changed has yet to return.
	unobserved []events.SessionID
}

// roster holds one supervisor's files. They also contain its secrets, which are never decoded.
type roster struct {
	dir  string
	lock cachedFile[struct {
		PID       int     `json:"pid"`
		ProcStart numeral `json:"procStart"`
	}]
	list cachedFile[struct {
		Workers map[jobID]struct {
			Session  events.SessionID `json:"sessionId"`
			Dispatch struct {
				Source string `json:"source"`
			} `json:"dispatch"`
		} `json:"workers"`
	}]
	states map[jobID]*cachedFile[jobState]
}

// jobState is <config>/jobs/<job>/state.json.
type jobState struct {
	// First is the job's first session, and Current is its session now.
	First   events.SessionID `json:"sessionId"`
	Current events.SessionID `json:"resumeSessionId"`
}

func jobStatePath(configDir string, id jobID) string {
	return filepath.Join(configDir, "jobs", string(id), "state.json")
}

// scan reads the files that have changed. A supervisor that has ended has no jobs.
func (j *jobs) scan(look *tail.Look) {
	j.mu.Lock()
	defer j.mu.Unlock()
	found := map[events.SessionID]job{}
	var own tail.Look
	for _, r := range j.rosters {
		r.scan(&own, found)
	}
	j.failed.Store(own.Err() != nil)
	look.Fail(own.Failures()...)
	j.unobserved = append(j.unobserved, j.bySession.Replace(found, func(a, b job) bool { return a == b })...)
}

func (r *roster) listPath() string { return filepath.Join(r.dir, "daemon", "roster.json") }

func (r *roster) scan(look *tail.Look, found map[events.SessionID]job) {
	r.lock.refresh(look, filepath.Join(r.dir, "daemon.lock"))
	supervisor := proc.ID{PID: r.lock.value.PID, Start: string(r.lock.value.ProcStart)}
	if supervisor.PID == 0 || proc.Check(supervisor).State == proc.Ended {
		r.list.problem, r.states = nil, nil
		return
	}
	r.list.refresh(look, r.listPath())
	states := map[jobID]*cachedFile[jobState]{}
	for id, worker := range r.list.value.Workers {
		if !events.SubjectSafe(id) {
			continue
		}
		state := cmp.Or(r.states[id], &cachedFile[jobState]{})
		state.refresh(look, jobStatePath(r.dir, id))
		states[id] = state
		if session := cmp.Or(state.value.Current, worker.Session); events.SubjectSafe(session) {
			found[session] = job{id, supervisor, worker.Dispatch.Source == "spare"}
		}
	}
	r.states = states
}

// changed scans, and returns the sessions whose job has come, changed or gone since the last call.
func (j *jobs) changed(look *tail.Look) (ids []events.SessionID) {
	j.scan(look)
	j.mu.Lock()
	defer j.mu.Unlock()
	ids, j.unobserved = j.unobserved, nil
	return ids
}

// malformedPath names the roster of a running supervisor if it cannot be decoded, or returns "".
func (j *jobs) malformedPath() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, r := range j.rosters {
		if r.list.problem != nil {
			return r.listPath()
		}
	}
	return ""
}

// cachedFile holds the content of a JSON file as of the last time that it could be decoded.
type cachedFile[T any] struct {
	value   T
	file    tail.Freshness
	problem error
}

func (w *cachedFile[T]) refresh(look *tail.Look, path string) {
	if w.file.Stale(path) {
		var value T
		if _, w.problem = readJSON(path, &value); w.problem == nil || errors.Is(w.problem, fs.ErrNotExist) {
			w.value, w.problem = value, nil
		} else {
			look.Note(w.problem)
			w.file.Distrust()
		}
	}
}
