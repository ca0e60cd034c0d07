package projections

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// foldersOf returns the folder of each session that has one, in the order of the sessions' ids. A task that is at work looks after its own.
func (st *State) foldersOf(sessions map[events.SessionID]bool) (folders []bus.Folder) {
	for _, id := range slices.Sorted(maps.Keys(sessions)) {
		if cwd := st.Sessions[id].Profile.Cwd; cwd != "" && !st.Sessions[id].hasOpenTask() {
			folders = append(folders, bus.Folder{Cwd: cwd, Sessions: []bus.SessionID{id}})
		}
	}
	return folders
}

// Checkout is what git says of a folder.
type Checkout struct {
	// The counts are nil for a folder in no repository. Failure means that git gave no answer, or that the folder has gone.
	Unpushed, Dirty *int
	Failure         error
}

// AtRisk returns the folders whose work is not known to be committed and pushed. Those with counts come first.
func AtRisk(folders []bus.Folder, checkouts []Checkout) []bus.Folder {
	counted, unknown := []bus.Folder{}, []bus.Folder{}
	for i, f := range folders {
		c := checkouts[i]
		f.UnpushedCommits, f.DirtyFiles, f.Next = c.Unpushed, c.Dirty, "ccbus show "+string(f.Sessions[0])
		switch git := "git -C " + events.ShellWord(f.Cwd); {
		case c.Failure != nil:
			f.Detail = bus.Text(events.Preview(c.Failure.Error()))
			unknown = append(unknown, f)
		case c.Unpushed == nil || c.Dirty == nil:
			f.Detail = "the folder is in no repository"
			unknown = append(unknown, f)
		case *c.Dirty > 0:
			f.Next = git + " status"
			counted = append(counted, f)
		case *c.Unpushed > 0:
			f.Next = git + " log HEAD --not --remotes"
			counted = append(counted, f)
		}
	}
	byPath := func(a, b bus.Folder) int { return cmp.Compare(a.Cwd, b.Cwd) }
	slices.SortFunc(counted, byPath)
	slices.SortFunc(unknown, byPath)
	return append(counted, unknown...)
}
