package track

import (
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// summary is a title for the conversation that ends at Leaf, which has not been read so far.
type summary struct {
	Leaf link   `msgpack:"l"`
	Text string `msgpack:"t"`
}

// defaultTitle makes the first instruction the title of a session that has no other.
func (f *Facts) defaultTitle(msg events.Message) {
	if f.Title == "" && msg.Source != events.FromClient {
		f.Title = msg.Preview
	}
}

// suggest takes a title that the client has made up, unless a person has given one.
func (f *Facts) suggest(title string) {
	if title != "" && !f.Retitled {
		f.Title = title
	}
}

// summarised follows a summary. An old client writes those of other conversations into a file too.
func (t *Tracker) summarised(r *record.Record) {
	title := events.Preview(r.Title.Text())
	if r.Leaf.IsText() {
		if _, own := t.Lookup.Where(r.Leaf, t.offset); !own {
			t.Summary = &summary{linkOf(r.Leaf), title}
			return
		}
	}
	t.Facts.suggest(title)
}

// applySummary takes the title that was waiting for the present record.
func (t *Tracker) applySummary() {
	if s := t.Summary; s != nil && s.Leaf == t.self {
		t.Facts.suggest(s.Text)
		t.Summary = nil
	}
}
