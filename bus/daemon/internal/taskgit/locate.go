package taskgit

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// origin is a clone's name for its remote.
const origin = "origin"

// Places are where the repository of a task from another machine is sought.
type Places struct {
	// Repos are the folders of the setting of that name, and Clones is the folder in which clones are made.
	Repos  []string
	Clones string
}

// Locate carries out that effect. The tasks of one remote take turns, so it is cloned once, and many tasks do not flood it.
func (all *Effects) Locate(ctx context.Context, e projections.Locate, env adapters.Environment, places Places) projections.Command {
	clone := filepath.Join(places.Clones, cloneName(e.URL))
	j := &job{Site: e.Site, runner: runner{ctx: ctx, env: env}, turn: all.turnAt(clone)}
	j.Stage = clone // It names the lock, which a clone that a killed daemon has left still holds.
	var isClone bool
	err := projections.CheckRemote(e.URL, e.Base)
	if err != nil {
		return j.outcome(nil, lasting{err})
	}
	err = j.inTurn(func() error {
		return j.alone(func() (err error) {
			isClone, err = j.locate(e.URL, places.Repos, clone)
			return err
		})
	})
	return j.outcome(projections.Located{Site: j.Site, IsClone: isClone}, err)
}

// cloneName is the name of a repository's clone: its own, for people, and a digest that keeps it apart from others of that name.
func cloneName(url events.RemoteURL) string {
	key := projections.RepositoryKey(url)
	name := strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return '-'
		}
		return r
	}, strings.TrimSuffix(key[strings.LastIndexByte(key, '/')+1:], ".git"))
	return fmt.Sprintf("%.40s-%.8x", name, sha256.Sum256([]byte(key)))
}

// locate sets the job's Repo and Remote.
func (j *job) locate(url events.RemoteURL, repos []string, clone string) (isClone bool, err error) {
	survey := NewSurvey(j.ctx, j.env)
	var found *repository
	for _, dir := range repos {
		// A folder that is no repository is for `ccbus doctor` to report, and must not stop the tasks of the others.
		if found, err = survey.repositoryOf(dir); err != nil {
			continue
		}
		if j.Remote, err = j.remoteFor(found.main, url); err != nil {
			return false, err
		} else if j.Remote != "" {
			return false, j.admit(found)
		}
	}
	if !exists(clone) {
		if err := j.clone(url, clone); err != nil {
			return true, err
		}
	}
	// Git must not be run in a folder that is no repository, since it would look for one above it.
	if own, _ := git.Folders(clone); own != "" {
		if found, err = survey.repositoryOf(clone); err == nil {
			j.Remote, err = j.remoteFor(found.main, url)
		}
		if err != nil {
			return true, fmt.Errorf("the clone %s cannot be used; mend it or move it away, then retry the task: %w", clone, err)
		} else if j.Remote != "" {
			return true, j.admit(found)
		}
	}
	return true, lasting{fmt.Errorf("%s is no longer a clone of %s; move that folder away, then retry the task", clone, url)}
}

// clone gives the folder its name only once it is whole.
func (j *job) clone(url events.RemoteURL, dir string) error {
	partial := dir + "~partial"
	if err := removeAll(partial); err != nil {
		return err
	}
	defer removeAll(partial) //nolint:errcheck // The next clone tries again.
	r := j.watched(j.Silence)
	r.env = r.env.With("GIT_ALLOW_PROTOCOL=" + projections.RemoteProtocols)
	if err := r.do(filepath.Dir(dir), "clone", "--progress", "--no-local", "--no-recurse-submodules", "--origin="+origin, "--", string(url), partial); err != nil {
		return fmt.Errorf("cannot clone %s, which must be in reach without a prompt: %w", url, err)
	}
	return os.Rename(partial, dir)
}

// admit makes the checks of git that a task gets when it is added.
func (j *job) admit(r *repository) error {
	j.Repo = r.main
	if taken := r.taken(j.Branch); taken != "" && (taken != j.Branch || !j.hasMadeBranch()) {
		return lasting{fmt.Errorf("in %s its branch %s is taken by the branch %s; choose another name, or delete or rename that branch and retry the task", j.Repo, j.Branch, taken)}
	}
	switch has, err := j.remoteHasBase(); {
	case err != nil:
		return fmt.Errorf("cannot reach the remote %s of %s, which must be in reach without a prompt: %w", j.Remote, j.Repo, err)
	case !has:
		return j.noBase()
	}
	return nil
}

func (j *job) hasMadeBranch() bool {
	_, _, err := j.beginningOfBranch()
	return err == nil
}
