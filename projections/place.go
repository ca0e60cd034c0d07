package projections

import (
	"fmt"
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

// MayBeAtWork reports whether a session counts for a place. One whose process cannot be judged does, so that no other is taken for it.
func MayBeAtWork(v *bus.Session) bool {
	return v.ExecutionState.Alive() || v.ExecutionState == bus.Unknown && v.PID != nil
}

// NobodyAt says why a place names no session.
func NobodyAt(p Place) string { return "no live session is at work " + p.String() }

// NoFolderFor says why a relative folder names no session.
const NoFolderFor = "the caller's folder is not known there, so give the full path"
