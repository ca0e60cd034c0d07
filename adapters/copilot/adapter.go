package copilot

import (
	"cmp"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Version is the version of the client that the live tests run.
const Version = "1.0.102"

// sessionVariable is what the client sets for its shells and MCP servers.
const sessionVariable = "COPILOT_AGENT_SESSION_ID"

// Options say where the client is.
type Options struct {
	// Dirs are the client's config folders, one per account.
	Dirs []string
	// Command is the program that Wake runs. Default: copilot.
	Command string
	// Env is that program's environment. Default: this process's.
	Env []string
}

// Adapter implements [adapters.Adapter].
type Adapter struct {
	command string
	env     []string
	homes   []*home
	host    adapters.Host
	exits   *proc.Watcher

	unlogged  adapters.Unlogged
	surveying sync.Mutex

	mu       sync.Mutex
	known    map[events.SessionID]*sessionCache
	problems map[string]string // by path
}

var _ adapters.Adapter = (*Adapter)(nil)

// New returns an adapter that has read nothing yet.
func New(opts Options) *Adapter {
	a := &Adapter{
		command: cmp.Or(opts.Command, "copilot"), env: opts.Env,
		known: map[events.SessionID]*sessionCache{}, problems: map[string]string{},
	}
	for _, dir := range opts.Dirs {
		a.homes = append(a.homes, &home{dir: filepath.Clean(dir)})
	}
	a.exits = proc.NewWatcher(a.exited)
	return a
}

// Client implements [adapters.Adapter].
func (a *Adapter) Client() events.Client { return events.Copilot }

// Open implements [adapters.Adapter].
func (a *Adapter) Open(host adapters.Host) {
	a.host = host
	for _, h := range a.homes {
		a.watchHome(h)
	}
}

func (a *Adapter) watchHome(h *home) {
	a.host.Watch(h.dir)
	// On macOS that would cost a descriptor for every old session. There a new
	// headless run is found by the next survey.
	if runtime.GOOS != "darwin" {
		a.host.Watch(h.sessions())
	}
}

// Close implements [adapters.Adapter].
func (a *Adapter) Close() { a.exits.Close() }

// Identify implements [adapters.Adapter]. One process can host many sessions, so
// ancestry alone names a session only if it is the process's only one.
func (a *Adapter) Identify(caller adapters.Caller) events.SessionID {
	if id := events.SessionID(caller.Env[sessionVariable]); a.find(id, false) != nil {
		return id
	}
	hosted := map[int][]events.SessionID{}
	a.mu.Lock()
	for id, m := range a.known {
		if len(m.processes) > 0 {
			hosted[m.processes[0].PID] = append(hosted[m.processes[0].PID], id)
		}
	}
	a.mu.Unlock()
	for _, pid := range caller.Ancestors {
		if ids := hosted[pid]; len(ids) == 1 {
			return ids[0]
		} else if len(ids) > 1 {
			break
		}
	}
	return ""
}

// Report implements [adapters.Adapter].
func (a *Adapter) Report() adapters.Report {
	report := adapters.Report{Tested: Version}
	for _, h := range a.homes {
		report.Folders = append(report.Folders, h.dir)
		if tail.StampOf(h.dir).Exists() {
			report.Found = append(report.Found, h.dir)
		}
		if _, err := h.openSessions(); err != nil {
			report.Problems = append(report.Problems, err.Error())
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(a.problems)) {
		report.Problems = append(report.Problems, path+": "+a.problems[path])
	}
	return report
}

// noteProblem keeps the latest error about a path for Report. Nil clears it.
func (a *Adapter) noteProblem(path string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		delete(a.problems, path)
	} else {
		a.problems[path] = err.Error()
	}
}
