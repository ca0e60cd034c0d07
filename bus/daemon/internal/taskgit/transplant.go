package taskgit

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// These files lie in git's own folder for the worktree, and hold the new tip and start. The first tells ccbus's
// rebase from a worker's, and becomes the second when the rebase has ended, for a repeat to answer from.
const (
	transplanting = "ccbus-transplanting"
	transplanted  = "ccbus-transplanted"
)

func (j *job) transplant(e projections.Mend, own string, head events.Commit) (result projections.Mended, err error) {
	result = projections.Mended{Mend: e, NewTip: e.Tip, NewStart: e.Start}
	tip, err := j.tip()
	if err != nil {
		return result, err
	}
	if needed, err := j.rewritten(tip, head, e.Tip); err != nil {
		return result, err
	} else if !needed {
		newTip, newStart, found := strings.Cut(read(own, transplanted), " ")
		if !found {
			return result, nil
		}
		done, err := j.has(head, events.Commit(newStart))
		if done {
			result.NewTip, result.NewStart = events.Commit(newTip), events.Commit(newStart)
		}
		return result, err
	}
	start, obstacle, err := j.replant(e, own, tip)
	if obstacle != "" {
		return projections.Mended{Mend: e, Obstacle: fmt.Sprintf("%s\nRun `git rebase --onto %s %s`, and see it through.", obstacle, tip, e.Tip)}, err
	}
	result.NewTip, result.NewStart = tip, start
	return result, err
}

// replant rebases the branch onto tip, and returns the commit that has taken the place of its start.
func (j *job) replant(e projections.Mend, own string, tip events.Commit) (start events.Commit, obstacle string, err error) {
	if dirty, err := j.dirty(j.Worktree); dirty != "" || unfinished(own) != "" || err != nil {
		return "", "The worktree has changes that must be committed first.\n" + dirty, err
	}
	start = tip
	if e.Start != e.Tip { // The work of the tasks that this one comes after must move too.
		if err := j.add(j.Stage, string(e.Start), "--detach"); err != nil {
			return "", "", err
		}
		if obstacle, err = j.rebase(j.Stage, e.Tip, tip); obstacle == "" && err == nil {
			start, err = j.resolve(j.Stage, "HEAD")
		}
		if err = cmp.Or(err, j.remove(j.Stage)); obstacle != "" || err != nil {
			return "", obstacle, err
		}
	}
	if err := os.WriteFile(filepath.Join(own, transplanting), []byte(tip+" "+start), 0o600); err != nil {
		return "", "", err
	}
	obstacle, err = j.rebase(j.Worktree, e.Start, start)
	return start, obstacle, cmp.Or(err, j.undoTransplant(own))
}

// rebase moves the commits of a worktree since from onto another commit. An obstacle leaves the rebase in progress.
func (j *job) rebase(dir string, from, onto events.Commit) (obstacle string, err error) {
	err = j.doWithHooks(dir, "-c", "rebase.updateRefs=false", "-c", "rebase.rebaseMerges=false", "rebase", "--quiet", "--merge", "--strategy=ort",
		"--no-autosquash", "--no-autostash", "--no-fork-point", "--onto", string(onto), string(from))
	if exitCode(err) < 0 || j.isDiskFull(err) {
		return "", err
	}
	conflict, unsure := j.conflicts(dir)
	if conflict != "" {
		return "These files are in conflict with the new base:\n" + conflict, nil
	}
	return err.Error(), cmp.Or(unsure, j.noIdentity(dir))
}

// undoTransplant puts the worktree back on its branch, if a rebase of ccbus's own is in progress there. Git moves the branch last of all.
func (j *job) undoTransplant(own string) error {
	if !exists(filepath.Join(own, transplanting)) {
		return nil
	}
	if _, onto, _ := strings.Cut(read(own, transplanting), " "); onto != "" && unfinished(own) == aRebase {
		if err := j.putBack(onto); err != nil {
			return err
		}
		if err := errors.Join(os.RemoveAll(filepath.Join(own, "REBASE_HEAD")), os.RemoveAll(filepath.Join(own, "rebase-merge"))); err != nil {
			return err
		}
	}
	return os.Rename(filepath.Join(own, transplanting), filepath.Join(own, transplanted))
}
