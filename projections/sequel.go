package projections

import (
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// sequel says what has become of a nacked message whose turn a usage limit or an exit cut short. The nack is final,
// but the client may go on with the turn by itself, and a message that it works on or finishes needs no second run.
type sequel string

const (
	noSequel sequel = ""
	// sequelPossible means that no other turn has begun, so that a person may yet tell the client to go on.
	sequelPossible  sequel = "possible"
	sequelAnnounced sequel = "announced"
	sequelRunning   sequel = "running"
	sequelCompleted sequel = "completed"
)

// sequelWords has what a receipt says of each sequel that keeps its message off the unanswered list.
var sequelWords = map[sequel]string{
	sequelAnnounced: "; the client is to go on with the turn by itself, so sending it again may run it twice",
	sequelRunning:   "; the client is going on with the turn by itself, so sending it again may run it twice",
	sequelCompleted: "; the client then went on with the turn by itself, and completed it",
}

func (q sequel) answers() bool { return sequelWords[q] != "" }

// open reports whether the client's next records may change the sequel.
func (q sequel) open() bool { return q != noSequel && q != sequelCompleted }

// firstSequel returns the sequel of a message that is being settled.
func (s *session) firstSequel(m *message) sequel {
	if m.State == bus.Nacked && s.cutInLastTurn(m) && (m.Carried || !s.turnOpen()) {
		return sequelPossible
	}
	return noSequel
}

// changeSequels gives each message with an open sequel the one that next returns.
func (f *fold) changeSequels(s *session, next func(*message) sequel) {
	s.sequels = slices.DeleteFunc(s.sequels, func(m *message) bool {
		if q := next(m); q != m.Sequel {
			if m.unanswered() {
				s.unanswered--
			}
			if m.Sequel = q; m.unanswered() {
				s.unanswered++
			}
			if detail := m.Cause + sequelWords[q]; detail != m.Explanation.Detail {
				m.Explanation.Detail = detail
				f.touch(m)
			}
		}
		return !m.Sequel.open()
	})
}

// announceSequels follows the client's word on whether it will go on.
func (f *fold) announceSequels(s *session) {
	f.changeSequels(s, func(m *message) sequel {
		switch {
		case m.Sequel == sequelRunning:
			return m.Sequel
		case s.ContinueBy != 0:
			return sequelAnnounced
		}
		return sequelPossible
	})
}

// startSequels handles a turn that begins at a time. A rescan also reads the turns up to the cut, which change nothing.
func (f *fold) startSequels(s *session, e events.TurnStarted, at events.Time) {
	f.changeSequels(s, func(m *message) sequel {
		switch {
		case s.Rescan.covers(at) && at <= m.CutAt, m.Sequel == sequelRunning && e.Beside:
			return m.Sequel
		case e.Continues && (m.Turn == e.Turn || m.Turn == 0):
			m.Turn = e.Turn
			return sequelRunning
		}
		return noSequel
	})
}

// endSequels handles the end of a turn. After a denied tool, or with ExplicitAck, a turn that completes does not show that the work is done.
func (f *fold) endSequels(s *session, e events.TurnEnded) {
	f.changeSequels(s, func(m *message) sequel {
		switch {
		case m.Sequel != sequelRunning, e.Only != 0 && m.Turn != e.Only, s.Rescan.covers(e.At) && e.At <= m.CutAt:
			return m.Sequel
		case e.Outcome == events.UsageLimited || e.Restarts:
			m.CutAt = e.At
			return sequelPossible
		case e.Outcome == events.Completed && e.Denied == "" && (m.Bus == nil || !m.Bus.ExplicitAck):
			return sequelCompleted
		}
		return noSequel
	})
}
