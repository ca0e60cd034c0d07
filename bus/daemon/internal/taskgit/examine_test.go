//go:build unix

package taskgit_test

import (
	"testing"

	p "github.com/ccbus/ccbus/projections"
)

func TestExamineTellsWhatAWorkerHasDone(t *testing.T) {
	for name, c := range map[string]struct {
		script, astray, dirty string
		work                  bool
	}{
		"nothing":                 {script: "touch x.log"},
		"only merged the base":    {script: "git merge -q --no-ff --no-edit main"},
		"only rebased":            {script: "git rebase -q main"},
		"committed and rebased":   {script: "put c 1; git rebase -q main; git commit -q --amend -m again", work: true},
		"left changes":            {script: "git config status.showUntrackedFiles no; echo 2 > a; touch é", dirty: " M a\n?? é"},
		"left a lock":             {script: `put c 1; touch "$(git rev-parse --git-dir)/index.lock"`, work: true},
		"left a merge":            {script: "put c 1; git merge -s ours --no-commit main", work: true, dirty: "A merge is in progress, and is not committed."},
		"switched its branch":     {script: "git switch -qc mine; put c 1", astray: "the worktree is on the branch mine, and not on ccbus/api"},
		"renamed its branch":      {script: "put c 1; git branch -m mine", astray: "the branch ccbus/api has been deleted or renamed"},
		"detached":                {script: "git switch -q --detach", astray: "the worktree has a detached HEAD, and is not on the branch ccbus/api"},
		"stopped within a rebase": {script: "put c 1; ! git rebase -x false main", work: true, astray: "the worktree is in the middle of a rebase"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).work("")
			r.user("put b 2")
			r.worker(c.script)
			got := r.examine()
			same(r, got, p.Examined{Site: r.Site, Head: got.Head, Astray: c.astray, Dirty: c.dirty, HasWork: c.work})
		})
	}
}

func TestAListOfChangesIsBounded(t *testing.T) {
	r := newRig(t).work("touch $(seq -f %0100g 100)")
	dirty := r.examine().Dirty
	r.says(dirty, "more")
	same(r, len(dirty) < 5000, true)
}
