package projections

import (
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// asks reports whether the agent has nacked m with a question that nobody has dismissed.
func (m *message) asks() bool {
	return m.State == bus.Nacked && m.Reason == events.ReasonNeedsInput && !m.Dismissed
}

// openQuestion returns the latest message whose question waits for an answer, or nil. Any message counts as
// the answer that was sent after the question and was acked, but for a notice and the client's own wake-up.
func (st *State) openQuestion(s *session) (asked *message) {
	line := st.predecessors(s)
	for _, each := range line {
		for _, m := range each.Settled {
			if m.asks() && (asked == nil || m.changedAt() >= asked.changedAt()) {
				asked = m
			}
		}
	}
	answers := func(m *message) bool {
		return m.State == bus.Acked && m.SentAt >= asked.changedAt() && !m.hidden() && !m.isNotice()
	}
	if asked == nil || slices.ContainsFunc(line, func(each *session) bool { return slices.ContainsFunc(each.messages(), answers) }) {
		return nil
	}
	return asked
}
