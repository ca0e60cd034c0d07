package projections

import (
	"slices"

	"github.com/ccbus/ccbus/events"
)

// These rules keep erased text out of new frames, and take it out of stored ones.

// prunedIn returns the time before which a frame has only records that a rescan reads again and gives no receipt.
func (st *State) prunedIn(frame events.Frame) (before events.Time) {
	s := st.Sessions[frame.Session]
	if s == nil || len(frame.Events) == 0 {
		return 0
	}
	if e, begins := frame.Events[0].(events.Rescanned); begins && e.Pruned != 0 {
		before = e.Pruned
		for _, m := range s.messages() {
			before = min(before, m.SentAt)
		}
	} else if s.Rescan != nil {
		before = s.Rescan.Pruned
	}
	return before
}

// withoutPruned takes the text from a record that is older than a time.
func (st *State) withoutPruned(session events.SessionID, e events.Event, before events.Time) events.Event {
	if m, about := recordOf(e); about && m.At != 0 && m.At < before {
		return events.WithoutText(e)
	}
	if end, is := e.(events.TurnEnded); is && end.At != 0 && end.At < before && !st.Sessions[session].wantsReplyOf(end) {
		end.Reply, end.Error = "", ""
		return end
	}
	return e
}

// recordOf returns the message that an adapter's event is about.
func recordOf(e events.Event) (_ events.Message, found bool) {
	switch e := e.(type) {
	case events.MessageHeld:
		return e.Message, true
	case events.MessageQueued:
		return e.Message, true
	case events.MessageTaken:
		return e.Message, true
	case events.MessageLost:
		return e.Message, true
	case events.PeerSent:
		return e.Message, true
	}
	return events.Message{}, false
}

// wantsReplyOf reports whether an old turn's reply is of use, which it is only to a bus message that is still pending.
func (s *session) wantsReplyOf(end events.TurnEnded) bool {
	return slices.ContainsFunc(s.Pending, func(m *message) bool { return m.Bus != nil && m.SentAt <= end.At })
}

// mayAnswerForgotten reports whether a turn began before a message was forgotten, and has a reply that nothing waits for.
func (s *session) mayAnswerForgotten(x *erasure, end events.TurnEnded) bool {
	return s != nil && x != nil && (end.At <= x.Replies || s.turnOpen() && s.TurnSince <= x.Replies) && !s.wantsReplyOf(end)
}

// withoutForgotten returns a new frame without the text that has been forgotten or pruned.
func (st *State) withoutForgotten(frame events.Frame) events.Frame {
	pruned := st.prunedIn(frame)
	if len(st.Erasures) == 0 && pruned == 0 {
		return frame
	}
	x := st.Erasures[frame.Session]
	frame.Events = slices.Clone(frame.Events)
	for i, e := range frame.Events {
		if e = st.withoutPruned(frame.Session, e, pruned); st.quotesForgotten(frame.Session, e) {
			e = events.WithoutText(e)
		}
		if end, is := e.(events.TurnEnded); is && st.Sessions[frame.Session].mayAnswerForgotten(x, end) {
			end.Reply = ""
			e = end
		}
		if frame.Events[i] = e; x != nil {
			frame.Events[i] = x.withoutNames(e)
		}
	}
	if x != nil && len(x.Names)+len(x.Lapsed) > 0 {
		frame.Cursor = frame.Cursor.Without(x.hasName)
	}
	return frame
}

func (st *State) quotesForgotten(session events.SessionID, e events.Event) bool {
	x := st.Erasures[session]
	switch e := e.(type) {
	case events.PeerSent:
		return st.Erasures[e.To].covers(e.Message) || st.Erasures[st.Successor(e.To)].covers(e.Message)
	case events.RemoteReceiptChanged:
		return x.hasID(e.ID)
	case events.TurnEnded:
		s := st.Sessions[session]
		return x != nil && s != nil && e.At != 0 && e.At <= x.Until && !s.wantsReplyOf(e)
	}
	m, about := recordOf(e)
	return about && x.covers(m)
}

// Strip returns a stored frame of a session in Unerased, without anything that could quote a forgotten message. That is
// all text but the bodies of the other bus messages. The state has what is still needed of the rest.
func (st *State) Strip(frame events.Frame) events.Frame {
	x := st.Erasures[frame.Session]
	if x == nil {
		return frame
	}
	for i, e := range frame.Events {
		var stored events.MessageID
		switch e := e.(type) {
		case events.MessageStored:
			stored = e.Message.ID
		case events.RemoteMessageStored:
			stored = e.Message.ID
		case events.Described:
			frame.Events[i] = events.WithoutNames(e, func(name string) bool { return !isChosenName(e.Profile, name) })
			continue
		}
		if r, known := st.Receipt(stored); !known || st.isForgotten(r.SessionID, stored) {
			e = events.WithoutText(e)
		}
		frame.Events[i] = x.withoutNames(e)
	}
	frame.Cursor = nil
	return frame
}
