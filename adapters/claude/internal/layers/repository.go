package layers

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/ccbus/ccbus/adapters/tail"
)

// localRoot returns the folder whose local settings override those of cwd: the root of
// the repository, or for a worktree that of its main checkout. It is cwd itself outside
// a repository, and where the root is the home folder or another user's.
func localRoot(look *tail.Look, cwd string) string {
	root := RepositoryRoot(look, cwd)
	if home, _ := os.UserHomeDir(); root == "" || root == home || !ownRoot(root) {
		return cwd
	}
	return root
}

// RepositoryRoot returns the main checkout of the repository that dir is in, or "".
func RepositoryRoot(look *tail.Look, dir string) string {
	for !tail.StampOf(filepath.Join(dir, ".git")).Exists() {
		if filepath.Dir(dir) == dir {
			return ""
		}
		dir = filepath.Dir(dir)
	}
	// In a worktree, .git is a file that names the worktree's git folder, whose commondir names the shared one.
	own := followPointer(look, dir, ".git", "gitdir:")
	if own == "" {
		return dir
	}
	switch common := followPointer(look, own, "commondir", ""); {
	case common == "":
		return dir // A submodule is a repository of its own.
	case filepath.Base(common) == ".git":
		return filepath.Dir(common)
	default:
		return common
	}
}

// followPointer returns the path that one of git's one-line files holds after a prefix, or "".
func followPointer(look *tail.Look, dir, name, prefix string) string {
	data, err := tail.ReadSmall(filepath.Join(dir, name))
	look.NoteShortage(err)
	path, found := strings.CutPrefix(string(data), prefix)
	if err != nil || !found {
		return ""
	}
	if path = strings.TrimSpace(path); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
