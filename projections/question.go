package projections

import (
	"cmp"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// asks reports whether the agent has nacked m with a question that nobody has dismissed.
func (m *message) asks() bool {
	return m.State == bus.Nacked && m.Reason == events.ReasonNeedsInput && !m.Dismissed
}

// answers reports whether m counts as the answer to a question. Any message does that was sent after
// the question and was acked, but for a notice and the client's own wake-up.
func (m *message) answers(asked *message) bool {
	return m.State == bus.Acked && m.SentAt >= asked.changedAt() && !m.hidden() && !m.isNotice()
}

// isAnswered reads every message of the sessions in a line, and so is slow.
func isAnswered(asked *message, line []*session) bool {
	return asked.Answered || slices.ContainsFunc(line, func(s *session) bool {
		return slices.ContainsFunc(s.messages(), func(m *message) bool { return m.answers(asked) })
	})
}

// openQuestion returns the latest message whose question waits for an answer, or nil. It is for a barrier, which a tool
// that was denied to any prompt fails too.
func (st *State) openQuestion(s *session) (asked *message) {
	line := st.predecessors(s)
	for _, each := range line {
		for _, m := range each.Settled {
			if m.asks() && (asked == nil || m.changedAt() >= asked.changedAt()) {
				asked = m
			}
		}
	}
	if asked == nil || isAnswered(asked, line) {
		return nil
	}
	return asked
}

// callsForAnswer reports whether m has a question that is not known to be answered. A tool that was denied
// to a script's own prompt is that script's business.
func (m *message) callsForAnswer() bool {
	return m.asks() && !m.Answered && (m.Bus != nil || !m.Denied)
}

// question is an entry in the state's list of open questions.
type question struct {
	asked *message
	// shownOn is the session that asked, or the one that has replaced it. It is nil until the answer has been looked for.
	shownOn *session
}

// question returns the latest message whose question calls for attention to a session, or nil.
func (st *State) question(s *session) (latest *message) {
	for _, q := range st.questions {
		if q.shownOn == s && (latest == nil || cmp.Or(cmp.Compare(q.asked.changedAt(), latest.changedAt()), cmp.Compare(q.asked.ID, latest.ID)) > 0) {
			latest = q.asked
		}
	}
	return latest
}

// questionKind keeps the list of open questions. It finishes before the sessions' views are rendered.
var questionKind = kind{finish: func(f *fold, _ *Changes) {
	for _, m := range f.messages {
		if m.callsForAnswer() && !slices.ContainsFunc(f.questions, func(q question) bool { return q.asked == m }) {
			f.questions = append(f.questions, question{asked: m})
		}
	}
	open := f.questions[:0]
	for _, q := range f.questions {
		was := q.shownOn
		f.place(&q)
		for _, m := range f.messages {
			q.asked.Answered = q.asked.Answered || m.answers(q.asked) && f.Successor(m.session) == q.shownOn.id
		}
		if q.asked.callsForAnswer() && f.Sessions[q.asked.session].byID[q.asked.ID] == q.asked {
			open = append(open, q)
		} else {
			q.shownOn = nil
		}
		for _, s := range []*session{was, q.shownOn} {
			if s != nil && was != q.shownOn {
				f.session(s.id)
			}
		}
	}
	clear(f.questions[len(open):])
	f.questions = open
}}

// place finds the session that shows a question. If that has changed, its line may have the answer already.
func (st *State) place(q *question) {
	if s := st.Sessions[st.Successor(q.asked.session)]; s != q.shownOn {
		q.shownOn, q.asked.Answered = s, isAnswered(q.asked, st.predecessors(s))
	}
}

// indexQuestions lists the open questions of a restored state, and adds them to the views.
func (st *State) indexQuestions() {
	for _, s := range st.Sessions {
		for _, m := range s.Settled {
			if q := (question{asked: m}); m.callsForAnswer() {
				if st.place(&q); !m.Answered {
					st.questions = append(st.questions, q)
				}
			}
		}
	}
	for _, q := range st.questions {
		q.shownOn.view = st.render(q.shownOn)
	}
}

// renderQuestion leaves out the text of a question that an earlier session asked, since only that session's views are erased with it.
func (st *State) renderQuestion(s *session) *bus.Question {
	m := st.question(s)
	if m == nil {
		return nil
	}
	view := &bus.Question{MessageID: m.ID, Since: TimeOf(m.changedAt())}
	if m.session == s.id {
		view.Preview = bus.Text(events.Preview(m.Cause))
	}
	return view
}
