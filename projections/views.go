package projections

import (
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// TimeOf converts a logged time.
func TimeOf(t events.Time) bus.Time { return bus.Time{Time: t.Std()} }

// SenderOf converts a logged party.
func SenderOf(p events.Party) bus.Sender {
	return bus.Sender{Name: bus.Text(p.Name), SessionID: p.Session, Machine: p.Machine}
}
