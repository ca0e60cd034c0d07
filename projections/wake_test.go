package projections

import (
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

func TestMailThatAWokenProcessHeldToTheEndIsNotWokenForAgain(t *testing.T) {
	const now = events.Time(1_000_000)
	letter := events.Delivery{BusMessage: events.BusMessage{ID: "m", ExpiresAt: now.Add(2 * wakePatience)}, Attempt: 1}
	if got := WakeUntil(letter, now); got != now.Add(wakePatience) {
		t.Errorf("the process is kept until %d", got)
	}
	for _, c := range []struct {
		name    string
		last    bus.ReceiptState
		m       message
		expires bool
	}{
		{"held until the process ended", bus.Held, message{State: bus.Retrying, Reason: events.ReasonSessionExited, Attempts: 1}, true},
		{"never held", bus.Stored, message{State: bus.Retrying, Reason: events.ReasonSessionExited, Attempts: 1}, false},
		{"let in at the last moment", bus.Held, message{State: bus.Processing, Since: now, Attempts: 1}, false},
		{"let in, and failed", bus.Held, message{State: bus.Retrying, Reason: events.ReasonError, Attempts: 1}, false},
	} {
		c.m.Bus = &letter.BusMessage
		st := State{busMessages: map[events.MessageID]*message{"m": &c.m}}
		if e, _ := st.HoldRanOut(letter, bus.Receipt{State: c.last}).(events.Nacked); (e.Reason == events.ReasonExpired) != c.expires {
			t.Errorf("%s: %+v", c.name, e)
		}
	}
}
