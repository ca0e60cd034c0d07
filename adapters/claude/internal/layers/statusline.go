package layers

import (
	"path/filepath"
	"slices"
)

const (
	// StatusLineKey is the setting of the status line.
	StatusLineKey = "statusLine"
	// TapArgs ends the command by which ccbus reads the status line's input.
	TapArgs = " statusline claude"
)

// HidesStatusLine names the setting that keeps the process from running a status line that the user's
// file has and wanted accepts. It returns "" if there is no such line, or if the process runs one like it.
func (s *Stack) HidesStatusLine(wanted func(command string) bool) string {
	has := func(files source) bool {
		var line struct {
			Command string `json:"command"`
		}
		f, _ := files.decider(StatusLineKey)
		return f.get(StatusLineKey, &line) && wanted(line.Command)
	}
	all := slices.Concat(s.user, s.project, s.local, s.flag, s.managed)
	key := StatusLineKey
	switch {
	case !has(s.user):
		return ""
	case all.isTrue(disableKey):
		key = disableKey
	case has(all):
		return ""
	}
	// The file's folder is left out, since it may be a project's.
	f, _ := all.decider(key)
	return key + " in " + filepath.Join(filepath.Base(filepath.Dir(f.name)), filepath.Base(f.name))
}
