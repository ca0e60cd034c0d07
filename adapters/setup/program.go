package setup

import (
	"debug/buildinfo"
	"errors"
	"io/fs"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// Use is a setting by which a client runs ccbus.
type Use struct {
	// What is the setting in words, such as "MCP server". Path is its file.
	What, Path string
	Program    string
}

// Uses returns the settings of one account that run ccbus. Its error names each file that cannot be read.
func (c Client) Uses(dir string) ([]Use, error) {
	// They are what a removal would take out.
	changes, err := drafted(c.Edits(Request{Dir: dir, Remove: true}))
	var uses []Use
	for _, change := range changes {
		uses = append(uses, change.draft.uses...)
	}
	return uses, err
}

// Why a program cannot be run. Each completes a sentence about the program.
var (
	errMissing       = errors.New("is not there")
	errNotInPath     = errors.New("is not in PATH")
	errNotExecutable = errors.New("is not executable")
)

// CheckProgram says why a client could not run a program, in words such as "is not there".
func CheckProgram(program string) error {
	switch _, err := exec.LookPath(program); {
	case err == nil:
		return nil
	case filepath.Base(program) == program:
		return errNotInPath
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, exec.ErrNotFound):
		return errMissing
	}
	return errNotExecutable
}

// Owns reports whether a program is a copy of ccbus, or was one before it moved. A script
// with a name such as ccbus-wrapper is the user's.
func (r Request) Owns(program string) bool {
	name := strings.TrimSuffix(filepath.Base(program), ".exe")
	if name == "ccbus" || filepath.Clean(program) == r.Program {
		return true
	} else if !strings.Contains(name, "ccbus") || !filepath.IsAbs(program) {
		return false
	}
	build, err := buildinfo.ReadFile(program)
	return hasGone(program) || err == nil && path.Base(build.Path) == "ccbus"
}

// hasGone reports whether a program is named by a full path, as setup names it, and nothing is there.
func hasGone(program string) bool {
	return filepath.IsAbs(program) && errors.Is(CheckProgram(program), errMissing)
}
