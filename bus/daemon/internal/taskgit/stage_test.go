//go:build unix

package taskgit_test

import (
	"fmt"
	"strings"
	"testing"

	p "github.com/ccbus/ccbus/projections"
)

func TestATaskLandsOnceWhateverTheUsersSettings(t *testing.T) {
	r := newRig(t)
	r.env = r.env.With("GIT_DIR=/nowhere", "LANGUAGE=de", "LC_ALL=C.UTF-8")
	r.user(`git tag main; git tag ccbus/api; put b 2
		for setting in merge.ff=only merge.autoStash=true merge.log=true pull.twohead=ours branch.main.mergeOptions=--squash rerere.enabled=true \
			status.showUntrackedFiles=no status.branch=true color.ui=always core.editor=false grep.patternType=fixed log.showSignature=true core.ignoreStat=true
		do git config "${setting%=*}" "${setting#*=}"; done`)
	r.work("put c 1")
	same(r, r.examine(), p.Examined{Site: r.Site, Head: r.head(), HasWork: true})
	r.user("put d 1; echo edit > a; echo staged > e; git add e")
	land := r.landing()
	same(r, result[p.Verified](r, p.Verify{Site: r.Site, Commit: land.Commit}).Changed, "")
	r.lands(land)
	r.lands(land)
	same(r, r.user("git log -1 --format='%P %(trailers)' refs/heads/main"), fmt.Sprint(land.Onto, " ", r.head(), " Ccbus-Task: id-api"))
	same(r, r.user("cat a c; git diff --cached --name-only; git stash list"), "edit\n1\ne")
	same(r, r.stage(), p.Staged{Site: r.Site, LandedAs: land.Commit})
	same(r, result[p.Tidied](r, p.Tidy{Site: r.Site, Landed: land.Commit, AndBranch: true}), p.Tidied{Site: r.Site, Removed: true})
	same(r, r.user("ls ../worktrees .git/worktrees; git branch --list 'ccbus/*'"), "../worktrees:\n\n.git/worktrees:")
}

func TestAConflictIsReportedEvenIfGitRemembersItsResolution(t *testing.T) {
	r := newRig(t).work("put a mine")
	r.user(`git config rerere.enabled true; git config rerere.autoUpdate true; put a theirs
		git merge ccbus/api || :; put a both; git reset -q --hard HEAD^`)
	same(r, r.stage(), p.Staged{Site: r.Site, Onto: r.commit("main"), Conflict: "a"})
}

func TestAWorkersOwnTrailerIsNoLanding(t *testing.T) {
	r := newRig(t).work("put c 1 'Ccbus-Task: id-api'")
	r.user("put b 2")
	r.worker("git merge -q main -m 'Ccbus-Task: id-api'")
	r.user("git merge -q --no-ff --no-edit ccbus/api; git commit -q --allow-empty -m 'Ccbus-Task: id-api'")
	r.worker("put d 1")
	r.lands(r.landing())
}

func TestALandingIsFoundBehindAPullButCoversNoLaterCommit(t *testing.T) {
	r := newRig(t).work("put c 1")
	land := r.landing()
	r.user("put b 2; git merge -q --no-edit " + string(land.Commit))
	same(r, r.stage().LandedAs, land.Commit)
	r.worker("put d 1")
	r.fails(r.staging(), "never merged twice")
}

func TestWorkThatTheBaseHasAlreadyStillGetsItsTrailer(t *testing.T) {
	r := newRig(t).work("put c 1")
	r.user("git merge -q --no-ff --no-edit ccbus/api")
	r.lands(r.landing())
	same(r, r.commit("main^2"), r.head())
	empty := r.named("empty").work("")
	empty.lands(empty.landing())
	r.says(r.user("git log -1"), "Ccbus-Task: id-empty")
}

func TestTheUsersHooksAndSigningDecideAMerge(t *testing.T) {
	for name, c := range map[string]struct {
		script, words string
		rejected      bool
	}{
		"a refusal":         {"hook pre-merge-commit 'yes | head -c 3000000; echo no $TOKEN https://me:pw@host/x?key=k; exit 1'", "no $TOKEN https://host/x\n", true},
		"a relative folder": {"hook commit-msg 'echo no; exit 1'; mv .git/hooks x.log; git config core.hooksPath x.log", "no", true},
		"a new message":     {`hook commit-msg 'echo other > "$1"'`, "Ccbus-Task: id-api", true},
		"a further commit":  {`hook post-merge 'rm "$(git rev-parse --git-dir)"/MERGE_*; git commit -q --allow-empty -C HEAD'`, "parents", true},
		"a failed checkout": {"hook post-checkout 'echo no lfs; exit 2'", "no lfs", true},
		"no key":            {"git config commit.gpgSign true; git config gpg.program false", "cannot be signed", true},
		"no identity":       {"git config --global --unset user.email", "user.email", false},
		"a full disk":       {"hook pre-merge-commit 'echo No space left on device; exit 1'", "make room", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).work("put c 1")
			r.env = r.env.With("TOKEN=hunter2hunter2")
			r.user(c.script)
			failed := r.fails(r.staging(), c.words)
			same(r, failed.Rejected, c.rejected)
			same(r, len(failed.Cause.Error()) < 5000, true)
		})
	}
}

func TestAMergeIsSignedAndMayGetMoreFromAHook(t *testing.T) {
	r := newRig(t).work("put c 1")
	r.user(`hook commit-msg 'printf "\n\nChange-Id: 1\n" >> "$1"'
		hook gpg 'cat > /dev/null; printf "\n[GNUPG:] SIG_CREATED \n" >&2; echo "-----BEGIN PGP SIGNATURE-----"'
		git config commit.gpgSign true; git config gpg.program "$PWD/.git/hooks/gpg"`)
	r.lands(r.landing())
	r.says(r.user("git cat-file commit main"), "gpgsig", "Change-Id")
	same(r, r.stage().LandedAs, r.commit("main"))
}

func TestVerifyFindsWhatACheckHasChanged(t *testing.T) {
	r := newRig(t).work("put c 1")
	for script, want := range map[string]string{
		"mkdir -p cache/x; touch cache/x/y; chmod -R a-w cache": "", "echo 2 > a": " M a", "put a 2": "HEAD has moved", "rm .git": "the worktree",
	} {
		staged := result[p.Staged](r, p.Stage{Site: r.Site, Commit: r.head()})
		same(r, r.sh(r.Stage, "echo *; cat a;"+script), "a b c\n1")
		if got := result[p.Verified](r, p.Verify{Site: r.Site, Commit: staged.Commit}).Changed; !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("after %s: %q", script, got)
		}
	}
	result[p.Tidied](r, p.Tidy{Site: r.Site})
	same(r, r.user("ls ../worktrees"), "api")
}
