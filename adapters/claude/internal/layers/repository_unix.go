//go:build unix

package layers

import (
	"os"
	"path/filepath"
	"syscall"
)

// ownRoot reports whether this user owns a repository's root, and its .git and .claude.
func ownRoot(root string) bool {
	for _, name := range []string{".", ".git", ".claude"} {
		if info, err := os.Lstat(filepath.Join(root, name)); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			return false
		}
	}
	return true
}
