package git

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Within returns a test for whether a folder is in any worktree of root's repository. If root is in
// no repository, the test is whether the folder is below root. The test is not safe for concurrent use.
func Within(root string) func(dir string) bool {
	root = resolved(root)
	repository, answers := commonDir(root), map[string]bool{}
	return func(dir string) bool {
		answer, known := answers[dir]
		if !known && filepath.IsAbs(dir) {
			if repository != "" {
				answer = commonDir(resolved(dir)) == repository
			} else if below, err := filepath.Rel(root, resolved(dir)); err == nil {
				answer = filepath.IsLocal(below)
			}
			answers[dir] = answer
		}
		return answer
	}
}

// Top returns the top folder of the checkout that dir is in. It returns dir itself if that is in none, or does not exist.
func Top(dir string) string {
	if _, err := os.Stat(dir); err != nil || !filepath.IsAbs(dir) {
		return dir
	}
	return cmp.Or(checkoutOf(dir), dir)
}

// checkoutOf returns the nearest folder at or above dir that may have a .git, or "". It does not
// need git, which fails alike for a folder in no repository and for a damaged repository.
func checkoutOf(dir string) string {
	for dir = resolved(dir); ; dir = filepath.Dir(dir) {
		own := filepath.Join(dir, ".git")
		if _, err := os.Lstat(own); !errors.Is(err, fs.ErrNotExist) && !isEmptyFolder(own) {
			return dir
		} else if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// isEmptyFolder reports whether a path is known to be a folder with nothing in it. An empty .git makes no
// repository, and Codex's sandbox leaves one in each folder that it may write.
func isEmptyFolder(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return false
	}
	folder, err := os.Open(path)
	if err == nil {
		defer folder.Close()
		_, err = folder.Readdirnames(1)
	}
	return errors.Is(err, io.EOF)
}

func resolved(dir string) string {
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return target
	}
	return filepath.Clean(dir)
}

// The functions below read git's files themselves, because running git for each of many folders is slow.

// Branch returns the branch that is checked out in a folder, or "" if its files name none.
func Branch(dir string) string {
	if !filepath.IsAbs(dir) {
		return ""
	}
	own := gitDir(resolved(dir))
	if own == "" {
		return ""
	}
	head, _ := os.ReadFile(filepath.Join(own, "HEAD"))
	// A repository that keeps its branches in a table has the name .invalid there.
	if branch, found := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: refs/heads/"); found && branch != ".invalid" {
		return branch
	}
	return ""
}

// commonDir returns the folder that all worktrees of dir's repository share, or "".
func commonDir(dir string) string {
	own := gitDir(dir)
	if own == "" {
		return ""
	}
	return resolved(cmp.Or(follow(own, filepath.Join(own, "commondir"), ""), own))
}

// gitDir returns git's own folder for the worktree that dir is in, or "".
func gitDir(dir string) string {
	for ; ; dir = filepath.Dir(dir) {
		own := filepath.Join(dir, ".git")
		if _, err := os.Stat(own); err == nil && !isEmptyFolder(own) {
			return cmp.Or(follow(dir, own, "gitdir: "), own)
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// follow returns the path that a file has after a prefix, or "". A relative one is taken from the folder from.
func follow(from, file, prefix string) string {
	data, _ := os.ReadFile(file)
	target, ok := strings.CutPrefix(strings.TrimSpace(string(data)), prefix)
	switch {
	case !ok || target == "":
		return ""
	case filepath.IsAbs(target):
		return target
	}
	return filepath.Join(from, target)
}

// Folders returns git's own folder for the worktree or bare repository whose top is dir, and the folder
// that all of its worktrees share. Both are "" if dir is no such top.
func Folders(dir string) (own, common string) {
	link := filepath.Join(dir, ".git")
	for _, own := range []string{cmp.Or(follow(dir, link, "gitdir: "), link), dir} {
		common := cmp.Or(follow(own, filepath.Join(own, "commondir"), ""), own)
		_, noHead := os.Stat(filepath.Join(own, "HEAD"))
		if _, noObjects := os.Stat(filepath.Join(common, "objects")); noHead == nil && noObjects == nil {
			return own, resolved(common)
		}
	}
	return "", ""
}

// WorktreeOf returns the linked worktree that one of git's own folders belongs to, or "". The worktree need not exist.
func WorktreeOf(own string) string {
	if link := follow(own, filepath.Join(own, "gitdir"), ""); link != "" {
		return filepath.Dir(link)
	}
	return ""
}
