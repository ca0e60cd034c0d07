//go:build unix

package layers

import (
	"os"
	"path/filepath"
	"syscall"
)

// ownRoot reports whether a repository's root, and what the client reads in it, are this user's.
func ownRoot(root string) bool {
	for _, name := range []string{".", ".git", ".claude"} {
		if info, err := os.Lstat(filepath.Join(root, name)); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			return false
		}
	}
	return true
}
