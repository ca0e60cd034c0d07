package claude

import (
	"errors"
	"path/filepath"
	"syscall"

	"github.com/ccbus/ccbus/events"
)

// requireFolders fails the visit of a session with no transcript if the folder is missing in which it was last
// seen. A folder whose disk is not mounted seems missing, and does not show that the session has ended or was deleted.
func (o *observation) requireFolders() {
	c := &o.cursor
	leftRunning := o.host() != nil && !o.Watches(o.host().configDir())
	if c.Path != "" && !c.Deleted {
		o.RequireWatched(filepath.Dir(rootOf(c.Path)), o.file.path != "", leftRunning)
	} else if len(c.Hosts) > 0 {
		o.RequireWatched(c.Hosts[0].configDir(), o.file.path != "", leftRunning)
	}
	switch {
	case o.file.path != "" || c.Deleted:
	case o.transcripts.inRoots(c.Path):
		o.Look.Require(rootOf(c.Path))
	case c.Path == "" && len(c.Hosts) > 0:
		o.Look.Require(filepath.Dir(c.Hosts[0].Path))
	}
}

// noteSearch notes the failures of a search for the transcript. A file in place of a folder hides nothing,
// since the client cannot write there either.
func (o *observation) noteSearch(errs ...error) {
	for _, err := range errs {
		if !errors.Is(err, syscall.ENOTDIR) {
			o.Look.Note(err)
		}
	}
}

// requireDesktop fails the visit of a session with no process while the desktop app's files
// cannot be read. They alone say whether it is dormant, or runs on another machine.
func (o *observation) requireDesktop() {
	if o.desktop.failed.Load() {
		for _, id := range o.desktop.scan(o.Look) {
			if id != o.ID {
				o.Touch(id)
			}
		}
		o.desktopEntry = o.desktop.bySession.Get(o.ID)
	}
}

// Abandon implements [driver.Visitor].
func (o *observation) Abandon() *events.Profile {
	o.registry.restore(o.taken)
	o.replySockets.restoreReports(o.ID, o.reports)
	return new(o.profile())
}
