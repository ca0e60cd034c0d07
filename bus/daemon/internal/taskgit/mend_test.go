//go:build unix

package taskgit_test

import (
	"strings"
	"testing"

	p "github.com/ccbus/ccbus/projections"
)

func TestCcbusCommitsForAWorkerThatCannot(t *testing.T) {
	r := newRig(t).work("echo 2 > a; rm b; touch c x.log; hook pre-commit 'echo not tidy; exit 7'")
	r.says(r.mend(p.CommitAll).Obstacle, "not tidy")
	r.user("rm .git/hooks/*; touch .git/worktrees/api/index.lock")
	r.fails(r.mending(p.CommitAll), "index.lock", "delete it")
	r.user("touch ../worktrees/api-stage~lock") // A crash has cut the effect, so the lock is its own.
	for range 2 {
		same(r, r.mend(p.CommitAll).Obstacle, "")
		same(r, r.worker("git status -s; git log --format= --name-only main.."), "a\nb\nc")
	}
}

func TestAMergeIsBegunForAWorkerAndConcludedWithoutMarkers(t *testing.T) {
	r := newRig(t).work("put a mine")
	r.user("put a theirs; put sample '<<<<<<< a sample'; git config merge.ff only; git config branch.ccbus/api.mergeOptions '--squash -Xours'")
	for range 2 {
		same(r, r.mend(p.BeginMerge).Obstacle, "a")
	}
	same(r, r.mend(p.CommitAll).Obstacle, "These files still have conflict markers:\na")
	r.worker("printf 'Heading\n=======\n' > a")
	same(r, r.mend(p.CommitAll).Obstacle, "")
	same(r, r.commit("ccbus/api^2"), r.commit("main"))
	same(r, r.examine().Dirty, "")
}

func TestAMergeThatWasKilledIsBegunAgain(t *testing.T) {
	r := newRig(t).work("put c 1")
	r.user("put e 1; hook pre-merge-commit '" + held + "'")
	killDaemon(r, r.mending(p.BeginMerge), true)
	r.worker("git rm -q --cached e") // The file had been written, but not the index.
	same(r, r.mend(p.BeginMerge).Obstacle, "")
	same(r, r.commit("ccbus/api^2"), r.commit("main"))
}

func TestAMergeThatWasKilledAsItWroteItsHeadIsBegunAgain(t *testing.T) {
	r := newRig(t).work("put c 1")
	r.user("put e 1; hook pre-merge-commit '" + held + "'")
	killDaemon(r, r.mending(p.BeginMerge), true)
	r.worker(`: > "$(git rev-parse --git-dir)/MERGE_HEAD"`)
	same(r, r.mend(p.BeginMerge).Obstacle, "")
	same(r, r.commit("ccbus/api^2"), r.commit("main"))
}

// rewritten takes the file secret out of the base, after a task has started with it and with another's work.
func rewritten(t *testing.T, script string) *rig {
	r := newRig(t)
	r.user("put secret 1")
	r.work("put c 1", p.Need{Name: "one", Commit: r.named("one").work("put d 1").head()})
	r.user("git branch mine ccbus/api; git config rebase.updateRefs true; git reset -q --hard HEAD^; " + script)
	return r
}

func TestARewrittenBaseNeverGetsBackWhatWasTakenOut(t *testing.T) {
	r := rewritten(t, "put e 1")
	before := r.head()
	same(r, r.examine().Rewritten, true)
	same(r, r.stage(), p.Staged{Site: r.Site, Rewritten: true})
	for range 2 {
		same(r, r.mend(p.Transplant), p.Mended{Mend: r.mending(p.Transplant), NewTip: r.commit("main"), NewStart: r.commit("ccbus/api^")})
	}
	same(r, r.commit("mine"), before)
	r.lands(r.landing())
	same(r, r.user("echo *"), "a b c d e")
}

func TestATransplantThatConflictsPutsAllBack(t *testing.T) {
	r := rewritten(t, "put c 2")
	before := r.examine()
	r.says(r.mend(p.Transplant).Obstacle, "\nc\n", "git rebase --onto "+string(r.commit("main")+" "+r.prepared.Tip))
	same(r, r.examine(), before)
	// The worker's own rebase is left alone.
	r.worker("! git rebase --onto main " + string(r.prepared.Tip))
	result[p.Prepared](r, p.Prepare{Site: r.Site, Head: before.Head})
	r.says(r.examine().Astray, "rebase")
}

func TestATransplantThatWasKilledIsDoneAgain(t *testing.T) {
	r := rewritten(t, `hook post-commit 'case $PWD in *api) rm "$0"; echo $PPID > "$HOME/pid"; touch "$HOME/began"; sleep 60;; esac'`)
	killDaemon(r, r.mending(p.Transplant), true)
	same(r, r.mend(p.Transplant).NewTip, r.commit("main"))
	same(r, strings.Fields(r.worker("echo *; git status -s; git symbolic-ref HEAD"))[4], "refs/heads/ccbus/api")
}
