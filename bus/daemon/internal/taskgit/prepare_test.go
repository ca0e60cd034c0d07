//go:build unix

package taskgit_test

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	p "github.com/ccbus/ccbus/projections"
)

func TestPrepareGivesTheSameAfterACrashAtAnyPoint(t *testing.T) {
	const making = `echo "ccbus is making $HOME/worktrees/api" > .git/worktrees/api/locked; `
	for name, crash := range map[string]string{
		"at the end":                "",
		"before the worktree":       "git worktree remove ../worktrees/api",
		"in the checkout":           making + "rm ../worktrees/api/a .git/worktrees/api/index; touch .git/worktrees/api/index.lock",
		"before git's own files":    making + "rm -r ../worktrees/api; cd .git/worktrees/api; rm -r HEAD gitdir commondir index",
		"in the file commondir":     making + "rm ../worktrees/api/a; : > .git/worktrees/api/commondir",
		"in a commit of a worker's": "touch .git/worktrees/api/index.lock .git/worktrees/api/HEAD.lock .git/refs/heads/ccbus/api.lock",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).work("")
			first := r.prepared
			r.user("put c 1\n" + crash)
			r.work(`test -z "$(git status -s)"; put d 1`)
			same(r, r.prepared, first)
			same(r, r.user("ls .git/worktrees ../worktrees"), "../worktrees:\napi\n\n.git/worktrees:\napi")
		})
	}
}

func TestPrepareLeavesABranchThatSomebodyElseMade(t *testing.T) {
	r := newRig(t)
	r.user("git branch ccbus/api")
	same(r, r.fails(p.Prepare{Site: r.Site}, "somebody else", "ccbus/api").Lasting, true)
	result[p.Tidied](r, p.Tidy{Site: r.Site, AndBranch: true})
	same(r, r.user("git branch --list ccbus/api; ls ../worktrees"), "ccbus/api")
}

func TestATaskThatNeverBeganLeavesNothingWhenItIsRemoved(t *testing.T) {
	r := newRig(t)
	r.user("hook post-checkout false")
	r.fails(p.Prepare{Site: r.Site}, "post-checkout")
	result[p.Tidied](r, p.Tidy{Site: r.Site, AndBranch: true})
	same(r, r.user("git branch --list ccbus/api; ls ../worktrees"), "")
}

func TestADeletedWorktreeAndBranchAreMadeAgainWithTheirWork(t *testing.T) {
	r := newRig(t).work("put c 1")
	head := r.head()
	r.user("git worktree add -q ../mine; rm -r ../mine ../worktrees")
	same(r, r.fails(p.Examine{Site: r.Site}, "is gone", "retry").Lasting, true)
	for range 2 { // The repeat must say so too, or the setup would not run again.
		same(r, result[p.Prepared](r, p.Prepare{Site: r.Site, Head: r.prepared.Start}).Remade, true)
	}
	r.user("echo an earlier step > .git/worktrees/api/ccbus-made-by")
	same(r, result[p.Prepared](r, p.Prepare{Site: r.Site, Head: r.prepared.Start}).Remade, false)
	same(r, r.examine().Head, head)
	r.user("test -d .git/worktrees/mine; git worktree remove ../worktrees/api; git branch -D ccbus/api")
	result[p.Prepared](r, p.Prepare{Site: r.Site, Head: head})
	same(r, r.worker("cat c"), "1")
}

func TestAFolderThatIsNoLongerAWorktreeIsKept(t *testing.T) {
	r := newRig(t).work(`echo work > c; rm .git; git init -q "$HOME"`)
	r.fails(p.Examine{Site: r.Site}, "no longer a worktree")
	r.fails(p.Prepare{Site: r.Site, Head: r.prepared.Start}, "move that folder away")
	r.says(result[p.Tidied](r, p.Tidy{Site: r.Site, Landed: r.prepared.Tip}).Kept, "no longer a worktree")
	same(r, r.worker("cat c"), "work")
}

func TestADeletedRepositoryOrBaseIsNamed(t *testing.T) {
	r := newRig(t).work("put c 1")
	land, stage := r.landing(), r.staging()
	r.user("git branch -m main trunk")
	same(r, r.examine().HasWork, true)
	for _, effect := range []p.Effect{stage, land, p.Prepare{Site: r.named("web").Site}} {
		same(r, r.fails(effect, "the base main does not exist").Lasting, true)
	}
	livetest.Must(t, os.RemoveAll(r.Repo))
	for _, effect := range []p.Effect{stage, land, p.Prepare{Site: r.Site}, p.Examine{Site: r.Site}, p.Verify{Site: r.Site}, p.AwaitWay{Site: r.Site}, r.mending(p.CommitAll)} {
		same(r, r.fails(effect, r.Repo, "is gone").Lasting, true)
	}
	r.says(result[p.Tidied](r, p.Tidy{Site: r.Site, Landed: land.Commit}).Kept, "is gone")
	same(r, [2]bool{exists(r.Stage), exists(r.Worktree)}, [2]bool{false, true})
}

func TestATaskStartsWithTheWorkOfThoseBeforeIt(t *testing.T) {
	r := newRig(t)
	need := func(name, script string) p.Need { return p.Need{Name: name, Commit: r.named(name).work(script).head()} }
	one, two, clash := need("one", "put c 1"), need("two", "put d 1"), need("clash", "put c 2")
	r.user("git config merge.ff only; put e 1")
	r.work("cat c d e", one, two)
	same(r, r.prepared, p.Prepared{Site: r.Site, Tip: r.commit("main"), Start: r.head()})
	same(r, r.examine().HasWork, false)

	web := r.named("web")
	same(r, r.fails(p.Prepare{Site: web.Site, Needs: []p.Need{one, clash}}, "task clash conflicts", "\nc").Lasting, true)
	one.Landed = true
	same(r, r.fails(p.Prepare{Site: web.Site, Needs: []p.Need{one}}, "rewritten", "task one").Lasting, true)
	same(r, r.user("git branch --list ccbus/web"), "")
}

func TestManyTasksFetchAndMakeWorktreesAtOnce(t *testing.T) {
	r := newRig(t).withRemote()
	r.user(`hook post-checkout 'mkdir "$HOME/alone" && sleep 0.02 && rmdir "$HOME/alone"'; cd ../other; put c 1; git push -q`)
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			task := r.named(fmt.Sprint("t", i))
			prepared, is := task.do(t.Context(), p.Prepare{Site: task.Site}).(p.Prepared)
			if tidied := task.do(t.Context(), p.Tidy{Site: task.Site, Landed: prepared.Tip, AndBranch: true}); !is || !tidied.(p.Tidied).Removed {
				t.Errorf("task %d: %+v, %+v", i, prepared, tidied)
			}
		})
	}
	all.Wait()
	same(r, r.user("git for-each-ref --format='%(refname)'; ls ../worktrees"), "refs/heads/main")
}
