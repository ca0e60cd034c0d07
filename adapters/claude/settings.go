package claude

import (
	"cmp"
	"slices"
	"sync"

	"github.com/ccbus/ccbus/adapters/claude/internal/layers"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

const settingsName = layers.FileName

// settings keeps the settings of each process that hosts a session. It is safe for concurrent use.
type settings struct {
	mu        sync.Mutex
	processes map[proc.ID]*processSettings
}

// processSettings are the settings of one process. They outlast /clear, as the process does.
type processSettings struct {
	session events.SessionID
	stack   *layers.Stack
	// launched: the process's command line has been read, and need not be read again.
	launched bool
	// changedAt is when the files last changed while the process ran, or zero.
	changedAt events.Time
	// observed is what the process has done with bus messages since then.
	observed observedGate
}

// gateOf returns what the settings of a process do to messages. Typed prompts count as guarded only if every process
// that hosts the session runs ccbus's hook.
func (o *observation) gateOf(h *host) gate {
	if h.State != proc.Alive {
		return gate{} // Its pid, its folders and its policy may be those of another machine.
	}
	o.settings.mu.Lock()
	defer o.settings.mu.Unlock()
	p := o.settingsOf(h)
	guarded := true
	for _, each := range o.hosts {
		guarded = each.State == proc.Alive && o.settingsOf(&each).stack.Guarded(o.opts.Home, each.PID) && guarded
	}
	return gate{stack: p.stack, observed: p.observed, guarded: guarded, records: &o.cursor.Track, started: h.StartedAt}
}

// settingsOf returns the current settings of a live process. The caller holds the lock.
func (o *observation) settingsOf(h *host) *processSettings {
	p := o.settings.processes[h.process()]
	if p == nil {
		if p = new(processSettings); o.settings.processes == nil {
			o.settings.processes = map[proc.ID]*processSettings{}
		}
		o.settings.processes[h.process()] = p
	}
	p.session = o.ID
	p.refresh(h, cmp.Or(h.Cwd, o.cursor.Track.Facts.Cwd))
	return p
}

// refresh reads the files again if they, or the session's folder, have changed.
func (p *processSettings) refresh(h *host, cwd string) {
	old := p.stack
	if old != nil && p.launched && old.Cwd == cwd && !old.Stale(tail.StampOf) {
		return
	}
	process := layers.Process{ConfigDir: h.configDir(), ManagedDir: layers.ManagedDir(), Cwd: cwd}
	if p.launched {
		process.Launch = old.Launch
	} else {
		// With --worktree the session's folder is not the one that it was started in.
		process.Launch, p.launched = layers.ReadLaunch(h.PID, process.ConfigDir, cwd, layers.RepositoryRoot(cwd))
	}
	if p.stack = layers.Read(process); old != nil && p.stack.SameFiles(old) {
		return
	}
	p.observed = observedGate{}
	if at := events.At(p.stack.ChangedAt(old)); at > h.StartedAt {
		p.changedAt = at
	}
}

// settingsChanged returns the live sessions whose settings have changed since they were observed, and forgets the
// processes that have ended. A file that many sessions share is checked once.
func (a *Adapter) settingsChanged() (ids []events.SessionID) {
	stamps := map[string]tail.Stamp{}
	stampOf := func(path string) tail.Stamp {
		if _, known := stamps[path]; !known {
			stamps[path] = tail.StampOf(path)
		}
		return stamps[path]
	}
	a.settings.mu.Lock()
	defer a.settings.mu.Unlock()
	for process, p := range a.settings.processes {
		switch hosts := slices.Contains(a.Processes(p.session), process); {
		case hosts && p.stack.Stale(stampOf):
			ids = append(ids, p.session)
		case !hosts && proc.Check(process).State != proc.Alive:
			delete(a.settings.processes, process)
		}
	}
	return ids
}
