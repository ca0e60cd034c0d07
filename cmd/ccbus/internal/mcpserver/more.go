package mcpserver

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/ccbus/ccbus/bus"
)

// maxKept is how many bytes of earlier results' remainders the server keeps.
const maxKept = 16 << 20

// cursor names a remainder.
type cursor string

type moreArgs struct {
	Cursor cursor `json:"cursor" jsonschema:"A cursor from the field more of a result"`
}

// rest is the result of read_more. It is cut like any other.
type rest struct {
	Text  string          `json:"text,omitempty" jsonschema:"What follows, if a text was cut"`
	Items json.RawMessage `json:"items,omitempty" jsonschema:"The next items, if a list was cut; the older ones, if it is a list of the latest"`

	cursor  cursor
	keepEnd bool
}

func (r rest) keepsEnd() bool { return r.keepEnd }

func (r rest) size() int { return len(r.Text) + len(r.Items) }

// shelf keeps what the latest results left out, as it was when they were made. So a
// list that changes between two calls is still given with no item missed or repeated.
type shelf struct {
	mu   sync.Mutex
	kept []rest // oldest first
	size int
}

// keep adds the remainders of one result, whatever their size.
func (s *shelf) keep(left []remainder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(left) > 0 && s.size > maxKept {
		s.size -= s.kept[0].size()
		s.kept = slices.Delete(s.kept, 0, 1)
	}
	for _, l := range left {
		r := rest{Text: strings.Clone(l.text), cursor: l.Cursor, keepEnd: l.keepEnd}
		if l.items != nil {
			r.Items, _ = json.Marshal(l.items) // They were decoded from JSON.
		}
		s.kept, s.size = append(s.kept, r), s.size+r.size()
	}
}

func (s *shelf) find(c cursor) (rest, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.kept, func(r rest) bool { return r.cursor == c }); i >= 0 {
		return s.kept[i], nil
	}
	return rest{}, advised{
		bus.Errorf(bus.CodeBadRequest, "the cursor %.40q is not known: it is mistyped, too old, or from before the server's restart", c),
		"Get a new cursor by reading again: with get_receipts for a reply, or with the tool that gave the list.",
	}
}

func (s *server) addMoreTool() {
	addLocal(s, tool{"read_more", "Read the rest of a result", reads,
		"Gives the rest of a text or a list that was cut to fit a result. If that is cut too, it has a cursor of its own in more.",
	}, func(_ context.Context, in moreArgs) (rest, error) { return s.shelf.find(in.Cursor) })
}
