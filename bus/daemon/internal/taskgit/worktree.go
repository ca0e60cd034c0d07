package taskgit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus/daemon/internal/git"
)

// making is the reason for which a worktree is locked until it is whole. Git writes that before anything else.
func making(dir string) string { return "ccbus is making " + dir }

// madeBy is a file in git's own folder for a worktree. It names the step that has made the worktree, for a repeat of that step.
const madeBy = "ccbus-made-by"

// own returns git's own folder for one of the task's worktrees, or "" if that is not a whole worktree of the repository.
// Git must not be run in such a folder, since it would look for a repository above it.
func (j *job) own(dir string) string {
	own, common := git.Folders(dir)
	if own == "" || common != j.common || read(own, "locked") == making(dir) {
		return ""
	}
	return own
}

// ownFolders returns git's own folder for each linked worktree.
func (j *job) ownFolders() (folders []string) {
	entries, _ := os.ReadDir(filepath.Join(j.common, "worktrees")) // There may be none.
	for _, entry := range entries {
		folders = append(folders, filepath.Join(j.common, "worktrees", entry.Name()))
	}
	return folders
}

// isHalfMade reports whether the making of a worktree was cut, or has failed.
func (j *job) isHalfMade(dir string) bool {
	return slices.ContainsFunc(j.ownFolders(), func(own string) bool { return read(own, "locked") == making(dir) })
}

// add makes a worktree anew, on a branch or, after "--detach", a commit.
func (j *job) add(dir, at string, options ...string) error {
	if err := j.remove(dir); err != nil {
		return err
	}
	err := j.inTurn(func() error {
		return j.do(j.Repo, slices.Concat([]string{"worktree", "add", "--quiet", "--lock", "--reason", making(dir)}, options, []string{"--", dir, at})...)
	})
	own, _ := git.Folders(dir)
	switch {
	case exitCode(err) > 0 && own != "": // Git takes the worktree away after any other failure.
		return rejected{fmt.Errorf("the post-checkout hook has failed: %w", err)}
	case err != nil:
		return err
	case own == "":
		return fmt.Errorf("git has not made the worktree %s", dir)
	}
	if err := os.WriteFile(filepath.Join(own, madeBy), []byte(j.step), 0o600); err != nil {
		return err
	}
	return os.Remove(filepath.Join(own, "locked"))
}

// remove deletes a worktree in any state, and git's record of it. `git worktree remove` refuses a half-made one and
// fails at a read-only folder, and `git worktree prune` would take the user's too.
func (j *job) remove(dir string) error {
	// A crash must not leave a worktree with only some of its files, which would look like a worker's changes.
	trash := dir + "~removed"
	if err := removeAll(trash); err != nil {
		return err
	}
	if err := os.Rename(dir, trash); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := removeAll(trash); err != nil || j.common == "" {
		return err
	}
	return j.inTurn(func() (err error) {
		for _, own := range j.ownFolders() {
			if git.WorktreeOf(own) == dir || read(own, "locked") == making(dir) {
				// Without this file, git passes over the rest.
				err = errors.Join(err, os.RemoveAll(filepath.Join(own, "gitdir")), removeAll(own))
			}
		}
		return err
	})
}

// removeAll also deletes read-only folders, such as a Go module cache has.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// refTableLock is the lock of all refs, in a repository that keeps them in a table.
const refTableLock = "reftable/tables.list.lock"

// unlock deletes the lock files that a killed git has left of the task's branch and, unless own is empty, its worktree.
func (j *job) unlock(own string) {
	_ = os.Remove(filepath.Join(j.common, branches+j.Branch+".lock"))
	if own == "" {
		return
	}
	_ = os.Remove(filepath.Join(own, refTableLock))
	entries, _ := os.ReadDir(own)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".lock") {
			_ = os.Remove(filepath.Join(own, entry.Name())) // If it stays, git will name it.
		}
	}
}

// The operations that git may have left unfinished in a worktree.
const (
	aMerge  = "a merge"
	aRebase = "a rebase"
)

// unfinished names the operation that a worktree is in the middle of, or returns "".
func unfinished(own string) string {
	for _, sign := range [][2]string{
		{"rebase-merge", aRebase}, {"rebase-apply/applying", "a `git am`"}, {"rebase-apply", aRebase}, {"CHERRY_PICK_HEAD", "a cherry-pick"},
		{"REVERT_HEAD", "a revert"}, {"sequencer", "a cherry-pick or revert"}, {"BISECT_START", "a bisect"}, {"MERGE_HEAD", aMerge},
	} {
		if exists(filepath.Join(own, sign[0])) {
			return sign[1]
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// read returns the text of one of git's small files, or "".
func read(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(data))
}
