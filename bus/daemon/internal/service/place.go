package service

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/projections"
)

// atWork returns the sessions that are at work at the branch or in the folder that a query names. whyNone explains an empty list.
func (r *request) atWork(ctx context.Context, query string) (found []bus.Session, whyNone []string) {
	if at, hub := strings.LastIndexByte(query, '@'), r.hub(ctx); at > 0 && hub != nil && hub.Knows(bus.Machine(query[at+1:])) {
		return lastHeardAt(hub.Sessions(false), query, bus.Machine(query[at+1:])), nil
	}
	place, isPlace := projections.PlaceOf(query, r.machine())
	if !isPlace {
		return nil, nil
	}
	isThere := func(v bus.Session) bool { return cmp.Or(git.Branch(string(v.Cwd)), string(v.Branch)) == place.Branch }
	if place.Folder != "" {
		if place.Folder = r.folder(ctx, place.Folder); place.Folder == "" {
			return nil, []string{projections.NoFolderFor}
		}
		isThere = func(v bus.Session) bool { return sameFolder(string(v.Cwd), place.Folder) }
	}
	r.Engine.Read(func(st *projections.State) {
		for v := range st.Views() {
			if projections.MayBeAtWork(v) {
				found = append(found, *v)
			}
		}
	})
	found = slices.DeleteFunc(found, func(v bus.Session) bool { return !isThere(v) })
	projections.SortByRecency(found)
	return found, []string{projections.NobodyAt(place)}
}

// lastHeardAt is atWork for another machine, by what its views say. Only a wait needs it, since other requests ask that machine.
func lastHeardAt(sessions []bus.Session, query string, machine bus.Machine) []bus.Session {
	place, isPlace := projections.PlaceOf(query, machine)
	return slices.DeleteFunc(sessions, func(v bus.Session) bool {
		isThere := place == projections.Place{Branch: string(v.Branch)} || place.Folder != "" && filepath.Clean(place.Folder) == filepath.Clean(string(v.Cwd))
		return !isPlace || !isThere || v.Machine != machine || !projections.MayBeAtWork(&v)
	})
}

// folder returns the full path of a folder as the caller means it, or "" if that is not known.
func (r *request) folder(ctx context.Context, typed string) string {
	base := r.Caller.Env["PWD"]
	if rest, fromHome := strings.CutPrefix(typed, "~"); fromHome && (rest == "" || os.IsPathSeparator(rest[0])) {
		base, _ = os.UserHomeDir() // Without one, the folder is not known.
		typed = "." + rest
	} else if filepath.IsAbs(typed) {
		return typed
	} else if base == "" {
		own, _ := r.view(r.sender(ctx).Session)
		base = string(own.Cwd)
	}
	if !filepath.IsAbs(base) {
		return ""
	}
	if os.IsPathSeparator(typed[0]) { // On Windows, that is the top of the caller's drive.
		return filepath.VolumeName(base) + typed
	}
	// As for any program, .. leads out of the real folder and not out of a link to it.
	if target, err := filepath.EvalSymlinks(base); err == nil {
		base = target
	}
	return filepath.Join(base, typed)
}

// sameFolder reports whether two paths lead to one folder, which may have been deleted.
func sameFolder(a, b string) bool {
	if !filepath.IsAbs(a) {
		return false
	}
	first, _ := os.Stat(a) // A folder that cannot be found is the same as no other.
	second, _ := os.Stat(b)
	return os.SameFile(first, second) || filepath.Clean(a) == filepath.Clean(b)
}
