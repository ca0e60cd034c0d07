package taskgit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/ccbus/ccbus/projections"
)

func (j *job) mend(e projections.Mend) (result projections.Mended, err error) {
	result.Mend = e
	own := j.own(j.Worktree)
	if own == "" {
		return result, j.noWorktree()
	}
	if j.wasCut {
		j.unlock(own)
	}
	if lock := j.lingering(filepath.Join(own, "index.lock")); lock != "" {
		return result, fmt.Errorf("%s is in the way; delete it if no git is running there, or retry the task, which does that", lock)
	}
	if e.What == projections.Transplant {
		if err := j.undoTransplant(own); err != nil {
			return result, err
		}
	}
	head, astray, err := j.position(own)
	if result.Obstacle = astray; astray != "" || err != nil {
		return result, err
	}
	switch e.What {
	case projections.CommitAll:
		result.Obstacle, err = j.commitAll(own)
	case projections.BeginMerge:
		result.Obstacle, err = j.beginMerge(own)
	case projections.Transplant:
		return j.transplant(e, own, head)
	}
	// A hook exits with 1. A key that cannot sign is nothing that a worker could mend.
	if _, byHook := errors.AsType[rejected](err); byHook && exitCode(err) == 1 {
		result.Obstacle, err = err.Error(), nil
	}
	return result, err
}

func (j *job) commitAll(own string) (obstacle string, err error) {
	inMerge := unfinished(own) == aMerge
	if marked, err := j.marked(inMerge); len(marked) > 0 || err != nil {
		return "These files still have conflict markers:\n" + listed(marked, "\n"), err
	}
	if err := j.do(j.Worktree, "add", "--all"); err != nil {
		return "", err
	}
	message := "Merge " + j.Base + " into " + j.Branch
	if !inMerge {
		message = "Do task " + j.Name
		if _, err := j.ask(j.Worktree, "diff-index", "--quiet", "--cached", "--ignore-submodules=none", "HEAD", "--"); exitCode(err) != 1 {
			return "", err
		}
	}
	return "", j.whyNoCommit(j.Worktree, j.doWithHooks(j.Worktree, "commit", "--quiet", "-m", message))
}

// conflictMarker matches the first and the last line of a conflict.
const conflictMarker = `^(<{7,}|>{7,}) `

// marked returns the tracked files with conflict markers that were not committed so, on either side of a merge.
func (j *job) marked(inMerge bool) ([]string, error) {
	since := func(commit string) ([]string, error) {
		return j.askList(j.Worktree, "diff-index", "--name-only", "-z", "-G"+conflictMarker, commit, "--")
	}
	files, err := since("HEAD")
	theirs := files
	if err == nil && inMerge {
		theirs, err = since("MERGE_HEAD")
	}
	marker := regexp.MustCompile("(?m)" + conflictMarker)
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		text, _ := os.ReadFile(filepath.Join(j.Worktree, file)) // A file that is gone has no markers.
		return !slices.Contains(theirs, file) || !marker.Match(text)
	}), err
}

// merging is a file in git's own folder for the worktree. It has the commit that ccbus is merging there, until git has ended.
const merging = "ccbus-merging"

func (j *job) beginMerge(own string) (obstacle string, err error) {
	mark := filepath.Join(own, merging)
	// A git that was killed may have made MERGE_HEAD, and not written it.
	if cut := read(own, merging); cut != "" && (unfinished(own) == "" || unfinished(own) == aMerge && read(own, "MERGE_HEAD") == "") {
		if err := j.putBack(cut); err != nil {
			return "", err
		}
	}
	if err := os.RemoveAll(mark); err != nil {
		return "", err
	}
	if unfinished(own) == aMerge {
		if conflict, err := j.conflicts(j.Worktree); conflict != "" || err != nil {
			return conflict, err
		}
		return j.commitAll(own)
	}
	tip, err := j.tip()
	if err != nil {
		return "", err
	}
	if dirty, err := j.dirty(j.Worktree); dirty != "" || err != nil {
		return "The base cannot be merged while these files are not committed:\n" + dirty, err
	}
	if err := os.WriteFile(mark, []byte(tip), 0o600); err != nil {
		return "", err
	}
	if obstacle, err = j.merge(j.Worktree, tip, "--ff", "Merge "+j.Base+" into "+j.Branch); err == nil {
		err = os.Remove(mark)
	}
	return obstacle, err
}

// putBack returns the worktree to its branch, from a merge or rebase of ccbus's own that has begun with nothing uncommitted.
// Git's --abort needs files that a killed git may not have written, and would leave those of the other commit that it had not yet recorded.
func (j *job) putBack(other string) error {
	if err := j.do(j.Worktree, "read-tree", "--reset", "-u", other); err != nil {
		return err
	}
	return j.doWithHooks(j.Worktree, "checkout", "--quiet", "--force", j.Branch, "--")
}
