package track

import (
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// summary is a title that applies only if the record Leaf, which has not been read yet, turns up in this file.
type summary struct {
	Leaf link   `msgpack:"l"`
	Text string `msgpack:"t"`
}

// defaultTitle makes the first message, other than a wake-up, the title of a session that has none.
func (f *Facts) defaultTitle(msg events.Message) {
	if f.Title == "" && msg.Source != events.FromClient {
		f.Title = msg.Preview
	}
}

// suggest sets a title that the client has generated, unless a person has given one.
func (f *Facts) suggest(title string) {
	if title != "" && !f.Retitled {
		f.Title = title
	}
}

// summarised handles a summary record. An old client also writes other conversations' summaries into a file.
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

// applySummary sets the title that was waiting for the current record.
func (t *Tracker) applySummary() {
	if s := t.Summary; s != nil && s.Leaf == t.self {
		t.Facts.suggest(s.Text)
		t.Summary = nil
	}
}
