package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// needsNotice reports whether anything follows from the way that m has just settled.
func (f *fold) needsNotice(m *message) bool {
	if m.Bus != nil {
		return !m.Bus.Notice && !m.From.Remote && m.From.Session != "" && (m.State == bus.Nacked || m.Bus.Notify)
	}
	return m.Source == events.FromPeer && m.State == bus.Nacked && m.Reason != events.ReasonUnconfirmed && !f.history && f.now.Sub(m.changedAt()) < noticeLife
}

func (s *session) noticeSettled(id events.MessageID) {
	if m := s.byID[id]; m != nil && m.NoticeDue {
		m.NoticeDue = false
		s.noticesDue = without(s.noticesDue, m)
	}
}

// Owes reports whether a message's sender has yet to be told how it ended.
func (st *State) Owes(session events.SessionID, id events.MessageID) bool {
	s := st.Sessions[session]
	return s != nil && slices.ContainsFunc(s.noticesDue, func(m *message) bool { return m.ID == id })
}

// Addition is events for one session.
type Addition struct {
	Session events.SessionID
	Events  []events.Event
}

// FollowUp returns what to log, in order, to tell a message's sender how it ended.
// The notice's id follows from the message's, so logging it twice sends one.
func (st *State) FollowUp(session events.SessionID, id events.MessageID, now events.Time) []Addition {
	if !st.Owes(session, id) {
		return nil
	}
	s := st.Sessions[session]
	m := s.byID[id]
	done := Addition{session, []events.Event{events.NoticeSettled{ID: id}}}
	sender := st.Successor(m.From.Session)
	if st.Sessions[sender] == nil {
		return []Addition{done}
	}
	notice := Notice(st.receipt(m), cmp.Or(s.name(), string(s.id)), now)
	return []Addition{{sender, []events.Event{events.MessageStored{Message: notice}}}, done}
}

// Notice writes the mail that tells a sender of a final receipt. to names the receiver.
func Notice(r bus.Receipt, to string, now events.Time) events.BusMessage {
	about := fmt.Sprintf("Your message %s to %s (%q)", r.MessageID, to, r.Preview)
	var body string
	switch {
	case r.State == bus.Acked:
		body = fmt.Sprintf("%s was acked: its turn completed. The reply:\n\n%s", about, r.Reply)
	case r.ResentAs != "":
		body = fmt.Sprintf("%s was nacked (%s): %s\nccbus is sending it again as %s, so do not repeat it.", about, r.Reason, r.Detail, r.ResentAs)
	case r.IsUnanswered:
		body = fmt.Sprintf("%s was nacked (%s): %s\nDo not count on the work being done. `ccbus resend %s` sends it again.", about, r.Reason, r.Detail, r.MessageID)
	default:
		body = fmt.Sprintf("%s was nacked (%s): %s\nDo not count on the work being done.", about, r.Reason, r.Detail)
	}
	return events.BusMessage{
		ID:   events.DeriveID("notice", string(r.SessionID), string(r.MessageID)),
		From: events.Party{Name: "ccbus"}, Body: body, ExpiresAt: now.Add(noticeLife), Notice: true,
	}
}
