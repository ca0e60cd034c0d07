// Package taskgit carries out the git effects of tasks with the user's own git, config and hooks.
//
// It goes by exit codes, plumbing and git's files, and not by git's sentences, which may be in any language.
package taskgit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/projections"
)

// Effects carries out effects. Its zero value is ready, and it is safe for concurrent use.
type Effects struct {
	// turns has a channel for each repository, which is full while a worktree is added or removed there, or while it is located.
	turns sync.Map
}

// job is one run of an effect.
type job struct {
	projections.Site
	runner
	// common is the folder that the repository's worktrees share.
	common string
	turn   chan struct{}
	// step is the same for each repeat of the effect.
	step string
	// wasCut means that a crash has cut the task's last effect.
	wasCut bool
	// leftRunning means that a git of this job goes on without it.
	leftRunning bool
}

// Do carries out one of the effects that have a [projections.Site]. envFor gives the environment for a PATH.
func (all *Effects) Do(ctx context.Context, effect projections.Effect, envFor func(path string) adapters.Environment) projections.Command {
	at := func(site projections.Site) *job {
		j := &job{Site: site, step: string(effect.Terms().ID), runner: runner{ctx: ctx, env: envFor(site.Path)}}
		_, j.common = git.Folders(site.Repo)
		j.turn = all.turnAt(j.common)
		return j
	}
	switch e := effect.(type) {
	case projections.Prepare:
		return carryOut(at(e.Site), (*job).prepare, e)
	case projections.Examine:
		return carryOut(at(e.Site), (*job).examine, e)
	case projections.Mend:
		return carryOut(at(e.Site), (*job).mend, e)
	case projections.Stage:
		return carryOut(at(e.Site), (*job).stage, e)
	case projections.Verify:
		return carryOut(at(e.Site), (*job).verify, e)
	case projections.Land:
		return carryOut(at(e.Site), (*job).land, e)
	case projections.AwaitWay:
		return unlessOver(ctx, carryOut(at(e.Site), (*job).awaitWay, e))
	case projections.Follow:
		return unlessOver(ctx, carryOut(at(e.Site), (*job).follow, e))
	case projections.Tidy:
		return at(e.Site).tidy(e)
	}
	panic(fmt.Sprintf("%T is no effect of git", effect))
}

func (all *Effects) turnAt(folder string) chan struct{} {
	turn, _ := all.turns.LoadOrStore(folder, make(chan struct{}, 1))
	return turn.(chan struct{})
}

// unlessOver leaves an effect that waits without a result at its time limit, so that it is started again.
func unlessOver(ctx context.Context, result projections.Command) projections.Command {
	if ctx.Err() != nil {
		return nil
	}
	return result
}

func carryOut[E any, R projections.Command](j *job, do func(*job, E) (R, error), effect E) projections.Command {
	var result R
	err := j.alone(func() (err error) {
		if j.common == "" {
			return j.noRepository()
		}
		result, err = do(j, effect)
		return err
	})
	return j.outcome(result, err)
}

// outcome returns an effect's result, or else what its failure means.
func (j *job) outcome(result projections.Command, err error) projections.Command {
	switch {
	case errors.Is(j.ctx.Err(), context.Canceled):
		return nil
	case err == nil:
		return result
	}
	if other, is := errors.AsType[landedElsewhere](err); is {
		return projections.LandedElsewhere{Site: j.Site, As: other.as, By: other.by}
	}
	_, isOutage := errors.AsType[outage](err)
	_, isRejected := errors.AsType[rejected](err)
	_, isLasting := errors.AsType[lasting](err)
	if j.isDiskFull(err) {
		return projections.GitFailed{Site: j.Site, Cause: fmt.Errorf("the disk is full; make room on it: %w", err)}
	}
	return projections.GitFailed{Site: j.Site, Cause: err, Rejected: isRejected, Lasting: isLasting, Outage: isOutage && !isLasting}
}

func (j *job) noRepository() error {
	return lasting{fmt.Errorf("the repository %s is gone; put it back, then retry the task", j.Repo)}
}

// lockPoll is how often a lock that is held is looked at.
const lockPoll = 20 * time.Millisecond

// alone calls do once no git of an earlier effect of the task is running, even one that a killed daemon has left.
//
// Each git gets a locked file as its stdin, and so holds the lock until it ends. Git does not hand its stdin to hooks
// and helpers, which may stay in the background for good.
func (j *job) alone(do func() error) error {
	path := j.Stage + "~lock"
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	j.wasCut = exists(path)
	for {
		var err error
		if j.stdin, err = tryLock(path); err != nil {
			return err
		} else if j.stdin != nil {
			break
		} else if !j.pause(lockPoll) {
			return fmt.Errorf("an earlier git of this task is still running; end the process that has %s open", path)
		}
	}
	defer func() {
		if !j.leftRunning {
			_ = j.stdin.Close()
			_ = os.Remove(path)
		}
	}()
	return do()
}

// inTurn calls do while no other task adds or removes a worktree of the repository, since git does not guard those against each other.
func (j *job) inTurn(do func() error) error {
	select {
	case j.turn <- struct{}{}:
		defer func() { <-j.turn }()
		return do()
	case <-j.ctx.Done():
		return fmt.Errorf("another task is still making its worktree or its clone: %w", j.ctx.Err())
	}
}

// pause waits for a time, and reports whether the effect may go on.
func (j *job) pause(d time.Duration) bool {
	select {
	case <-j.ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
