package claude

import (
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/layers"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/events"
)

// reload is longer than the client takes to read a file that has changed.
const reload = 3 * time.Second

// gate is what the settings of one process do to input. The zero gate lets everything in.
type gate struct {
	stack   *layers.Stack
	conduct conduct
	// guarded: the process is known to run ccbus's prompt hook.
	guarded bool
	// records are the session's, and started is when the process began to write them.
	records *track.State
	started events.Time
}

// conduct is what a process did with the latest bus mail. It outranks the files, since
// the client has settings that ccbus cannot read. The zero conduct contradicts nothing.
type conduct struct {
	// did is what it did when the files said expected.
	did, expected events.Gate
}

// effect says what becomes of mail, and how to let it in. mode is the last permission mode on record.
func (g gate) effect(mode string) (events.Gate, string) {
	expected, fix := g.byFiles(mode)
	if c := g.conduct; c.expected == expected && c.did != expected {
		return c.did, track.UnseenSetting(c.did)
	}
	return expected, fix
}

func (g gate) byFiles(mode string) (events.Gate, string) {
	if g.stack == nil {
		return events.GateOpen, ""
	}
	// A new process does not take over the mode of the last one.
	if mode == "" || g.records.Newest < g.started {
		mode = g.stack.StartMode()
	}
	return g.stack.Gate(mode)
}

// reviewHolds tells the tracker what it needs to judge the holds, before it settles them.
func (o *observation) reviewHolds(g gate, h *host) {
	asks := h.Status == track.Waiting && h.WaitingFor == "permission prompt"
	o.tracker.ReviewHolds(g.stack != nil && g.stack.HoldsAll(), asks, o.inboxes.listener())
}

// noteConduct learns from an observation's events what the process does with the mail that this daemon hands it.
func (o *observation) noteConduct(g gate) {
	h := o.host()
	if h == nil || g.stack == nil {
		return
	}
	mode := o.cursor.Track.Facts.Mode
	before, _ := g.effect(mode)
	expected, _ := g.byFiles(mode)
	o.settings.mu.Lock()
	defer o.settings.mu.Unlock()
	p := o.settings.processes[h.process()]
	if p == nil {
		return
	}
	for _, e := range o.tracker.Events {
		in, did, telling := gateShownBy(e)
		if !telling {
			continue
		}
		switch letter := o.inboxes.sent(o.id, in); {
		case letter.at < h.StartedAt:
		case did == events.GateOpen && letter.held, letter.at.Sub(p.changedAt) < reload:
			// A person may have let it in, or the client had not read its files again yet.
			p.conduct = conduct{}
		default:
			p.conduct = conduct{did, expected}
		}
	}
	g.conduct = p.conduct
	if after, _ := g.effect(mode); after != before {
		o.lookAgain(o.now)
	}
}

// gateShownBy returns what an event shows the client's inbox doing with an input, if it shows that.
func gateShownBy(e events.Event) (in events.Message, did events.Gate, telling bool) {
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
	return in, did, false
}
