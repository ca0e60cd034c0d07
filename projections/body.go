package projections

import (
	"cmp"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// BodySource says where the whole text of a message is. The state drops the body of a bus message at its
// ack, so that is then only in the log.
type BodySource struct {
	ID events.MessageID
	// Text is set if the state has it.
	Text string
	// Logs are the sessions whose frames may have the text.
	Logs []events.SessionID
	// Recall is set if only a transcript has it.
	Recall *Recall

	digest events.Digest
}

// BodySource returns where a message's text is, or says why this machine does not have it.
func (st *State) BodySource(r bus.Receipt) (BodySource, error) {
	r = st.Latest(r)
	source := BodySource{ID: r.MessageID}
	first := st.beforeMove(r)
	switch p, m := st.remoteMessageOf(first), st.anyMessageOf(first); {
	case st.KnownOnlyToHub(r):
		return source, conflict("message %s is on machine %s, and its text goes only to there and to its sender", r.MessageID, r.Machine)
	case st.isForgotten(r.SessionID, r.MessageID):
		return source, conflict("the text of message %s has been erased with `ccbus forget`", r.MessageID)
	case p != nil:
		source.Text, source.digest, source.Logs = p.Message.Body, p.Digest, []events.SessionID{events.BusSession}
	case m == nil:
		return source, source.pruned()
	case m.Bus == nil:
		source.Recall = &Recall{
			Receipt: r, Recorded: cmp.Or(m.RecordedIn, m.session),
			Message: events.Message{ID: m.ID, Source: m.Source, From: m.From, Preview: m.Preview, Digest: m.Digest, Offset: m.Offset, At: m.SentAt},
		}
	case m.Digest == events.DigestOf(""):
		return source, conflict("message %s was refused, and the text of such a message is not kept", r.MessageID)
	default:
		source.Text, source.digest, source.Logs = m.Bus.Body, m.Digest, []events.SessionID{cmp.Or(m.AddressedTo, m.session)}
		for _, s := range st.predecessors(st.Sessions[m.session]) {
			if s.id != source.Logs[0] {
				source.Logs = append(source.Logs, s.id)
			}
		}
	}
	return source, nil
}

// anyMessageOf is messageOf, for an archived message too.
func (st *State) anyMessageOf(r bus.Receipt) *message {
	s := st.Sessions[r.SessionID]
	if m := st.messageOf(r); m != nil || s == nil {
		return m
	}
	return firstOf(s.messages(), func(m *message) bool { return m.ID == r.MessageID })
}

// Take keeps the text if a frame has it, and reports whether it does.
func (s *BodySource) Take(frame events.Frame) bool {
	return slices.ContainsFunc(frame.Events, func(e events.Event) bool {
		var m events.BusMessage
		switch e := e.(type) {
		case events.MessageStored:
			m = e.Message
		case events.RemoteMessageStored:
			m = e.Message
		}
		// A key, and so an id, can be used again once its receipt has been pruned.
		if m.ID == s.ID && events.DigestOf(m.Body) == s.digest {
			s.Text = m.Body
		}
		return s.Text != ""
	})
}

// Body returns the text, once the logs have been searched or the transcript read.
func (s BodySource) Body(recalled Recalled) (bus.Body, error) {
	text := cmp.Or(s.Text, recalled.Text)
	switch {
	case recalled.Failure != nil:
		return bus.Body{}, conflict("the text of message %s cannot be read again: %v", s.ID, recalled.Failure)
	case text == "":
		return bus.Body{}, s.pruned()
	}
	return bus.Body{MessageID: s.ID, Text: text}, nil
}

func (s BodySource) pruned() error {
	return conflict("the store no longer has the text of message %s: it is older than the retention, or was lost to damage", s.ID)
}
