package projections

import (
	"cmp"
	"reflect"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Configure logs the daemon's settings, if they differ from those in the log.
type Configure events.Settings

func (c Configure) decide(d *decision) error {
	settings := events.Settings(c)
	if len(settings.AcceptFrom) == 0 {
		settings.AcceptFrom = nil // As it is decoded.
	}
	if len(settings.TasksFrom) == 0 {
		settings.TasksFrom = nil
	}
	if !reflect.DeepEqual(settings, d.Settings) {
		d.log(events.BusSession, events.Configured{Settings: settings})
		d.withdrawWakes(settings.TasksFrom)
	}
	return nil
}

var settingsKind = kind{applyToBus: func(f *fold, e events.Event) {
	if e, ok := e.(events.Configured); ok {
		f.Settings = e.Settings
	}
}}

// expiresAt returns the end of the time to live of a message that is stored now. A zero ttl means the setting's.
func (d *decision) expiresAt(ttl bus.Duration) events.Time {
	if life := cmp.Or(time.Duration(ttl), d.Settings.TTL.Std()); life != 0 {
		return d.now.Add(life)
	}
	return 0
}
