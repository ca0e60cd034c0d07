package claude

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

// jobID is a supervisor's name for a background session. It outlasts /clear and the process.
type jobID string

// job is a background session that a supervisor keeps. The supervisor starts its process, and restarts it if it dies.
type job struct {
	id         jobID
	supervisor proc.ID
	// spare: it was started ahead of need, and may never be used.
	spare bool
}

// jobs knows which sessions the supervisor of each config folder keeps. It is safe for concurrent use.
type jobs struct {
	mu      sync.Mutex
	rosters []*roster
	// bySession is the result of the last scan. unobserved holds the sessions that changed has yet to return.
	bySession  map[events.SessionID]job
	unobserved map[events.SessionID]bool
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

func (j *jobs) open(configDirs []string) {
	j.unobserved = map[events.SessionID]bool{}
	for _, dir := range configDirs {
		j.rosters = append(j.rosters, &roster{dir: dir})
	}
}

// scan reads the files that have changed. A supervisor that has ended has no jobs.
func (j *jobs) scan() {
	j.mu.Lock()
	defer j.mu.Unlock()
	found := map[events.SessionID]job{}
	for _, r := range j.rosters {
		r.scan(found)
	}
	for _, id := range driver.Differing(j.bySession, found, func(a, b job) bool { return a == b }) {
		j.unobserved[id] = true
	}
	j.bySession = found
}

func (r *roster) supervisor() proc.ID {
	return proc.ID{PID: r.lock.value.PID, Start: string(r.lock.value.ProcStart)}
}

func (r *roster) listPath() string { return filepath.Join(r.dir, "daemon", "roster.json") }

func (r *roster) scan(found map[events.SessionID]job) {
	r.lock.refresh(filepath.Join(r.dir, "daemon.lock"))
	if r.supervisor().PID == 0 || proc.Check(r.supervisor()).State == proc.Ended {
		r.list.problem, r.states = nil, nil
		return
	}
	r.list.refresh(r.listPath())
	states := map[jobID]*cachedFile[jobState]{}
	for id, worker := range r.list.value.Workers {
		if !events.SubjectSafe(id) {
			continue
		}
		state := cmp.Or(r.states[id], &cachedFile[jobState]{})
		state.refresh(jobStatePath(r.dir, id))
		states[id] = state
		if session := cmp.Or(state.value.Current, worker.Session); events.SubjectSafe(session) {
			found[session] = job{id, r.supervisor(), worker.Dispatch.Source == "spare"}
		}
	}
	r.states = states
}

// of returns a session's job as of the last scan.
func (j *jobs) of(id events.SessionID) (job, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	found, ok := j.bySession[id]
	return found, ok
}

// changed scans, and returns the sessions whose job has come, changed or gone since the last call.
func (j *jobs) changed() []events.SessionID {
	j.scan()
	j.mu.Lock()
	defer j.mu.Unlock()
	defer clear(j.unobserved)
	return slices.Collect(maps.Keys(j.unobserved))
}

// unreadablePath names the roster of a running supervisor if it cannot be read, or returns "".
func (j *jobs) unreadablePath() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, r := range j.rosters {
		if r.list.problem != nil {
			return r.listPath()
		}
	}
	return ""
}
