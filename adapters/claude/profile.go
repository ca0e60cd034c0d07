package claude

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/events"
)

var worktree = regexp.MustCompile(`^.*[/\\]\.claude[/\\]worktrees[/\\]([^/\\]+)`)

// workFolder is where the session's process works. Its shell may have gone elsewhere, even into another repository.
func workFolder(facts *track.Facts) string {
	folder := cmp.Or(facts.Setup.Folder, facts.Cwd)
	// A version that writes no relocated record shows only in its cwd that it has entered a worktree.
	if root := worktree.FindString(facts.Cwd); !strings.HasPrefix(folder, root) {
		return root
	}
	return folder
}

// takeName follows the registry's name, but not what only a resume does to it: each process of a session that
// nobody has named makes up another name, and a headless one does not say that a person chose the session's.
func (c *cursor) takeName(name string, source nameSource) {
	switch {
	case name == "", c.Name != "" && source == nameFromFolder, name == c.Name && c.NameSource == nameFromPerson:
	default:
		c.Name, c.NameSource = name, source
	}
}

// profile joins what the registry, the transcript and the desktop app's entry say about the session.
func (o *observation) profile() events.Profile {
	c := &o.cursor
	var e entry
	if all := slices.Concat(o.hosts, o.parkers, o.ended); len(all) > 0 {
		e = all[0].entry
	}
	k := cmp.Or(o.desktopEntry, &desktopEntry{})
	f := &c.Track.Facts
	c.takeName(events.Preview(e.Name), e.NameSource)
	c.Alias = cmp.Or(events.Preview(e.HostSession), c.Alias)
	// A registry entry is lost at an exit and at /clear, so the cursor keeps what it said.
	f.Cwd, f.Version, f.Entrypoint = cmp.Or(e.Cwd, f.Cwd), cmp.Or(f.Version, e.Version), cmp.Or(f.Entrypoint, e.Entrypoint)
	f.Setup.Folder, c.Began = cmp.Or(e.Cwd, f.Setup.Folder), cmp.Or(c.Began, e.StartedAt)
	c.Account = o.account()
	p := events.Profile{
		Name: cmp.Or(c.Name, f.Name), NameIsPublic: c.NameSource == nameFromPerson || c.NameSource == nameFromFolder,
		Title:      cmp.Or(events.Preview(k.Title), f.Title),
		Entrypoint: cmp.Or(e.Entrypoint, f.Entrypoint), Version: cmp.Or(e.Version, f.Version),
		Model: cmp.Or(f.Model, k.Model), Effort: cmp.Or(f.Effort, k.Effort),
		Cwd: cmp.Or(workFolder(f), k.Cwd), OriginCwd: cmp.Or(k.OriginCwd, f.FirstCwd, f.Cwd),
		Branch: f.Branch, SourceBranch: k.SourceBranch, WorktreePath: k.WorktreePath, WorktreeName: k.WorktreeName,
		CreatedAt: cmp.Or(k.CreatedAt, f.CreatedAt, c.Began), Archived: k.Archived, Remote: k.remote(), Account: c.Account,
	}
	if p.Branch == "" || p.Branch == "HEAD" {
		p.Branch = k.Branch
	}
	if match := worktree.FindStringSubmatch(p.Cwd); match != nil && p.WorktreePath == "" {
		p.WorktreePath, p.WorktreeName = match[0], match[1]
	}
	if alias := cmp.Or(k.ID, c.Alias); alias != "" {
		p.Aliases = []string{alias}
	}
	return p
}
