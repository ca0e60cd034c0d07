package taskgit

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// forwardTries allows for a git of the user's, such as an editor's, that takes the index's lock just as the fast-forward needs it.
const forwardTries = 3

// land believes only what git shows of the base afterwards. A push may have succeeded although its answer was lost.
func (j *job) land(e projections.Land) (result projections.Landed, err error) {
	result.Site = j.Site
	var failure error
	for try := 0; ; try++ {
		find := j.tip
		if e.OnlyLook {
			find = j.findTip
		}
		tip, err := find()
		if tip == "" || err != nil {
			return result, err
		}
		if tip != e.Onto {
			j.dropRecord(tip)
		}
		if tip != e.Onto || e.OnlyLook && !exists(j.record()) {
			if result.As, err = j.arrivedAs(tip, e); result.As == "" && err == nil && j.Remote != "" {
				result.Yielded, err = j.hasOtherTasks(tip, e.Onto)
			}
			return result, err
		}
		if j.Remote != "" && try > 0 || try == forwardTries {
			return result, cmp.Or(failure, fmt.Errorf("git has reported no failure, but %s does not have the commit %.12s", j.baseName(), e.Commit))
		}
		if j.Remote != "" {
			failure = j.push(e.Commit)
			continue
		}
		checkout, left, obstacle, err := j.way(e.Onto, e.Commit)
		if e.OnlyLook && left == nil {
			return result, err
		}
		if result.InTheWay = obstacle; obstacle != "" || err != nil {
			return result, err
		}
		if f := (forward{onto: e.Onto, commit: e.Commit, dir: checkout}); left == nil {
			failure = j.recorded(f, func() error { return j.move(f) })
		} else {
			failure = j.finish(left)
		}
	}
}

func (j *job) move(f forward) error {
	if f.dir != "" {
		return j.fastForward(f.dir, f.commit)
	}
	return j.do(j.Repo, "update-ref", "-m", "ccbus: land task "+j.Name, branches+j.Base, string(f.commit), string(f.onto))
}

// arrivedAs returns the commit by which the base, now at tip, has the task, or "".
func (j *job) arrivedAs(tip events.Commit, e projections.Land) (events.Commit, error) {
	if has, err := j.has(tip, e.Commit); has || err != nil {
		return e.Commit, err
	}
	head, err := j.resolve(j.Repo, string(e.Commit)+"^2")
	if err != nil {
		return "", err
	}
	return j.landedAs(tip, e.Onto, head)
}

// stopGrace is how long a stop of the daemon waits for a fast-forward and its hooks, which then go on by themselves.
const stopGrace = 5 * time.Second

// fastForward moves the base where it is checked out. Only the effect's time limit cuts it.
//
// `git merge` moves whichever branch is checked out, and the user may just have switched. So the only merge strategy
// that exists is given as an option of the base, and on any other branch git fails before it changes anything.
func (j *job) fastForward(checkout string, commit events.Commit) error {
	r := j.runner
	r.env = r.env.With("CCBUS_MERGE_OPTIONS=--strategy=ort")
	ended := make(chan error, 1)
	go func() {
		deadline, limited := r.ctx.Deadline()
		if r.ctx = context.WithoutCancel(r.ctx); limited {
			var cancel context.CancelFunc
			r.ctx, cancel = context.WithDeadline(r.ctx, deadline)
			defer cancel()
		}
		ended <- r.do(checkout, "-c", "pull.twohead=only-on-the-base", "--config-env=branch."+j.Base+".mergeOptions=CCBUS_MERGE_OPTIONS",
			"merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", string(commit))
	}()
	select {
	case err := <-ended:
		return err
	case <-j.ctx.Done():
	}
	select {
	case err := <-ended:
		return err
	case <-time.After(stopGrace):
		j.leftRunning = true
		go func() { <-ended; _ = j.stdin.Close() }()
		return j.ctx.Err()
	}
}

// A checkout that is in the way is looked at often at first, and then at the longest interval.
const (
	firstWayPoll   = 50 * time.Millisecond
	longestWayPoll = 2 * time.Second
)

func (j *job) awaitWay(e projections.AwaitWay) (projections.WayCleared, error) {
	for interval := firstWayPoll; ; interval = min(2*interval, longestWayPoll) {
		if _, _, obstacle, err := j.way(e.Onto, e.Commit); obstacle == "" || err != nil {
			return projections.WayCleared{Site: j.Site}, err
		}
		if !j.pause(interval) {
			return projections.WayCleared{}, j.ctx.Err()
		}
	}
}
