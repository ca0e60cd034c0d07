package taskgit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func (j *job) tidy(e projections.Tidy) projections.Command {
	result := projections.Tidied{Site: j.Site}
	err := j.alone(func() error {
		// A stage that cannot be removed is no reason to keep the rest.
		_ = j.remove(j.Stage)
		_ = os.Remove(j.record())
		if j.Remote != "" && j.common != "" {
			_ = j.do(j.Repo, "update-ref", "-d", j.fetched())
		}
		if j.common != "" && j.isHalfMade(j.Worktree) { // No worker has been in it.
			_ = j.remove(j.Worktree)
		}
		if e.Landed != "" {
			return j.removeLanded(e)
		}
		if e.AndBranch && j.common != "" && !exists(j.Worktree) {
			// A Prepare may have made the branch, and then failed.
			if _, start, err := j.beginningOfBranch(); err == nil {
				return j.removeLanded(projections.Tidy{Landed: start, AndBranch: true})
			}
		}
		return nil
	})
	if errors.Is(j.ctx.Err(), context.Canceled) {
		return nil
	}
	if result.Removed = !exists(j.Worktree); !result.Removed && e.Landed != "" && err != nil {
		result.Kept = err.Error()
	}
	return result
}

// removeLanded removes the worktree, and perhaps the branch, or says what would be lost.
func (j *job) removeLanded(e projections.Tidy) error {
	if j.common == "" {
		return fmt.Errorf("the repository %s is gone", j.Repo)
	}
	head, err := j.resolve(j.Repo, branches+j.Branch)
	if err != nil {
		return err
	}
	if err := j.allLanded(head, e.Landed); err != nil {
		return err
	}
	if exists(j.Worktree) {
		if err := j.nothingElse(e.Landed); err != nil {
			return err
		}
	}
	if err := j.remove(j.Worktree); err != nil || !e.AndBranch || head == "" {
		return err
	}
	if checkouts, err := j.checkoutsOf(j.Branch); len(checkouts) > 0 || err != nil {
		return err
	}
	j.unlock("")
	return j.do(j.Repo, "update-ref", "-d", branches+j.Branch, string(head))
}

func (j *job) allLanded(head, landed events.Commit) error {
	if head == "" {
		return nil
	}
	has, err := j.has(landed, head)
	if err == nil && !has {
		err = fmt.Errorf("its commit %.12s has not landed", head)
	}
	return err
}

// nothingElse says what the worktree has besides its branch and ignored files.
func (j *job) nothingElse(landed events.Commit) error {
	own := j.own(j.Worktree)
	if own == "" {
		return errors.New("it is no longer a worktree of the repository")
	} else if what := unfinished(own); what != "" {
		return errors.New("it is in the middle of " + what)
	} else if exists(filepath.Join(own, "locked")) {
		return errors.New("it has been locked with `git worktree lock`")
	}
	head, err := j.resolve(j.Worktree, "HEAD")
	if err = cmp.Or(err, j.allLanded(head, landed)); err != nil {
		return err
	}
	if dirty, err := j.dirty(j.Worktree); dirty != "" || err != nil {
		return cmp.Or(err, errors.New("it has files that are not committed:\n"+dirty))
	}
	stashes, err := j.ask(j.Repo, "log", "--walk-reflogs", "--ignore-missing", "--no-show-signature", "--format=%gs", "refs/stash", "--")
	// An older git names only the last part of the branch.
	if err != nil || strings.Contains(stashes, " "+j.Branch+": ") || strings.Contains(stashes, "n "+j.Name+": ") {
		return cmp.Or(err, errors.New("a stash was made in it"))
	}
	return j.nothingHidden(j.Worktree)
}

// nothingHidden says what `git status` does not show in a folder: an edit that it was told to pass over, or a
// commit that only a submodule has, whose repository goes with the worktree.
func (j *job) nothingHidden(dir string) error {
	index, err := j.index(dir)
	if err != nil {
		return err
	}
	for file, now := range index {
		if j.editedUnwatched(dir, file, now) {
			return fmt.Errorf("%s has an edit that is not committed", file)
		} else if now.mode != submoduleMode {
			continue
		}
		inner := filepath.Join(dir, file)
		if own, _ := git.Folders(inner); own == "" {
			continue
		}
		unpushed, err := j.ask(inner, "rev-list", "--max-count=1", "--ignore-missing", "HEAD", "--branches", "refs/stash", "--not", "--remotes", "--")
		if err == nil && unpushed != "" {
			err = fmt.Errorf("its submodule %s has a commit that is on no remote", file)
		}
		if err = cmp.Or(err, j.nothingHidden(inner)); err != nil {
			return err
		}
	}
	return nil
}
