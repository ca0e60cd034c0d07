package track

import (
	"cmp"
	"slices"

	"golang.org/x/mod/semver"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/events"
)

// summary is a title that applies only if the record Leaf, which has not been read yet, turns up in this file.
type summary struct {
	Leaf link   `msgpack:"l"`
	Text string `msgpack:"t"`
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
	if leaf := r.Get("leafUuid"); leaf.IsText() {
		if _, own := t.Lookup.Where(leaf, t.offset); !own {
			t.Summary = &summary{linkOf(leaf), title}
			return
		}
	}
	t.Facts.suggest(title)
}

// Facts are what the records say about the session itself.
type Facts struct {
	Name       string      `msgpack:"n,omitempty"`
	Title      string      `msgpack:"t,omitempty"`
	Retitled   bool        `msgpack:"rt,omitempty"`
	Cwd        string      `msgpack:"c,omitempty"`
	FirstCwd   string      `msgpack:"fc,omitempty"`
	Branch     string      `msgpack:"b,omitempty"`
	Version    string      `msgpack:"v,omitempty"`
	Entrypoint string      `msgpack:"e,omitempty"`
	Model      string      `msgpack:"m,omitempty"`
	Effort     string      `msgpack:"f,omitempty"`
	Mode       string      `msgpack:"pm,omitempty"`
	CreatedAt  events.Time `msgpack:"at,omitempty"`
	Setup      Setup       `msgpack:"su,omitempty"`
	// AgentsBeside means that a version before firstWithSubagentsDir has written to the session.
	AgentsBeside bool `msgpack:"ab,omitempty"`
}

// firstWithSubagentsDir is the first version that is known to give a session's subagents a folder.
const firstWithSubagentsDir = "v2.1.2"

func (t *Tracker) bookkeeping(r *record.Record) {
	f := &t.Facts
	switch {
	case r.Type.Is("permission-mode"):
		r.PermissionMode.Store(&f.Mode)
		f.Setup.stamp(r.PermissionMode, isHeadless(f.Entrypoint))
	case r.Type.Is("custom-title"):
		f.Title, f.Retitled = events.Preview(r.Title.Text()), true
	case r.Type.Is("ai-title"):
		f.suggest(events.Preview(r.Title.Text()))
	case r.Type.Is("summary"):
		t.summarised(r)
	case r.Type.Is("agent-name"):
		f.Name = events.Preview(r.Get("agentName").Text())
	case r.Type.Is("relocated"):
		r.Get("relocatedCwd").Store(&f.Cwd)
		r.Get("relocatedCwd").Store(&f.Setup.Folder)
	case !slices.ContainsFunc(bookkeeping, r.Type.Is):
		driver.NoteUnknownType(t.Damage, cmp.Or(r.Type.Text(), "(none)"))
	}
}

func (t *Tracker) describe(r *record.Record) {
	f := &t.Facts
	if r.Version.IsText() && !r.Version.Is(f.Version) {
		f.Version, t.MarksStart, t.MarksEnd, t.RecordsStopHooks = events.Preview(r.Version.Text()), false, false, false
		f.AgentsBeside = f.AgentsBeside || semver.Compare("v"+f.Version, firstWithSubagentsDir) < 0
	}
	r.Cwd.Store(&f.Cwd)
	r.Branch.Store(&f.Branch)
	r.Entrypoint.Store(&f.Entrypoint)
	r.Effort.Store(&f.Effort)
	r.PermissionMode.Store(&f.Mode)
	f.Setup.read(r)
	f.FirstCwd, f.CreatedAt = cmp.Or(f.FirstCwd, f.Cwd), cmp.Or(f.CreatedAt, t.at)
}
