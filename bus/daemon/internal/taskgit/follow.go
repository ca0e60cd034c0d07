package taskgit

import (
	"fmt"

	"github.com/ccbus/ccbus/projections"
)

func (j *job) follow(e projections.Follow) (projections.Followed, error) {
	for interval := firstWayPoll; ; interval = min(2*interval, longestWayPoll) {
		arrived, obstacle, err := j.catchUp(e)
		if arrived || obstacle != "" && obstacle != e.InTheWay || err != nil {
			return projections.Followed{Site: j.Site, InTheWay: obstacle}, err
		}
		if !j.pause(interval) {
			return projections.Followed{}, j.ctx.Err()
		}
	}
}

// catchUp tries once to fast-forward the local base to a commit. With neither result, the base has just moved.
func (j *job) catchUp(e projections.Follow) (arrived bool, obstacle string, err error) {
	tip, err := j.tip()
	if err == nil {
		arrived, err = j.has(tip, e.Commit)
	}
	if arrived || err != nil {
		return arrived, "", err
	}
	if behind, err := j.has(e.Commit, tip); !behind {
		return false, fmt.Sprintf("the work is pushed, but your own %s has commits that the remote's lacks; bring the two together, as with `git pull`", j.Base), err
	}
	landed, err := j.land(projections.Land{Site: j.Site, Onto: tip, Commit: e.Commit})
	return landed.As != "", landed.InTheWay, err
}
