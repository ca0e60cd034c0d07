package taskgit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/events"
)

// fetched is the ref into which the task fetches its base. Each task has its own, so that many can fetch at once.
func (j *job) fetched() string { return "refs/ccbus-bases/" + string(j.Task) }

// fetch returns the commit of the remote's base, or "" if the remote has no such branch. It moves none of the user's refs.
func (j *job) fetch() (events.Commit, error) {
	_ = os.Remove(filepath.Join(j.common, j.fetched()+".lock"))
	if j.isHalfMade(j.Stage) { // A fetch reads of every worktree, and may fail at such a one.
		_ = j.remove(j.Stage)
	}
	err := j.amongWorktrees(func() error {
		return j.watched(j.Silence).do(j.Repo, "fetch", "--progress", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head", "--refmap=",
			"--", j.Remote, "+"+branches+j.Base+":"+j.fetched())
	})
	if err == nil {
		tip, err := j.resolve(j.Repo, j.fetched())
		if err != nil {
			return "", err
		}
		return tip, j.checkOthers(tip)
	}
	err = fmt.Errorf("cannot fetch %s, which must be in reach without a prompt: %w", j.baseName(), err)
	if hasHung(err) {
		return "", outage{err}
	}
	switch has, unsure := j.remoteHasBase(); {
	case unsure != nil:
		return "", outage{err}
	case !has:
		return "", nil
	}
	return "", err
}

func (j *job) remoteHasBase() (bool, error) {
	err := j.watched(j.Silence).do(j.Repo, "ls-remote", "--exit-code", "--", j.Remote, branches+j.Base)
	if exitCode(err) == 2 {
		return false, nil
	}
	return err == nil, err
}

// push offers a commit to the remote's base. It runs in the stage if it can, so that a pre-push hook sees the tree that is pushed.
func (j *job) push(commit events.Commit) error {
	url, err := j.ask(j.Repo, "remote", "get-url", "--push", "--", j.Remote)
	if err != nil {
		return err
	}
	dir := j.Stage
	if _, common := git.Folders(dir); common != j.common || !filepath.IsAbs(url) && exists(filepath.Join(j.Repo, url)) {
		dir = j.Repo // A relative path leads to the remote only from here.
	}
	hooks, options, err := j.hooks(dir)
	if err != nil {
		return err
	}
	r := j.runner
	if !exists(filepath.Join(hooks, "pre-push")) { // That may run tests, and say nothing for long.
		r = r.watched(j.Silence)
	}
	err = r.do(dir, append(options, "-c", "remote."+j.Remote+".mirror=false", "push", "--porcelain", "--progress", "--no-follow-tags", "--", j.Remote, string(commit)+":"+branches+j.Base)...)
	switch {
	case err == nil:
		return nil
	case hasHung(err) || strings.Contains(err.Error(), "cannot lock ref") || strings.Contains(err.Error(), "(failed to update ref"):
		return outage{fmt.Errorf("cannot push to %s: %w", j.baseName(), err)}
	case exitCode(err) == 1 && !strings.Contains(err.Error(), "[remote failure]"):
		return rejected{fmt.Errorf("the push to %s was rejected: %w", j.baseName(), err)}
	}
	return fmt.Errorf("cannot push to %s: %w", j.baseName(), err)
}
