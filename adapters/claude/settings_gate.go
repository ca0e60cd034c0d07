package claude

import (
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/layers"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/events"
)

// reloadTime is longer than the client takes to reload a settings file that has changed.
const reloadTime = 3 * time.Second

// gate is what the settings of one process do to incoming messages. The zero gate lets everything in.
type gate struct {
	stack    *layers.Stack
	observed observedGate
	// guarded: the process is known to run ccbus's prompt hook.
	guarded bool
	// records is the state of the session's transcript, and started is when the process began to write to it.
	records *track.State
	started events.Time
}

// observedGate is what a process did with the latest bus message. It outranks the settings files, since the client also
// has settings that ccbus cannot read. The zero value contradicts nothing.
type observedGate struct {
	// actual is what the process did, and expected what the files said at the time.
	actual, expected events.Gate
}

// current says what becomes of a bus message, and how to let it in. mode is the last permission mode on record.
func (g gate) current(mode string) (events.Gate, string) {
	expected, fix := g.byFiles(mode)
	if c := g.observed; c.expected == expected && c.actual != expected {
		return c.actual, track.UnseenSetting(c.actual)
	}
	return expected, fix
}

func (g gate) byFiles(mode string) (events.Gate, string) {
	if g.stack == nil {
		return events.GateOpen, ""
	}
	// A new process does not inherit the permission mode of the previous one.
	if mode == "" || g.records.Newest < g.started {
		mode = g.stack.StartMode()
	}
	return g.stack.Gate(mode)
}

// reviewHolds updates the tracker's holds from the settings and the registry. It must come before Settle.
func (o *observation) reviewHolds(g gate, h *host) {
	asks := h.Status == track.Waiting && h.WaitingFor == "permission prompt"
	o.tracker.ReviewHolds(g.stack != nil && g.stack.HoldsAll(), asks, o.daemonRun())
}

// noteObservedGate learns from an observation's events what the process does with this daemon's deliveries.
func (o *observation) noteObservedGate(g gate) {
	h := o.host()
	if h == nil || g.stack == nil {
		return
	}
	mode := o.cursor.Track.Facts.Mode
	before, _ := g.current(mode)
	expected, _ := g.byFiles(mode)
	o.settings.mu.Lock()
	defer o.settings.mu.Unlock()
	p := o.settings.processes[h.process()]
	if p == nil {
		return
	}
	for _, e := range o.tracker.Events {
		msg, did, telling := gateShownBy(e)
		if !telling {
			continue
		}
		switch delivery := o.replySockets.sent(o.ID, msg); {
		case delivery.at < h.StartedAt:
		case did == events.GateOpen && delivery.held, delivery.at.Sub(p.changedAt) < reloadTime:
			// This proves nothing: a person may have approved it, or the client had not reloaded its settings yet.
			p.observed = observedGate{}
		default:
			p.observed = observedGate{did, expected}
		}
	}
	g.observed = p.observed
	if after, _ := g.current(mode); after != before {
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
