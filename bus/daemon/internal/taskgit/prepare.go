package taskgit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func (j *job) prepare(e projections.Prepare) (result projections.Prepared, err error) {
	result.Site = j.Site
	own := j.own(j.Worktree)
	if files, _ := os.ReadDir(j.Worktree); own == "" && len(files) > 0 && !j.isHalfMade(j.Worktree) {
		return result, j.noWorktree()
	}
	j.unlock(own)
	head, err := j.resolve(j.Repo, branches+j.Branch)
	switch {
	case err != nil:
	case e.Head == "" && head == "":
		result.Tip, result.Start, err = j.beginBranch(e.Needs)
	case e.Head == "":
		result.Tip, result.Start, err = j.beginningOfBranch()
	case head == "":
		err = j.restoreBranch(e.Head)
	}
	if err != nil {
		return result, err
	}
	if result.Remade = e.Head != "" && (own == "" || read(own, madeBy) == j.step); own != "" {
		// Whatever a cut Mend has left is now the worker's to deal with, and must not be undone later.
		return result, errors.Join(os.RemoveAll(filepath.Join(own, merging)), os.RemoveAll(filepath.Join(own, transplanting)))
	}
	return result, j.add(j.Worktree, j.Branch)
}

// noWorktree is the error for a worktree that is not whole.
func (j *job) noWorktree() error {
	if exists(j.Worktree) {
		return lasting{fmt.Errorf("%s is no longer a worktree of %s; move that folder away, then retry the task", j.Worktree, j.Repo)}
	}
	return lasting{fmt.Errorf("the worktree %s is gone; a retry makes it again from the branch %s", j.Worktree, j.Branch)}
}

// birthNote begins the first line of the branch's reflog, which goes on with the base's commit. It tells a repeat that the branch is the task's.
func (j *job) birthNote() string { return "ccbus: made for task " + string(j.Task) + " from " }

func (j *job) beginBranch(needs []projections.Need) (tip, start events.Commit, err error) {
	if tip, err = j.tip(); err != nil {
		return "", "", err
	}
	if err := j.checkEarlier(tip); err != nil {
		return "", "", err
	}
	if start, err = j.gather(tip, needs); err != nil {
		return "", "", err
	}
	return tip, start, j.do(j.Repo, "update-ref", "--create-reflog", "-m", j.birthNote()+string(tip), branches+j.Branch, string(start), "")
}

// beginningOfBranch returns what beginBranch did before a crash.
func (j *job) beginningOfBranch() (tip, start events.Commit, err error) {
	log, err := j.ask(j.Repo, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", branches+j.Branch, "--")
	if err != nil {
		return "", "", err
	}
	for _, line := range lines(log) {
		if start, tip, found := strings.Cut(line, " "+j.birthNote()); found {
			return events.Commit(tip), events.Commit(start), nil
		}
	}
	return "", "", lasting{fmt.Errorf("somebody else has made the branch %s since the task was added; rename or delete it, then retry the task", j.Branch)}
}

func (j *job) restoreBranch(head events.Commit) error {
	if known, err := j.resolve(j.Repo, string(head)); err != nil {
		return err
	} else if known == "" {
		return lasting{fmt.Errorf("the branch %s is gone, and so is its commit %.12s; make that branch again, then retry the task", j.Branch, head)}
	}
	return j.do(j.Repo, "update-ref", "-m", "ccbus: made again", branches+j.Branch, string(head), "")
}

// gather returns a commit that has the base's tip and the work of other tasks. It merges in the stage.
func (j *job) gather(tip events.Commit, needs []projections.Need) (events.Commit, error) {
	var lacking []projections.Need
	for _, need := range needs {
		if need.Commit == "" {
			continue
		}
		has, err := j.has(tip, need.Commit)
		switch {
		case err != nil:
			return "", err
		case !has && need.Landed:
			return "", lasting{fmt.Errorf("%s has been rewritten, and has lost the work of the task %s; merge %s into it again, then retry the task",
				j.baseName(), need.Name, need.Commit)}
		case !has:
			lacking = append(lacking, need)
		}
	}
	if len(lacking) == 0 {
		return tip, nil
	}
	if err := j.add(j.Stage, string(tip), "--detach"); err != nil {
		return "", err
	}
	for _, need := range lacking {
		conflict, err := j.merge(j.Stage, need.Commit, "--ff", "Merge the work of task "+need.Name)
		if err != nil {
			return "", err
		} else if conflict != "" {
			return "", lasting{fmt.Errorf("the work of the task %s conflicts with %s, or with another task that this one comes after; merge it into %[2]s yourself, then retry the task. In conflict:\n%s",
				need.Name, j.baseName(), conflict)}
		}
	}
	start, err := j.resolve(j.Stage, "HEAD")
	if err != nil {
		return "", err
	}
	return start, j.remove(j.Stage)
}
