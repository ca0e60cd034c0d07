package launch

import (
	"strings"

	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/config/paths"
)

// Record is the edit that keeps a recording under the name of the command that makes it, or removes that again.
func Record(p paths.Paths, by string, folders config.Recording, remove bool) setup.Edit {
	why := "Record the clients' folders, so that the daemon watches them whoever starts it."
	if remove {
		why = "Remove the recorded folders."
	}
	edit := setup.EditJSON(p.Recorded(), why, func(d *setup.Document) error {
		if remove || len(folders) == 0 {
			return d.Delete(by)
		}
		return d.Set(folders, by)
	})
	rewrite := edit.Rewrite
	edit.Own, edit.KeepFolder, edit.Rewrite = true, true, func(d *setup.Draft) error {
		err := rewrite(d)
		if strings.Join(strings.Fields(d.Text), "") == "{}" {
			d.Text = ""
		}
		return err
	}
	return edit
}
