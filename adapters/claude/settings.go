package claude

import (
	"cmp"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/layers"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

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

// readSettings reads the settings of the session's processes, and keeps those of the first. A process that may not
// be alive has none, since its pid, its folders and its policy may be those of another machine.
func (o *observation) readSettings() {
	for i, h := range o.hosts {
		if h.State != proc.Alive {
			o.guarded = false
			return
		}
		o.settings.Compute(h.process(), func(p *processSettings) (keep bool) {
			next := *p
			next.session = o.ID
			if next.refresh(o.Look, &h, cmp.Or(h.Cwd, o.cursor.Track.Facts.Cwd)); i == 0 {
				o.hostSettings, o.guarded = next, true
			}
			o.guarded = next.stack.Guarded(o.Look, o.opts.Home, h.PID) && o.guarded
			if o.Look.Err() == nil {
				*p = next
			}
			return p.stack != nil
		})
	}
}

// refresh reads the files again if they, or the session's folder, have changed.
func (p *processSettings) refresh(look *tail.Look, h *host, cwd string) {
	old := p.stack
	if old != nil && p.launched && old.Cwd == cwd && !old.Stale(tail.StampOf) {
		return
	}
	process := layers.Process{ConfigDir: h.configDir(), ManagedDir: layers.ManagedDir(), Cwd: cwd}
	if p.launched {
		process.Launch = old.Launch
	} else {
		// With --worktree the session's folder is not the one that it was started in.
		process.Launch, p.launched = layers.ReadLaunch(look, h.PID, process.ConfigDir, cwd, layers.RepositoryRoot(look, cwd))
	}
	if p.stack = layers.Read(look, process); old != nil && p.stack.SameFiles(old) {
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
	for process := range a.settings.All() {
		a.settings.Compute(process, func(p *processSettings) (keep bool) {
			hosts := slices.Contains(a.Processes(p.session), process)
			if hosts && p.stack.Stale(stampOf) {
				ids = append(ids, p.session)
			}
			return hosts || proc.Check(process).State != proc.Ended
		})
	}
	return ids
}

// reloadTime is longer than the client takes to reload a settings file that has changed.
const reloadTime = 3 * time.Second

// observedGate is what a process did with the latest bus message. It outranks the settings files, since the client also
// has settings that ccbus cannot read. The zero value contradicts nothing.
type observedGate struct {
	// actual is what the process did, and expected what the files said at the time.
	actual, expected events.Gate
}

// gate says what becomes of a bus message to the session, and how to let it in.
func (o *observation) gate() (events.Gate, string) {
	expected, fix := o.gateByFiles()
	if c := o.hostSettings.observed; c.expected == expected && c.actual != expected {
		return c.actual, track.UnseenSetting(c.actual)
	}
	return expected, fix
}

func (o *observation) gateByFiles() (events.Gate, string) {
	stack, mode := o.hostSettings.stack, o.tracker.Facts.Mode
	if stack == nil {
		return events.GateOpen, ""
	}
	// A new process does not inherit the permission mode of the previous one.
	if mode == "" || o.tracker.Newest < o.tracker.Started {
		mode = stack.StartMode()
	}
	return stack.Gate(mode)
}

// noteObservedGate learns from an observation's events what the process does with this daemon's deliveries.
func (o *observation) noteObservedGate() {
	h, p := o.host(), &o.hostSettings
	if p.stack == nil {
		return
	}
	before, _ := o.gate()
	expected, _ := o.gateByFiles()
	for _, e := range o.tracker.Events {
		msg, did, telling := gateShownBy(e)
		if !telling {
			continue
		}
		switch delivery := o.replySockets.sent(o.ID, msg); {
		case delivery.at < h.StartedAt:
			continue
		case did == events.GateOpen && delivery.held, delivery.at.Sub(p.changedAt) < reloadTime:
			// This proves nothing: a person may have approved it, or the client had not reloaded its settings yet.
			p.observed = observedGate{}
		default:
			p.observed = observedGate{did, expected}
		}
		o.settings.Update(h.process(), func(kept *processSettings) { kept.observed = p.observed })
	}
	if after, _ := o.gate(); after != before {
		o.LookAgain(o.Now)
	}
}

// gateShownBy returns what an event shows the client's inbox doing with a message, if it shows anything.
func gateShownBy(e events.Event) (msg events.Message, did events.Gate, telling bool) {
	switch e := e.(type) {
	case events.MessageQueued:
		return e.Message, events.GateOpen, true
	case events.MessageHeld:
		if e.Detail != "" && e.Detail != track.UnseenSetting(events.GateHold) {
			return e.Message, events.GateOpen, true // The hold is ending.
		}
		return e.Message, events.GateHold, true
	case events.MessageLost:
		return e.Message, events.GateRefuse, e.Reason == events.ReasonRefused && e.Detail == track.UnseenSetting(events.GateRefuse)
	}
	return msg, did, false
}

// Screen describes a prompt that the UserPromptSubmit hook was asked about.
func (*Adapter) Screen(prompt string) events.Message { return track.Describe(prompt) }
