//go:build unix

package taskgit_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	p "github.com/ccbus/ccbus/projections"
)

var reboots = flag.Int("reboots", 1, "how many tasks have each of their effects cut at random, as by a reboot")

func TestATaskLandsWholeThoughEachEffectIsCutByAReboot(t *testing.T) {
	for seed := range uint64(*reboots) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, random := newRig(t), rand.New(rand.NewPCG(seed, 0))
			r.user("put secret 1; git switch -qc mine")
			one := r.named("one").work("put d 1")
			// A moment after the chosen git has begun, it is killed with its children and the daemon.
			r.wrapGit(`if [ "$CUT" ]; then case "$*" in *" $CUT "*) (sleep $AFTER; kill -9 $PPID 0) > /dev/null 2>&1 & ;; esac; fi`)
			cut := func(effect p.Effect, commands ...string) p.Effect {
				command, after := commands[random.IntN(len(commands))], fmt.Sprintf("%.4f", random.Float64()*random.Float64()/60)
				t.Logf("%T is cut %s s into git %s", effect, after, command)
				daemon, stdout := startDaemon(r, effect, "CUT="+command, "AFTER="+after)
				if _, err := stdout.Read(make([]byte, 1)); err == nil {
					t.Log("which was too late")
					_ = daemon.Process.Kill()
				}
				_ = daemon.Wait()
				return effect
			}
			r.prepared = result[p.Prepared](r, cut(p.Prepare{Site: r.Site, Needs: []p.Need{{Name: "one", Commit: one.head()}}}, "add", "merge", "update-ref"))
			r.worker("echo 1 > c")
			same(r, result[p.Mended](r, cut(r.mending(p.CommitAll), "add", "commit")).Obstacle, "")
			r.user("git switch -q main; put e 1; git switch -q mine")
			same(r, result[p.Mended](r, cut(r.mending(p.BeginMerge), "merge")).Obstacle, "")
			r.user("git switch -qC main mine^; put e 1; put f 1; git switch -q mine")
			moved := result[p.Mended](r, cut(r.mending(p.Transplant), "rebase"))
			same(r, moved.Obstacle, "")
			same(r, moved.NewTip, r.commit("main"))
			same(r, r.examine(), p.Examined{Site: r.Site, Head: r.head(), HasWork: true})
			cut(r.staging(), "add", "merge")
			land := r.landing()
			r.user("git switch -q main")
			cut(land, "--ff-only")
			cut(land, "--ff-only")
			r.lands(land)
			same(r, r.user("git status -s; find .git -name '*.lock' ! -path '*/worktrees/*'"), "")
			same(r, result[p.Tidied](r, cut(p.Tidy{Site: r.Site, Landed: land.Commit}, "ls-files")).Removed, true)
			same(r, r.user("git fsck --no-dangling; git worktree list | grep -c .; echo $(git ls-tree --name-only main; ls ../worktrees)"), "2\n.gitignore a b c d e f one")
		})
	}
}
