package adapters

import (
	"slices"

	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Reported is the part of a cursor that remembers what was last said about a
// session, so that only changes are logged. Each method appends an event to
// list if its argument is news.
type Reported struct {
	Profile  events.Digest `msgpack:"p,omitempty"`
	Presence events.Digest `msgpack:"l,omitempty"`
	Damage   events.Digest `msgpack:"d,omitempty"`
}

// Describe reports a changed profile.
func (r *Reported) Describe(list []events.Event, profile events.Profile) []events.Event {
	if changed(&r.Profile, &profile) {
		return append(list, events.Described{Profile: profile})
	}
	return list
}

// Present reports a changed presence. at is when it changed, or zero for now.
func (r *Reported) Present(list []events.Event, presence events.Presence, at events.Time) []events.Event {
	if changed(&r.Presence, &presence) {
		return append(list, events.PresenceChanged{Presence: presence, At: at})
	}
	return list
}

// Damaged reports changed totals, unless the file has never had a fault.
func (r *Reported) Damaged(list []events.Event, damage events.Damage) []events.Event {
	if (r.Damage != 0 || !damage.None()) && changed(&r.Damage, &damage) {
		return append(list, events.Damaged{Damage: damage})
	}
	return list
}

func changed[T any](last *events.Digest, value *T) bool {
	data, _ := events.Marshal(value) // Plain structs always encode.
	digest := events.DigestOfBytes(data)
	was := *last
	*last = digest
	return digest != was
}

// CountDamage adds what one read of a file has passed to its totals.
func CountDamage(total *events.Damage, read *tail.File) {
	total.NULs += read.Damage().NULs
	total.Oversize += read.Damage().Oversize
	if read.Restarted() {
		total.Rewrites++
	}
}

// maxUnknownTypes keeps a file of noise from filling the log.
const maxUnknownTypes = 16

// NoteUnknownType lists a record type that the adapter has no rule for.
func NoteUnknownType(total *events.Damage, name string) {
	name = events.Preview(name)
	if len(total.UnknownTypes) < maxUnknownTypes && !slices.Contains(total.UnknownTypes, name) {
		total.UnknownTypes = append(total.UnknownTypes, name)
	}
}
