package projections

import (
	"slices"

	"github.com/ccbus/ccbus/events"
)

// IDOfKey maps a sender's key to a message id. The id depends on the machine's name, so that two
// machines can use one key. A key that was used under a former name keeps its id.
func (st *State) IDOfKey(key ...string) events.MessageID {
	under := func(machine events.Machine) events.MessageID {
		return events.DeriveID(append([]string{string(machine)}, key...)...)
	}
	for _, name := range append([]events.Machine{st.machine}, st.senderNames...) {
		id := under(name)
		if m := st.busMessages[id]; m != nil && !m.From.Remote || st.Outbox.byID[id] != nil {
			return id
		}
	}
	return under(st.machine)
}

var keyKind = kind{
	apply: func(f *fold, _ *session, e events.Event) {
		if e, ok := e.(events.MessageStored); ok {
			f.noteSender(e.Message.From)
		}
	},
	applyToBus: func(f *fold, e events.Event) {
		if e, ok := e.(events.RemoteMessageStored); ok {
			f.noteSender(e.Message.From)
		}
	},
}

// noteSender keeps senderNames complete and sorted.
func (st *State) noteSender(from events.Party) {
	if i, known := slices.BinarySearch(st.senderNames, from.Machine); !known && !from.Remote && from.Machine != "" {
		st.senderNames = slices.Insert(st.senderNames, i, from.Machine)
	}
}

// indexSenders fills senderNames from a state that has been restored.
func (st *State) indexSenders() {
	for _, m := range st.busMessages {
		st.noteSender(m.From)
	}
	for _, p := range st.Outbox.byID {
		st.noteSender(p.Message.From)
	}
}
