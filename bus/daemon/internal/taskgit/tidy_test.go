//go:build unix

package taskgit_test

import (
	"testing"

	p "github.com/ccbus/ccbus/projections"
)

func TestTidyLosesNothing(t *testing.T) {
	for name, c := range map[string]struct{ script, kept string }{
		"an ignored file":   {"mkdir x.log; touch x.log/y; chmod a-w x.log", ""},
		"a cut removal":     {"mv ../api ../api~removed", ""},
		"an untracked file": {"git config status.showUntrackedFiles no; touch d", "?? d"},
		"a hidden edit":     {"git update-index --skip-worktree a; echo 2 > a", "a has an edit"},
		"a stash":           {"echo 2 > a; git stash -q", "stash"},
		"a later commit":    {"put d 1; git switch -q --detach HEAD^", "has not landed"},
		"a detached commit": {"git switch -q --detach; put d 1", "has not landed"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).work("put c 1")
			landed := r.head()
			r.worker(c.script)
			for range 2 {
				tidied := result[p.Tidied](r, p.Tidy{Site: r.Site, Landed: landed, AndBranch: true})
				r.says(tidied.Kept, c.kept)
				same(r, tidied.Removed, c.kept == "")
				same(r, r.user("ls ../worktrees; git for-each-ref refs/heads/ccbus") == "", c.kept == "")
			}
		})
	}
}

func TestTidyCopesWithSubmodulesAndKeepsTheirCommits(t *testing.T) {
	r := newRig(t).withRemote()
	r.Remote = ""
	r.work(`git config --global protocol.file.allow always; git submodule -q add "$HOME/origin.git" sub; (cd sub; git switch -qc mine; put d 1; git switch -q main); git commit -qm sub`)
	land := r.landing()
	r.sh(r.Stage, "git submodule -q update --init")
	r.lands(land)
	tidy := p.Tidy{Site: r.Site, Landed: land.Commit}
	r.says(result[p.Tidied](r, tidy).Kept, "submodule sub")
	r.worker("git -C sub branch -D mine")
	same(r, result[p.Tidied](r, tidy).Removed, true)
	same(r, r.user("ls ../worktrees; git branch --list ccbus/api"), "ccbus/api")
}
