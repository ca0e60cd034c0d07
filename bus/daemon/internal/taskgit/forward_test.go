//go:build unix

package taskgit_test

import (
	"context"
	"testing"
	"time"

	p "github.com/ccbus/ccbus/projections"
)

// inFiles holds a fast-forward once it has written a and b/c, and has yet to write z.
const inFiles = `hook smudge 'rm "$0"; mv ../git ../pid; touch ../began; while [ -d "$HOME" ]; do sleep 0.1; done'
	mkdir -p .git/info; echo 'z filter=slow' > .git/info/attributes
	git config filter.slow.smudge 'test ! -e .git/hooks/smudge || { echo $PPID > ../git; .git/hooks/smudge; }; cat'`

// slowly makes a fast-forward outlast the leeway of its first record.
const slowly = `mkdir .git/info; echo 'z filter=slow' > .git/info/attributes; git config filter.slow.smudge 'sleep 2.5; cat'; `

// cutAt kills the daemon and its git where a script holds them.
func cutAt(r *rig, land p.Land, hold string) {
	r.user("rm -f ../began; " + hold)
	killDaemon(r, land, true)
}

// cutForward returns a landing that changes a, makes a folder of b, and adds the link l and the file z.
func cutForward(t *testing.T, hold string) (*rig, p.Land) {
	r := newRig(t).work("echo 22 > a; rm b; mkdir b; echo 33 > b/c; ln -s a l; echo 44 > z; git add -A; git commit -qm work")
	land := r.landing()
	cutAt(r, land, hold)
	return r, land
}

func (r *rig) landsWhole(land p.Land) {
	r.Helper()
	r.lands(land)
	same(r, r.user("git status -s; find .git -name '*.lock'; find ../worktrees -name '*~*'; echo $(cat l b/c z)"), "22 33 44")
}

// asCut dates a file from the fast-forward.
const asCut = "touch -r ../began "

func TestAFastForwardThatWasCutIsFinished(t *testing.T) {
	for name, c := range map[string]struct{ hold, then string }{
		"before the files":           {`hook reference-transaction '` + held + `'`, "test -e .git/ORIG_HEAD.lock"},
		"in a file":                  {inFiles, "test -e .git/index.lock; printf 4 > z; : > b/c; rm a; " + asCut + "z b/c"},
		"before the branch":          {midForward, "test -e .git/refs/heads/main.lock; : > z; rm b/c; echo 1 > a; " + asCut + "z"},
		"after the branch, and late": {slowly + midForward, "mv .git/refs/heads/main.lock .git/refs/heads/main"},
	} {
		t.Run(name, func(t *testing.T) {
			r, land := cutForward(t, c.hold)
			r.user(c.then)
			r.landsWhole(land)
		})
	}
}

func TestFinishingAFastForwardSurvivesKillsAFailureAndACancel(t *testing.T) {
	r, land := cutForward(t, inFiles)
	r.user(`hook reference-transaction 'exit 1'`)
	r.fails(land)
	r.user("rm .git/hooks/*")
	cutAt(r, land, inFiles)
	cutAt(r, land, midForward)
	land.OnlyLook = true
	r.landsWhole(land)
}

func TestAFastForwardWhoseGitAloneIsKilledIsFinishedAtOnce(t *testing.T) {
	r := newRig(t).work("put c 1")
	land := r.landing()
	r.user(`hook reference-transaction 'grep -q refs/heads/main || exit 0; rm "$0"; kill -9 $PPID'`)
	r.lands(land)
}

func TestABaseThatIsNotCheckedOutLosesTheLockOfAKilledGit(t *testing.T) {
	r, land := cutForward(t, "git switch -qc mine; "+midForward)
	r.lands(land)
}

func TestWhatIsTheUsersAfterACutStaysUntouched(t *testing.T) {
	r, land := cutForward(t, inFiles)
	const later = "touch -t 203712310000 "
	const look = "find . -type f ! -path './.git/objects/*' -exec cksum {} +; ls -l a"
	for _, c := range [][2]string{
		{"echo mine > a; " + asCut + "a", "echo 22 > a"},
		{"chmod +x a", "chmod -x a"},
		{"printf 4 > z; " + later + "z", "rm z"},
		{"touch b/mine", "rm b/mine"},
		{"mkdir z; touch z/mine", "rm -r z"},
		{later + ".git/index.lock", asCut + ".git/index.lock"},
		{"touch -t 200001010000 .git/index.lock", asCut + ".git/index.lock"},
		{asCut + ".git/HEAD.lock", "rm .git/HEAD.lock .git/index.lock"},
		{"git rev-parse HEAD > .git/refs/heads/main.lock; " + asCut + ".git/refs/heads/main.lock", "rm .git/refs/heads/main.lock"},
		{"echo mine > other; git add other", "git rm -qf other"},
		{"echo mine > a; git add a; echo 22 > a", "git reset -q -- a"},
	} {
		before := r.user(c[0] + "; " + look)
		if got := result[p.Landed](r, land); got.InTheWay == "" || r.user(look) != before {
			t.Fatalf("after %q: %+v, or a file has changed", c[0], got)
		}
		r.user(c[1])
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	same[p.Command](r, r.do(ctx, p.AwaitWay{Site: r.Site, Onto: land.Onto, Commit: land.Commit}), p.WayCleared{Site: r.Site})
	r.env = r.env.With("GIT_COMMITTER_DATE=2020-01-01T00:00:00")
	r.landsWhole(r.landing())
}

func TestACutFastForwardIsGivenUpOnceTheBaseHasMoved(t *testing.T) {
	r, land := cutForward(t, inFiles)
	const look = "git rev-parse main; git status -s; cat a"
	before := r.user("rm .git/index.lock; put d 1; " + look)
	same(r, result[p.Landed](r, land), p.Landed{Site: r.Site})
	same(r, r.user(look), before)
	r.user("git reset -q HEAD^")
	r.says(result[p.Landed](r, land).InTheWay, "would overwrite")
}

func TestFinishingAFastForwardFollowsNoLinkInAFoldersPlace(t *testing.T) {
	r := newRig(t)
	r.user("mkdir ../outside; echo 1 > ../outside/c; put l/c 1")
	land := r.work("git rm -qr l; ln -s ../outside l; git add l; put z 1").landing()
	cutAt(r, land, inFiles)
	r.lands(land)
	same(r, r.user("git status -s; cat l/c"), "1")
}
