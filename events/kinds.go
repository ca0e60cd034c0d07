package events

// Event is one fact. Events are passed by value. The file that declares an event's type
// gives it its kind, and registers it.
type Event interface{ kind() Kind }

// Kind is the stored name of an event's type. It never changes, and is never reused.
type Kind string

// KindOf returns the stored name of e's type.
func KindOf(e Event) Kind { return e.kind() }

// prototypes has a zero event of each kind, for decoding.
var prototypes = map[Kind]Event{}

func register(list ...Event) {
	for _, e := range list {
		if prototypes[e.kind()] != nil {
			panic("two events have the kind " + e.kind())
		}
		prototypes[e.kind()] = e
	}
}
