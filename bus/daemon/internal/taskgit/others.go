package taskgit

import (
	"strings"

	"github.com/ccbus/ccbus/events"
)

// This file reads in a remote's base what other machines have landed there.

// machineKey begins the line by which a merge names the machine that has made it, if several may work on its task.
const machineKey = "Ccbus-Machine: "

// landedElsewhere ends an effect, which then has the result projections.LandedElsewhere.
type landedElsewhere struct {
	as events.Commit
	by string
}

func (e landedElsewhere) Error() string { return "the task has landed from " + e.by }

// checkOthers fails with landedElsewhere if the base, now at tip, has another machine's merge of the task.
func (j *job) checkOthers(tip events.Commit) error {
	if j.Machine == "" || tip == j.Searched {
		return nil
	}
	merge, err := j.first(append(append(j.withTrailer(), "--grep=^"+machineKey, "--all-match", string(tip)), without(j.Searched)...)...)
	if merge == "" || err != nil {
		return err
	}
	message, err := j.ask(j.Repo, "rev-list", "--no-walk", "--format=%B", string(merge), "--")
	_, rest, _ := strings.Cut(message, "\n"+machineKey)
	if by, _, _ := strings.Cut(rest, "\n"); err == nil && strings.TrimSpace(by) != string(j.Machine) {
		return landedElsewhere{merge, strings.TrimSpace(by)}
	}
	return err
}

// checkEarlier is checkOthers for a task that has no branch yet. Any merge of it is then from an earlier start, even one that names this machine or none.
func (j *job) checkEarlier(tip events.Commit) error {
	if j.Machine == "" {
		return nil
	}
	merge, err := j.first(append(j.withTrailer(), "--merges", string(tip))...)
	if merge == "" || err != nil {
		return err
	}
	return landedElsewhere{as: merge}
}

// hasOtherTasks reports whether a task has landed on the base since a commit. The base is now at tip.
func (j *job) hasOtherTasks(tip, since events.Commit) (bool, error) {
	merge, err := j.first(append(without(since), "--grep=^"+taskKey, "--basic-regexp", string(tip))...)
	return merge != "", err
}
