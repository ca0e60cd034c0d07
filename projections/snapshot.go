package projections

import (
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/events"
)

// Snapshot encodes the state, so that the frames folded into it need not be read again.
func (st *State) Snapshot() ([]byte, error) { return events.Marshal(&st.stored) }

// Restore decodes what Snapshot wrote, in this version or an earlier one.
func Restore(machine events.Machine, data []byte) (*State, error) {
	st := New(machine)
	if err := events.Unmarshal(data, &st.stored); err != nil {
		return nil, fmt.Errorf("decode the snapshot: %w", err)
	}
	st.Outbox.reindex()
	for id, s := range st.Sessions {
		s.id = id
		s.recount()
		s.view = st.render(s)
		for _, m := range slices.Concat(s.Settled, s.Pending) {
			if m.Bus != nil {
				st.busMessages[m.ID] = m
			}
		}
	}
	return st, nil
}
