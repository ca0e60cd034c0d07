// Package git answers what ccbus asks about a session's folder.
package git

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const timeout = 10 * time.Second

// Git runs git in an environment, which is this process's if nil.
type Git struct{ Env []string }

func (g Git) run(ctx context.Context, dir string, args ...string) (string, bool) {
	if !filepath.IsAbs(dir) {
		return "", false
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env = dir, g.Env
	// A daemon that a git hook started has these, and they would name another repository.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_COMMON_DIR"
	})
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err == nil
}

// Unpushed counts the commits checked out in dir that are on no remote, or returns nil if git cannot say.
func (g Git) Unpushed(ctx context.Context, dir string) *int {
	out, _ := g.run(ctx, dir, "rev-list", "--count", "--ignore-missing", "HEAD", "--not", "--remotes", "--")
	if count, err := strconv.Atoi(out); err == nil {
		return &count
	}
	return nil
}

// Head returns the commit that is checked out in dir, or "".
func (g Git) Head(ctx context.Context, dir string) string {
	if head, ok := g.run(ctx, dir, "rev-parse", "--verify", "--quiet", "HEAD"); ok {
		return head
	}
	return ""
}

// Within returns a test for whether a folder is in the repository of root, in any of
// its worktrees, or below root if that is in none. The test is for one goroutine.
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

func resolved(dir string) string {
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return target
	}
	return filepath.Clean(dir)
}

// commonDir returns the folder that all worktrees of dir's repository share, or "".
// It reads git's own pointers, since a process for each of many folders is slow.
func commonDir(dir string) string {
	follow := func(from, file, prefix string) string {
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
	for ; ; dir = filepath.Dir(dir) {
		own := filepath.Join(dir, ".git")
		if _, err := os.Stat(own); err == nil {
			if linked := follow(dir, own, "gitdir: "); linked != "" {
				own = linked
			}
			if common := follow(own, filepath.Join(own, "commondir"), ""); common != "" {
				own = common
			}
			return resolved(own)
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}
