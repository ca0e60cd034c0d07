// Package git tells which repository a session's folder is in, which commit is checked out
// there, and how many commits are not pushed.
package git

import (
	"cmp"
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

// Git runs the git program with the variables in Env, or with this process's if Env is nil.
type Git struct{ Env []string }

// run returns git's output, or "" if git fails.
func (g Git) run(ctx context.Context, dir string, args ...string) string {
	if !filepath.IsAbs(dir) {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env = dir, g.Env
	// A daemon that a git hook started has inherited these variables, which name the hook's repository.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_COMMON_DIR"
	})
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

// Unpushed counts the commits checked out in dir that are on no remote, or returns nil if git cannot say.
func (g Git) Unpushed(ctx context.Context, dir string) *int {
	out := g.run(ctx, dir, "rev-list", "--count", "--ignore-missing", "HEAD", "--not", "--remotes", "--")
	if count, err := strconv.Atoi(out); err == nil {
		return &count
	}
	return nil
}

// Head returns the commit that is checked out in dir, or "".
func (g Git) Head(ctx context.Context, dir string) string {
	return g.run(ctx, dir, "rev-parse", "--verify", "--quiet", "HEAD")
}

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

func resolved(dir string) string {
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return target
	}
	return filepath.Clean(dir)
}

// commonDir returns the folder that all worktrees of dir's repository share, or "".
// It reads the files .git and commondir itself, because running git for each of many folders is slow.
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
			own = cmp.Or(follow(dir, own, "gitdir: "), own)
			return resolved(cmp.Or(follow(own, filepath.Join(own, "commondir"), ""), own))
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}
