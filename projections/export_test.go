package projections

import (
	"fmt"

	"github.com/ccbus/ccbus/events"
)

// OptionsOf describes what a delivery of a bus message would go by.
func (st *State) OptionsOf(id events.MessageID, epoch events.Time) string {
	m := st.busMessages[id].Bus
	words := m.Body
	if m.ExpiresAt != 0 {
		words += fmt.Sprintf(" until=+%.0fh", m.ExpiresAt.Sub(epoch).Hours())
	}
	for _, flag := range []struct {
		name string
		set  bool
	}{{"no-retry", m.NoRetry}, {"steer", m.Steer}, {"explicit", m.ExplicitAck}, {"wake", m.Wake}, {"notify", m.Notify}, {"partly-done", m.Repeats()}} {
		if flag.set {
			words += " " + flag.name
		}
	}
	return words
}
