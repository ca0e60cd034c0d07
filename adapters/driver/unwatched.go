package driver

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
)

// Watches reports whether a folder is one of the client's config folders, by any path.
func (d *Driver) Watches(dir string) bool {
	if slices.ContainsFunc(d.opts.Folders, func(folder string) bool { return filepath.Clean(folder) == dir }) {
		return true
	}
	return slices.ContainsFunc(d.opts.Folders, func(folder string) bool { return tail.SameFile(dir, folder) })
}

// RequireWatched fails the visit of a session that was last seen in a config folder which the settings no longer
// name. What ccbus does not look at shows neither an end nor a deletion.
//
// A session whose files are found in a watched folder goes on there, unless it was left running in dir and dir is still there.
// One that had ended stays so if dir has gone too, since nothing can resume it unseen.
func (v *Visit) RequireWatched(dir string, found, leftRunning bool) {
	if dir == "" || v.driver.Watches(dir) {
		return
	}
	if exists := v.Look.Stamp(dir).Exists(); !found && (exists || leftRunning) || exists && leftRunning {
		v.Look.Fail(fmt.Errorf("%s %w %s.dirs", dir, adapters.ErrUnwatched, v.driver.Client()))
	}
}
