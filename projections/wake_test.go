package projections

import (
	"testing"

	"github.com/ccbus/ccbus/events"
)

func TestMailThatAWokenProcessHeldToTheEndIsNotWokenForAgain(t *testing.T) {
	const now = events.Time(1_000_000)
	letter := events.Letter{Mail: events.Mail{ID: "m", ExpiresAt: now.Add(2 * wakePatience)}, Attempt: 1}
	if got := WakeUntil(letter, now); got != now.Add(wakePatience) {
		t.Errorf("the process is kept until %d", got)
	}
	for _, c := range []struct {
		name    string
		last    ReceiptState
		m       message
		expires bool
	}{
		{"held until the process ended", Held, message{State: Retrying, Reason: events.ReasonSessionExited, Attempts: 1}, true},
		{"never held", Stored, message{State: Retrying, Reason: events.ReasonSessionExited, Attempts: 1}, false},
		{"let in at the last moment", Held, message{State: Processing, Since: now, Attempts: 1}, false},
		{"let in, and failed", Held, message{State: Retrying, Reason: events.ReasonError, Attempts: 1}, false},
	} {
		c.m.Mail = &letter.Mail
		st := State{mail: map[events.MessageID]*message{"m": &c.m}}
		if e, _ := st.HoldRanOut(letter, Receipt{State: c.last}).(events.Nacked); (e.Reason == events.ReasonExpired) != c.expires {
			t.Errorf("%s: %+v", c.name, e)
		}
	}
}
