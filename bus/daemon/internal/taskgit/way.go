package taskgit

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/events"
)

// checkout is a worktree that has a branch checked out.
type checkout struct {
	dir  string
	head events.Commit
}

// checkoutsOf returns the worktrees that have a branch checked out, but for those that have been deleted.
func (j *job) checkoutsOf(branch string) (found []checkout, err error) {
	var list string
	err = j.amongWorktrees(func() (err error) {
		list, err = j.ask(j.Repo, "worktree", "list", "--porcelain")
		return err
	})
	for i, record := range strings.Split(list, "\n\n") {
		fields := map[string]string{}
		for _, line := range lines(record) {
			key, value, _ := strings.Cut(line, " ")
			fields[key] = value
		}
		if i == 0 { // Git names its own folder instead, where that lies apart, as a submodule's does.
			fields["worktree"] = j.Repo
		}
		if _, deleted := fields["prunable"]; fields["branch"] == branches+branch && !deleted {
			found = append(found, checkout{filepath.Clean(fields["worktree"]), events.Commit(fields["HEAD"])})
		}
	}
	return found, err
}

// way returns the folder in which the base is checked out, if any, and says what keeps it from moving from onto to commit.
// What is left of a move that was cut is no obstacle.
func (j *job) way(onto, commit events.Commit) (dir string, left *remains, obstacle string, err error) {
	if obstacle := j.heldDetached(); obstacle != "" {
		return "", nil, obstacle, nil
	}
	checkouts, err := j.checkoutsOf(j.Base)
	locks := []string{filepath.Join(j.common, branches+j.Base+".lock"), filepath.Join(j.common, refTableLock)}
	switch {
	case err != nil:
		return "", nil, "", err
	case len(checkouts) == 0:
		// Through a symbolic ref, a branch would move under its checkout.
		target, err := j.find(j.Repo, "symbolic-ref", "--quiet", branches+j.Base)
		if target != "" {
			err = lasting{fmt.Errorf("the base %s has become another name for %s; make it a branch again, then retry the task", j.Base, target)}
		}
		if err == nil {
			left, err = j.remainsOf(onto, commit, "", locks)
		}
		if left != nil {
			return "", left, "", nil
		}
		return "", nil, j.locked(locks), err
	case len(checkouts) > 1:
		return "", nil, fmt.Sprintf("%s is checked out in both %s and %s; switch one of them to another branch", j.Base, checkouts[0].dir, checkouts[1].dir), nil
	}
	dir = checkouts[0].dir
	own, _ := git.Folders(dir)
	if own == "" {
		return dir, nil, fmt.Sprintf("%s is checked out in %s, which is missing; bring that back, or run `git worktree unlock` on it", j.Base, dir), nil
	}
	if what := unfinished(own); what != "" {
		return dir, nil, fmt.Sprintf("%s is in the middle of %s; finish or abort that", dir, what), nil
	}
	for _, name := range []string{"index.lock", "HEAD.lock", "ORIG_HEAD.lock", refTableLock} {
		locks = append(locks, filepath.Join(own, name))
	}
	if checkouts[0].head == onto {
		if left, err := j.remainsOf(onto, commit, dir, locks); left != nil || err != nil {
			return dir, left, "", err
		}
	}
	if obstacle := j.locked(locks); obstacle != "" || checkouts[0].head != onto {
		return dir, nil, obstacle, nil
	}
	if conflict, err := j.conflicts(dir); conflict != "" || err != nil {
		return dir, nil, fmt.Sprintf("%s has files in conflict; resolve them: %s", dir, strings.ReplaceAll(conflict, "\n", ", ")), err
	}
	files, err := j.overwritten(dir, onto, commit)
	if len(files) > 0 {
		obstacle = fmt.Sprintf("the merge would overwrite what you have not committed in %s; commit it, stash it or move it away: %s", dir, listed(files, ", "))
	}
	return dir, nil, obstacle, err
}

// heldDetached says where the base is being rebased or bisected. It is not checked out meanwhile, but git will come back to it.
func (j *job) heldDetached() string {
	for _, own := range append(j.ownFolders(), j.common) {
		held := append(lines(read(own, "rebase-merge/update-refs")),
			read(own, "rebase-merge/head-name"), read(own, "rebase-apply/head-name"), branches+read(own, "BISECT_START"))
		if !slices.Contains(held, branches+j.Base) {
			continue
		}
		if dir := cmp.Or(git.WorktreeOf(own), j.Repo); exists(dir) {
			return fmt.Sprintf("%s is in the middle of %s of %s; finish or abort that", dir, unfinished(own), j.Base)
		}
	}
	return ""
}

func (j *job) locked(locks []string) string {
	if lock := j.lingering(locks...); lock != "" {
		return lock + " is in the way; delete it if no git is running there"
	}
	return ""
}

// lockPatience outlasts the lock of a git that is only passing, as an editor's does.
const lockPatience = 500 * time.Millisecond

// lingering returns one of some lock files that does not go away soon, or "".
func (j *job) lingering(locks ...string) string {
	for began := time.Now(); ; {
		i := slices.IndexFunc(locks, exists)
		if i < 0 {
			return ""
		} else if time.Since(began) > lockPatience || !j.pause(lockPoll) {
			return locks[i]
		}
	}
}
