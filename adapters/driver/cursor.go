package driver

import (
	"fmt"

	"github.com/ccbus/ccbus/events"
)

// Decode reads a stored cursor into its client's type. Nil gives the zero value.
func Decode[C any](stored events.Cursor) (cursor C, err error) {
	if err := events.Unmarshal(stored, &cursor); err != nil {
		return cursor, fmt.Errorf("decode the session's cursor: %w", err)
	}
	return cursor, nil
}

// Rewind implements [adapters.Rewinder], given a function that resets what was read and reported.
func Rewind[C any](stored events.Cursor, reset func(*C)) events.Cursor {
	cursor, _ := Decode[C](stored) // A cursor that cannot be decoded has nothing to keep.
	reset(&cursor)
	rewound, _ := events.Marshal(&cursor) // Plain structs always encode.
	return rewound
}

// unloggedCursor is a cursor that the daemon has dropped because no event came with it.
// If it were not kept, Observe would read the same records again, and a grace period
// that began without an event would never end. A restart loses it, at only that cost.
type unloggedCursor struct{ logged, latest events.Cursor }

// Reported is the part of a cursor that remembers what was last reported about a
// session, so that only changes are logged. Each method appends an event to list if
// its argument differs from the last report. The msgpack keys are stored format.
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

// Present reports a changed presence, unless it is nil. at is when it changed, or zero for now.
func (r *Reported) Present(list []events.Event, presence *events.Presence, at events.Time) []events.Event {
	if presence != nil && changed(&r.Presence, presence) {
		return append(list, events.PresenceChanged{Presence: *presence, At: at})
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
