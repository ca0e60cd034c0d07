package events

import (
	"encoding/json"

	"github.com/vmihailenco/msgpack/v5"
)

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

// Unknown is a stored event of a kind that this build lacks, most likely because a later build
// wrote it. It changes no state, and the rest of its frame counts as usual.
type Unknown struct {
	Kind Kind
	// Fields are as they were stored, so that encoding the frame again loses nothing.
	Fields msgpack.RawMessage
}

func (Unknown) kind() Kind { return "unknown" }

// MarshalJSON gives the stored kind and fields. Fields that JSON cannot express are given as msgpack in base64.
func (e Unknown) MarshalJSON() ([]byte, error) {
	var fields any
	if msgpack.Unmarshal(e.Fields, &fields) == nil {
		if data, err := json.Marshal(map[string]any{"kind": e.Kind, "fields": fields}); err == nil {
			return data, nil
		}
	}
	return json.Marshal(map[string]any{"kind": e.Kind, "msgpack": []byte(e.Fields)})
}
