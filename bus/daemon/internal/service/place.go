package service

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/projections"
)

// atWork returns the sessions that are at work at the branch or in the folder that a query names. whyNone explains an empty list.
func (r *request) atWork(ctx context.Context, query string) (found []bus.Session, whyNone []string) {
	hub := r.hub(ctx)
	if machine, named := r.memberIn(ctx, query); named && hub != nil {
		// Only a wait needs this, since other requests ask that machine. Its disk is out of reach, so its views must do.
		if place, isPlace := projections.PlaceOf(query, machine); isPlace {
			found = place.Among(hub.Sessions(false), machine, projections.Whereabouts{BranchOf: func(string) string { return "" }, SameFolder: samePath})
		}
		return found, nil
	}
	place, isPlace := projections.PlaceOf(query, r.machine())
	if !isPlace {
		return nil, nil
	}
	if place.Folder != "" {
		if place.Folder = r.folder(ctx, place.Folder); place.Folder == "" {
			return nil, []string{projections.NoFolderFor}
		}
	}
	onDisk := projections.Whereabouts{BranchOf: git.Branch, SameFolder: sameFolder}
	return place.Among(engine.Query(r.Engine, (*projections.State).MayBeAtWork), r.machine(), onDisk), []string{projections.NobodyAt(place)}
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
	return filepath.IsAbs(a) && (samePath(a, b) || tail.SameFile(a, b))
}

func samePath(a, b string) bool { return filepath.Clean(a) == filepath.Clean(b) }
