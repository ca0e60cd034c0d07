package projections

import (
	"reflect"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

var sessionKind = kind{
	apply:  applyToSession,
	finish: finishSessions,
	entities: func(st *State) (all []Entity) {
		for id := range st.Sessions {
			all = append(all, SessionEntity(id))
		}
		return all
	},
}

// applyToSession folds in what an adapter reports, and what a session's timers decide.
func applyToSession(f *fold, s *session, e events.Event) {
	switch e := e.(type) {
	case events.Described:
		s.Profile = e.Profile
	case events.PresenceChanged:
		f.presenceChanged(s, e)
	case events.ReadFailed:
		s.readFailed(e, f.now)
	case events.ReadAgain:
		f.readAgain(s)
	case events.Active:
		f.active(s, e.At)
	case events.Quiet:
		f.quiet(s)
	case events.Superseded:
		f.superseded(s, e)
	case events.Succeeded:
		f.succeeded(s, e)
	case events.Damaged:
		s.damaged(e.Damage)
	case events.Rescanned:
		f.rescan(s, e)
	case events.ClockSetBack:
		f.clockSetBack(s)

	case events.TurnStarted:
		f.turnStarted(s, e)
	case events.TurnEnded:
		f.turnEnded(s, e)
	case events.TokensUsed:
		f.tokensUsed(s, e)
	case events.ContinueArmed:
		f.continueArmed(s)
	case events.ContinueOff:
		f.giveUpContinue(s, e.At)

	case events.MessageHeld:
		f.messageWaits(s, e.Message, bus.Held, e.Detail)
	case events.MessageQueued:
		f.messageWaits(s, e.Message, bus.Queued, "")
	case events.MessageTaken:
		f.messageTaken(s, e)
	case events.MessageLost:
		f.messageLost(s, e)
	case events.PeerSent:
		f.peerSent(s, e)
	}
}

// finishSessions derives what follows from the frame as a whole, and renders the views.
func finishSessions(f *fold, changes *Changes) {
	f.touchNamesakes()
	for _, s := range f.sessions {
		f.nackUndeliverable(s)
		f.announceSequels(s)
		f.recoverNames(s)
		f.updateDrained(s)
		f.explainPending(s)
		s.touched = false
		changes.Touched = append(changes.Touched, SessionEntity(s.id))
		if view := f.render(s); !reflect.DeepEqual(view, s.view) {
			s.Revision++
			view.Revision = s.Revision
			s.view = view
			changes.Sessions = append(changes.Sessions, view)
		}
	}
	f.messages = slices.DeleteFunc(f.messages, func(m *message) bool {
		m.touched = false
		return m.hidden()
	})
	for _, m := range f.messages {
		m.Revision++
		if !f.history || m.Revision > 1 && m.Bus != nil || !m.State.Final() || m.corrected {
			changes.Receipts = append(changes.Receipts, f.receipt(m))
		}
		m.corrected = false
	}
	for _, s := range f.sessions {
		s.archive()
	}
}
