package dashboard

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/ccbus/ccbus/bus"
)

// repositories says which repository each session works in.
type repositories struct {
	// machine is this machine. The folders of other machines cannot be read.
	machine  bus.Machine
	byFolder map[bus.Text]bus.Text
}

// of returns the repository's main folder, or the session's own if it is in none.
func (r repositories) of(s *bus.Session) bus.Text {
	folder := cmp.Or(s.OriginCwd, s.Cwd)
	if s.Machine != r.machine || !filepath.IsAbs(string(folder)) {
		return folder
	}
	if _, known := r.byFolder[folder]; !known {
		r.byFolder[folder] = cmp.Or(bus.Text(mainCheckout(string(folder))), folder)
	}
	return r.byFolder[folder]
}

// mainCheckout returns the main folder of the repository that dir is in, or "". It reads
// git's files, since running git in each of a thousand folders would hold up the page.
func mainCheckout(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		info, err := os.Stat(filepath.Join(dir, ".git"))
		if err != nil {
			continue
		}
		if !info.Mode().IsRegular() {
			return dir
		}
		// In a worktree .git is a file: "gitdir: MAIN/.git/worktrees/NAME".
		link, _ := os.ReadFile(filepath.Join(dir, ".git"))
		gitDir := filepath.FromSlash(strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:")))
		if !filepath.IsAbs(gitDir) {
			gitDir = filepath.Join(dir, gitDir)
		}
		if worktrees := filepath.Dir(gitDir); filepath.Base(worktrees) == "worktrees" {
			return filepath.Clean(strings.TrimSuffix(filepath.Dir(worktrees), ".git"))
		}
		return dir
	}
	return ""
}
