package taskgit

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func (j *job) examine(e projections.Examine) (result projections.Examined, err error) {
	result.Site = j.Site
	own := j.own(j.Worktree)
	if own == "" {
		return result, j.noWorktree()
	}
	if result.Head, result.Astray, err = j.position(own); err != nil {
		return result, err
	}
	if result.Dirty, err = j.dirty(j.Worktree); err != nil {
		return result, err
	}
	if unfinished(own) == aMerge {
		result.Dirty = strings.TrimSuffix("A merge is in progress, and is not committed.\n"+result.Dirty, "\n")
	}
	if lock := filepath.Join(own, "index.lock"); result.Dirty != "" && j.lingering(lock) != "" {
		result.Dirty += "\nNothing can be committed while " + lock + " is there; delete it if no git is running."
	}
	if result.Head == "" {
		return result, nil
	}
	// Work that stays on its branch can do without its base.
	tip, err := j.findTip()
	if err != nil {
		return result, err
	}
	work, err := j.first(append(without(e.Start, tip), "--no-merges", string(result.Head))...)
	if result.HasWork = work != ""; err == nil && tip != "" {
		result.Rewritten, err = j.rewritten(tip, result.Head, e.Tip)
	}
	return result, err
}

// position returns the branch's last commit, and says in a clause if the worktree is not simply on the branch.
func (j *job) position(own string) (head events.Commit, astray string, err error) {
	if head, err = j.resolve(j.Repo, branches+j.Branch); err != nil {
		return "", "", err
	}
	on, err := j.find(j.Worktree, "symbolic-ref", "--quiet", "HEAD")
	switch what := unfinished(own); {
	case what != "" && what != aMerge:
		astray = "the worktree is in the middle of " + what
	case head == "":
		astray = fmt.Sprintf("the branch %s has been deleted or renamed", j.Branch)
	case on == "":
		astray = fmt.Sprintf("the worktree has a detached HEAD, and is not on the branch %s", j.Branch)
	case on != branches+j.Branch:
		astray = fmt.Sprintf("the worktree is on the branch %s, and not on %s", strings.TrimPrefix(on, branches), j.Branch)
	}
	return head, astray, err
}

// dirty lists the files of a worktree that are changed or untracked, whatever the settings hide.
func (j *job) dirty(dir string) (string, error) {
	status, err := j.ask(dir, "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none")
	return listed(lines(status), "\n"), err
}
