package projections

import (
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// DismissDamage ends the report of the gaps in the log, and of the events that were passed over.
type DismissDamage struct{}

func (DismissDamage) decide(d *decision) error {
	if len(d.Health().Problems) > 0 {
		d.log(events.BusSession, events.DamageDismissed{})
	}
	return nil
}

func (st *State) damageDismissed() {
	st.UnknownKinds = nil
	for _, s := range st.Sessions {
		s.Missing = 0
	}
}

// DoubtDeliveries marks the messages that seem to wait for a delivery after the log has lost frames, and returns
// their ids. That needs no event, since a snapshot of this state then takes the place of the log.
func (st *State) DoubtDeliveries() (ids []events.MessageID) {
	for _, p := range st.Outbox.Pending {
		if p.Location == bus.AtSender {
			p.Location = bus.InTransit // A lost frame may have had its departure.
		}
	}
	for id, m := range st.busMessages {
		if m.inBus() {
			m.MayRepeat, ids = true, append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// PendingBusMessages returns the ids of the bus messages that are not final, for a session of any machine.
func (st *State) PendingBusMessages() (ids []events.MessageID) {
	for id, m := range st.busMessages {
		if !m.State.Final() {
			ids = append(ids, id)
		}
	}
	for _, p := range st.Outbox.Pending {
		ids = append(ids, p.Message.ID)
	}
	slices.Sort(ids)
	return ids
}

// RemoteReceipts returns the receipts of all messages that this machine has sent to others.
func (st *State) RemoteReceipts() (list []bus.Receipt) {
	for _, p := range slices.Concat(st.Outbox.Settled, st.Outbox.Pending) {
		list = append(list, p.receipt())
	}
	return list
}
