//go:build unix

package taskgit_test

import (
	"context"
	"strings"
	"testing"
	"time"

	p "github.com/ccbus/ccbus/projections"
)

func TestWhatIsTheUsersIsInTheWayUntouchedUntilTheyClearIt(t *testing.T) {
	for name, c := range map[string]struct{ block, words, clear string }{
		"an edit":              {"echo mine > a", ": a", "git checkout a"},
		"a staged edit":        {"echo mine > a; git add a", ": a", "git reset --hard"},
		"a deletion":           {"rm a", ": a", "git checkout a"},
		"a hidden edit":        {"git update-index --assume-unchanged a; echo mine > a", ": a", "git update-index --no-assume-unchanged a; git checkout a"},
		"an untracked file":    {"mkdir new; echo mine > 'new/*'", ": new/*", "rm new/*; touch new/other"},
		"an ignored file":      {"echo mine > x.log", ": x.log", "rm x.log"},
		"a file for a folder":  {"echo mine > new", ": new", "rm new"},
		"a folder for a file":  {"mkdir x.log; touch x.log/mine", ": x.log/mine", "rm x.log/mine"},
		"a lock":               {"touch .git/index.lock", "index.lock", "rm .git/index.lock"},
		"a merge":              {"git merge -s ours --no-ff --no-commit ccbus/api", "a merge", "git merge --abort"},
		"a rebase":             {"! git rebase --root -x false", "a rebase", "git rebase --abort"},
		"a bisect":             {"git bisect start; git checkout --detach", "a bisect", "git bisect reset"},
		"an edit in a linked":  {"git switch -qc mine; git worktree add -q ../linked main; echo mine > ../linked/a", "linked", "git -C ../linked checkout a"},
		"a rebase in a linked": {"git switch -qc mine; git worktree add -q ../linked main; cd ../linked; ! git rebase --root -x false", "linked", "git -C ../linked rebase --abort"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).work("echo 2 > a; rm b; mkdir b new; touch b/c 'new/*' x.log; git add -Af; git commit -qm work")
			land := r.landing()
			r.user(c.block)
			const look = "find . -name .git -prune -o -type f -exec cksum {} +; cksum .git/index; git rev-parse main"
			before := r.user(look)
			r.says(result[p.Landed](r, land).InTheWay, c.words)
			ctx, cancel := context.WithTimeout(t.Context(), 40*time.Millisecond)
			defer cancel()
			await := p.AwaitWay{Site: r.Site, Onto: land.Onto, Commit: land.Commit}
			same(r, r.do(ctx, await), nil)
			same(r, r.user(look), before)
			cleared := make(chan p.Command, 1)
			go func() { cleared <- r.do(t.Context(), await) }()
			r.user(c.clear)
			same[p.Command](r, <-cleared, p.WayCleared{Site: r.Site})
			r.lands(land)
			same(r, r.user("test -d ../linked && cd ../linked; cat a; git status -s -uno"), "2")
		})
	}
}

func TestABaseThatHasMovedStaysWhereItIs(t *testing.T) {
	r := newRig(t)
	r.user("put b 2")
	land := r.work("put c 1").landing()
	look := land
	look.OnlyLook = true
	same(r, result[p.Landed](r, look), p.Landed{Site: r.Site})
	for _, move := range []string{"git reset -q --hard HEAD^", "put d 1; touch c"} {
		tip := r.user(move + "; git rev-parse main")
		same(r, result[p.Landed](r, land), p.Landed{Site: r.Site})
		result[p.WayCleared](r, p.AwaitWay{Site: r.Site, Onto: land.Onto, Commit: land.Commit})
		same(r, string(r.commit("main")), tip)
	}
}

func TestABranchThatTheUserHasJustSwitchedToIsNotMoved(t *testing.T) {
	r := newRig(t).work("put c 1")
	land := r.landing()
	r.wrapGit(`case "$*" in *--ff-only*) "$real" switch -qc mine;; esac`)
	r.lands(land)
	same(r, r.commit("mine"), land.Onto)
	same(r, r.user("git status -s; echo *"), "a b")
}

func TestABaseThatHasBecomeAnAliasIsNotMovedUnderItsCheckout(t *testing.T) {
	r := newRig(t).work("put c 1")
	land := r.landing()
	r.user("git branch -m trunk; git symbolic-ref refs/heads/main refs/heads/trunk")
	r.fails(land, "another name")
	same(r, r.user("git status -s"), "")
}

func TestATaskLandsInABareRepositoryAndOnAnOddBase(t *testing.T) {
	r := newRig(t)
	r.Base = "-x=y"
	r.user("git update-ref refs/heads/-x=y HEAD; git symbolic-ref HEAD refs/heads/-x=y; git clone -q --bare . ../bare.git")
	r.lands(r.work("put c 1").landing())
	r.user("test -e c")
	r.Repo = r.home + "/bare.git"
	r = r.named("web")
	r.lands(r.work("put c 1").landing())
}

func TestAPushMovesOnlyTheRemotesBase(t *testing.T) {
	r := newRig(t).withRemote().work("put c 1")
	r.user(`put local 1; git config push.followTags true; git config push.default matching; git config remote.origin.mirror true; git tag -am v1 v1 HEAD^
		hook pre-push 'test -e c'`)
	local, land := r.commit("main"), r.landing()
	r.user("cd ../other; put d 1; git push -q")
	same(r, result[p.Landed](r, land), p.Landed{Site: r.Site})
	land = r.landing()
	r.lands(land)
	same(r, r.user("git ls-remote --refs origin"), string(land.Commit)+"\trefs/heads/main")
	same(r, r.commit("main"), local)
}

func TestAPushThatFailsIsToldApart(t *testing.T) {
	pushing := func(t *testing.T, script string) (*rig, p.Land) {
		r := newRig(t).withRemote().work("put c 1")
		land := r.landing()
		r.user(script)
		return r, land
	}
	t.Run("rejected", func(t *testing.T) {
		r, land := pushing(t, "hook pre-receive 'echo protected; exit 1'; mv .git/hooks/* ../origin.git/hooks")
		same(r, r.fails(land, "rejected", "protected").Rejected, true)
	})
	t.Run("overtaken", func(t *testing.T) {
		r, land := pushing(t, `(cd ../other; put d 1); hook pre-push 'unset GIT_DIR; git -C "$HOME/other" push -q'`)
		same(r, result[p.Landed](r, land), p.Landed{Site: r.Site})
	})
	t.Run("its answer lost", func(t *testing.T) {
		r, land := pushing(t, "git remote set-url origin ../origin.git")
		r.wrapGit(`case "$*" in *" push "*) "$real" "$@"; exit 128;; esac`)
		r.lands(land)
	})
	t.Run("out of reach", func(t *testing.T) {
		r, land := pushing(t, "git remote set-url origin 'file://me:hunter2@/nowhere'; git config remote.origin.uploadpack 'echo https://me:hunter2@host >&2; false'")
		failed := r.fails(land, "cannot fetch main of origin")
		same(r, failed.Rejected || failed.Lasting || strings.Contains(failed.Cause.Error(), "hunter2"), false)
	})
	t.Run("its base deleted", func(t *testing.T) {
		r, land := pushing(t, "git -C ../origin.git branch -m main trunk")
		same(r, r.fails(land, "main of origin does not exist; push that branch").Lasting, true)
	})
}
