// Package launch says with what program, variables and folders the daemon runs when
// no person starts it, but a session's client or a service manager.
package launch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/ccbus/ccbus/adapters/tail"
)

// LastingPath is this executable's path. It prefers the path found in PATH, and then the
// one that was typed, since either may be a package manager's link that outlives an upgrade.
func LastingPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find the ccbus executable: %w", err)
	}
	for _, name := range []string{"ccbus", os.Args[0]} {
		if path, err := exec.LookPath(name); err == nil && IsThisProgram(path) {
			return filepath.Abs(path)
		}
	}
	return self, nil
}

// IsThisProgram reports whether a path leads to the running executable.
func IsThisProgram(path string) bool {
	self, _ := os.Executable()
	return tail.SameFile(self, path)
}
