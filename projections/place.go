package projections

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
)

// Place is a query that names a session by where it is at work. One field is set.
type Place struct {
	Branch string
	// Folder is as it was typed.
	Folder string
}

// PlaceOf returns the place that a query means if no session has it as a name. machine is the one that it may end in.
func PlaceOf(query string, machine bus.Machine) (_ Place, isPlace bool) {
	query = strings.TrimSuffix(query, "@"+string(machine))
	if branch, found := strings.CutPrefix(query, "branch:"); found {
		return Place{Branch: branch}, branch != ""
	}
	return Place{Folder: query}, query == "." || query == ".." || query == "~" || strings.ContainsAny(query, `/\`)
}

// String completes "at work".
func (p Place) String() string {
	if p.Branch != "" {
		return fmt.Sprintf("on the branch %q", p.Branch)
	}
	return "in " + p.Folder
}

// mayBeAtWork reports whether a session counts for a place. One whose process cannot be judged does, so that no other is taken for it.
func mayBeAtWork(v *bus.Session) bool {
	return v.ExecutionState.Alive() || v.ExecutionState == bus.Unknown && v.PID != nil
}

// MayBeAtWork returns this machine's sessions that count for a place.
func (st *State) MayBeAtWork() (sessions []bus.Session) {
	for v := range st.Views() {
		if mayBeAtWork(v) {
			sessions = append(sessions, *v)
		}
	}
	return sessions
}

// Whereabouts is what the caller can tell of a machine's folders.
type Whereabouts struct {
	// BranchOf returns the branch that a folder is on now, or "" if that is not known.
	BranchOf   func(folder string) string
	SameFolder func(a, b string) bool
}

// Among cuts a list to the sessions of a machine that are at work at the place, the most recent first.
// A folder's present branch outranks the one that its session last recorded.
func (p Place) Among(sessions []bus.Session, machine bus.Machine, w Whereabouts) []bus.Session {
	sessions = slices.DeleteFunc(sessions, func(v bus.Session) bool {
		switch {
		case v.Machine != machine || !mayBeAtWork(&v):
			return true
		case p.Branch != "":
			return cmp.Or(w.BranchOf(string(v.Cwd)), string(v.Branch)) != p.Branch
		}
		return !w.SameFolder(string(v.Cwd), p.Folder)
	})
	SortByRecency(sessions)
	return sessions
}

// NobodyAt says why a place names no session.
func NobodyAt(p Place) string { return "no live session is at work " + p.String() }

// NoFolderFor says why a relative folder names no session.
const NoFolderFor = "the caller's folder is not known there, so give the full path"
