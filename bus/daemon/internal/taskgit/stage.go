package taskgit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func (j *job) stage(e projections.Stage) (result projections.Staged, err error) {
	result.Site = j.Site
	if !e.Merge {
		result.Commit = e.Commit
		return result, j.add(j.Stage, string(e.Commit), "--detach")
	}
	tip, err := j.tip()
	if err != nil {
		return result, err
	}
	if result.LandedAs, err = j.landedAs(tip, e.Tip, e.Commit); result.LandedAs != "" || err != nil {
		return result, err
	}
	if result.Rewritten, err = j.rewritten(tip, e.Commit, e.Tip); result.Rewritten || err != nil {
		return result, err
	}
	result.Onto = tip
	if err := j.add(j.Stage, string(tip), "--detach"); err != nil {
		return result, err
	}
	if result.Conflict, err = j.mergeHead(tip, e.Commit); result.Conflict == "" && err == nil {
		result.Commit, err = j.checkMerge(tip, e.Commit)
	}
	return result, err
}

// mergeHead makes the task's merge commit in the stage.
func (j *job) mergeHead(tip, head events.Commit) (conflict string, err error) {
	message := fmt.Sprintf("Merge branch '%s' into %s\n\n%s", j.Branch, j.Base, j.trailer())
	if j.Machine != "" {
		message += "\n" + machineKey + string(j.Machine)
	}
	if merged, err := j.has(tip, head); err != nil {
		return "", err
	} else if !merged {
		return j.merge(j.Stage, head, "--no-ff", message)
	}
	// The base has the head already, so `git merge` would make no commit. These are the files that it would leave for `git commit`.
	if own := j.own(j.Stage); own != "" && head != tip {
		err = errors.Join(os.WriteFile(filepath.Join(own, "MERGE_HEAD"), []byte(head+"\n"), 0o600), os.WriteFile(filepath.Join(own, "MERGE_MODE"), []byte("no-ff"), 0o600))
	}
	if err != nil {
		return "", err
	}
	return "", j.whyNoCommit(j.Stage, j.doWithHooks(j.Stage, "commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "-m", message))
}

// checkMerge returns the stage's commit, if the user's hooks have left it its trailer and its parents.
func (j *job) checkMerge(tip, head events.Commit) (events.Commit, error) {
	out, err := j.ask(j.Stage, append(append([]string{"rev-list", "--no-walk", "--parents"}, j.withTrailer()...), "HEAD", "--")...)
	commits := strings.Fields(out)
	switch {
	case err != nil:
		return "", err
	case len(commits) == 0:
		return "", rejected{lasting{fmt.Errorf("a hook has replaced the merge commit, or taken the line %q out of its message; it must leave both, so that the task is merged only once", j.trailer())}}
	case !slices.Equal(commits[1:], slices.Compact([]string{string(tip), string(head)})):
		return "", rejected{lasting{errors.New("a hook has replaced the merge commit, or added another; it must leave the commit's parents as they are")}}
	}
	return events.Commit(commits[0]), nil
}

func (j *job) verify(e projections.Verify) (result projections.Verified, err error) {
	result.Site = j.Site
	if j.own(j.Stage) == "" {
		result.Changed = "the worktree " + j.Stage + " is gone"
		return result, nil
	}
	if head, err := j.resolve(j.Stage, "HEAD"); head != e.Commit || err != nil {
		result.Changed = fmt.Sprintf("HEAD has moved from %.12s to %.12s", e.Commit, head)
		return result, err
	}
	status, err := j.ask(j.Stage, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules=untracked")
	result.Changed = listed(lines(status), "\n")
	return result, err
}
