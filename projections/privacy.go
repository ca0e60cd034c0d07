package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// This file says what may cross a hub. The text of a message goes only to its receiver, and a reply only to
// the sender. What a client may have made from such text goes only to the members that the owner accepts.

// hasPrivateName reports whether the session has a name that its client may have made from a message.
func (s *session) hasPrivateName() bool {
	return s.name() != "" && (!s.Profile.NameIsPublic || s.name() != s.Profile.Name)
}

// PrivateText is the part of a session's view that is only for the members that its machine accepts.
type PrivateText struct {
	Name          bus.Text `json:"name,omitzero"`
	LastTurnError bus.Text `json:"lastTurnError,omitzero"`
}

// PrivateTextOf returns what PublicSession leaves out, and an accepted member may see.
func PrivateTextOf(s bus.Session) PrivateText {
	if s.HasPrivateName {
		return PrivateText{s.Name, s.LastTurnError}
	}
	return PrivateText{LastTurnError: s.LastTurnError}
}

// AddedTo returns a public view as an accepted member sees it.
func (t PrivateText) AddedTo(s bus.Session) bus.Session {
	s.Name, s.LastTurnError = cmp.Or(t.Name, s.Name), t.LastTurnError
	return s
}

// PublicSession returns s as every member of a hub may see it. The title goes, since a client may take it from the first prompt.
func PublicSession(s bus.Session) bus.Session {
	if s.Title, s.LastTurnError, s.TaskName = "", "", ""; s.HasPrivateName {
		s.Name = ""
	}
	if s.WaitingFor != nil {
		s.WaitingFor = &bus.WaitingFor{Kind: s.WaitingFor.Kind, Tool: s.WaitingFor.Tool, Since: s.WaitingFor.Since}
	}
	if s.Question != nil {
		s.Question = &bus.Question{MessageID: s.Question.MessageID, Since: s.Question.Since}
	}
	return s
}

// PublicTask returns a task as every member of a hub may see it: without what may quote its prompt, its workers or its commands.
func PublicTask(t bus.Task) bus.Task {
	t.Detail, t.Reply = "", ""
	return t
}

// isPublicName reports whether a name is known to be a session's present name, and not private.
func (st *State) isPublicName(id events.SessionID, name string) bool {
	s := st.Sessions[id]
	return s != nil && s.name() == name && !s.hasPrivateName()
}

// PublicSender returns the author of a message or a request as another machine may see it. That machine
// publishes the sender's name in a receipt, so it gets no private name even if it is accepted.
func (st *State) PublicSender(p events.Party) events.Party {
	if p.Session != "" && !st.isPublicName(p.Session, p.Name) {
		p.Name = ""
	}
	return p
}

// PublicReceipt returns r as every member of a hub may see it. The detail goes, since it may quote the agent.
func (st *State) PublicReceipt(r bus.Receipt) bus.Receipt {
	r.Key, r.Preview, r.Detail, r.Reply, r.Replies = "", "", "", "", nil
	if r.MovedTo != "" && st.Outbox.byID[r.ResentAs] != nil {
		r.MovedTo = "" // A reader would look for the next receipt on this machine.
	}
	// A bus message has no machine if only a transcript tells of it. Its sender may then have been any session.
	from := r.From
	isNoLocalSession := r.Source == bus.FromBus && st.Sessions[from.SessionID] == nil && (from.Machine != "" || from == SenderOf(ccbus))
	if !isNoLocalSession && !st.isPublicName(from.SessionID, string(from.Name)) {
		r.From.Name = ""
	}
	return r
}

// PublicAnswer returns the answer to a request as the member that asked may see it. A type that it does not know cannot cross the hub.
func (st *State) PublicAnswer(answer any, member bus.Machine) (any, error) {
	session := func(s bus.Session) bus.Session {
		if Accepts(st.Settings.AcceptFrom, member) {
			return PrivateTextOf(s).AddedTo(PublicSession(s))
		}
		return PublicSession(s)
	}
	switch a := answer.(type) {
	case bus.Session:
		return session(a), nil
	case bus.SessionDetail:
		a.Session = session(a.Session)
		return a, nil
	case bus.Receipt:
		return st.PublicReceipt(a), nil
	case []bus.Receipt:
		for i := range a {
			a[i] = st.PublicReceipt(a[i])
		}
		return a, nil
	case bus.Task, []bus.Task, bus.TaskLog:
		return a, nil // A task is found only for the machine that sent it.
	case bus.Waking:
		_, err := st.PublicAnswer(a.Receipts, member)
		return a, err // The list has been changed in place.
	case bus.BarrierResult:
		return a, nil // Only an accepted member can ask for it, and its reply is to that member's own message.
	}
	return nil, fmt.Errorf("an answer of the type %T cannot cross the hub", answer)
}

// PublicRefusal is PublicAnswer for a request that has failed.
func (st *State) PublicRefusal(err error, member bus.Machine) error {
	refusal := bus.ErrorOf(err)
	if len(refusal.Candidates) == 0 || Accepts(st.Settings.AcceptFrom, member) {
		return err
	}
	refusal.Candidates = slices.Clone(refusal.Candidates)
	for i, c := range refusal.Candidates {
		if !st.isPublicName(c.SessionID, string(c.Name)) {
			refusal.Candidates[i].Name = ""
		}
	}
	return refusal
}
