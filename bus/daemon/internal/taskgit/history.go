package taskgit

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ccbus/ccbus/events"
)

// branches is what the full name of a branch begins with. Only a full name is never a tag's, or an option.
const branches = "refs/heads/"

// resolve returns the commit that a ref has in dir, or "".
func (j *job) resolve(dir, ref string) (events.Commit, error) {
	commit, err := j.find(dir, "rev-parse", "--quiet", "--verify", ref+"^{commit}")
	return events.Commit(commit), err
}

// findTip returns the base's present commit, or "" if the base is gone.
func (j *job) findTip() (events.Commit, error) {
	if j.Remote != "" {
		return j.fetch()
	}
	return j.resolve(j.Repo, branches+j.Base)
}

// tip is findTip for a base that must exist.
func (j *job) tip() (events.Commit, error) {
	tip, err := j.findTip()
	if err == nil && tip == "" {
		err = j.noBase()
	}
	return tip, err
}

func (j *job) noBase() error {
	remedy := "make that branch again"
	if j.Remote != "" {
		remedy = "push that branch"
	}
	return lasting{fmt.Errorf("the base %s does not exist; %s, then retry the task", j.baseName(), remedy)}
}

func (j *job) baseName() string {
	if j.Remote != "" {
		return j.Base + " of " + j.Remote
	}
	return j.Base
}

// has reports whether a commit is in the history of another. One that git has pruned is not.
func (j *job) has(history, commit events.Commit) (bool, error) {
	if history == commit {
		return true, nil
	}
	_, err := j.ask(j.Repo, "merge-base", "--is-ancestor", string(commit), string(history))
	if err == nil || exitCode(err) == 1 {
		return err == nil, nil
	}
	if known, unsure := j.resolve(j.Repo, string(commit)); unsure == nil && known == "" {
		return false, nil
	}
	return false, err
}

// rewritten reports whether the base, now at tip, has lost the commit from which head started, and head has not.
func (j *job) rewritten(tip, head, from events.Commit) (bool, error) {
	if from == "" {
		return false, nil
	}
	if kept, err := j.has(tip, from); kept || err != nil {
		return false, err
	}
	return j.has(head, from)
}

// first returns the newest commit that git rev-list chooses, or "". Commits that git has pruned are passed over.
func (j *job) first(args ...string) (events.Commit, error) {
	commit, err := j.ask(j.Repo, append(append([]string{"rev-list", "--max-count=1", "--ignore-missing"}, args...), "--")...)
	return events.Commit(commit), err
}

// without returns the arguments that leave out the history of some commits.
func without(commits ...events.Commit) (args []string) {
	for _, commit := range commits {
		if commit != "" {
			args = append(args, "^"+string(commit))
		}
	}
	return args
}

const taskKey = "Ccbus-Task: "

func (j *job) trailer() string { return taskKey + string(j.Task) }

// withTrailer chooses the commits that have the trailer as a line. A hook may have added a paragraph after it.
func (j *job) withTrailer() []string {
	return []string{"--extended-regexp", "--grep=^" + regexp.QuoteMeta(j.trailer()) + "[[:space:]]*$"}
}

// landedAs returns the merge by which the task's head came into the base since a commit, or "". A worker's own
// commit may have the trailer too. It is no merge, or else it is in the head's history and off the base's own line.
func (j *job) landedAs(tip, since, head events.Commit) (events.Commit, error) {
	if tip == since {
		return "", nil
	}
	search := func(more ...string) (events.Commit, error) {
		return j.first(append(append(append(j.withTrailer(), "--merges", string(tip)), without(since)...), more...)...)
	}
	merge, err := search()
	if merge == "" || err != nil {
		return "", err
	}
	if merge, err = search("--first-parent"); merge == "" && err == nil {
		merge, err = search(without(head)...)
	}
	if merge == "" || head == "" || err != nil {
		return merge, err
	}
	whole, err := j.has(tip, head)
	if err == nil && !whole {
		err = lasting{fmt.Errorf("%s has this task's merge %.12s, but not its commit %.12s, and a task is never merged twice; merge %s yourself",
			j.baseName(), merge, head, j.Branch)}
	}
	return merge, err
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == '\n' })
}
