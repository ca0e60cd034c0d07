//go:build unix

package taskgit_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ccbus/ccbus/bus/daemon/internal/taskgit"
	"github.com/ccbus/ccbus/events"
	p "github.com/ccbus/ccbus/projections"
)

// twoMachines returns the same task on the machines desk and attic, which each have a clone of one remote.
func twoMachines(t *testing.T) (desk, attic *rig) {
	desk = newRig(t).withRemote()
	attic = desk.named(desk.Name)
	desk.Machine, attic.Machine, attic.effects = "desk", "attic", &taskgit.Effects{}
	attic.Repo, attic.Worktree, attic.Stage = filepath.Join(desk.home, "other"), desk.Worktree+"-attic", desk.Stage+"-attic"
	return desk, attic
}

func (r *rig) landings() string {
	return r.user("git -C ../origin.git log --format=%H --grep='^Ccbus-Task: " + string(r.Task) + "$' main")
}

func TestTheSameTaskOnTwoMachinesLandsOnce(t *testing.T) {
	desk, attic := twoMachines(t)
	desk.work("put a desk")
	attic.work("put a attic; touch uncommitted")
	attic.Searched = attic.prepared.Tip
	first, second := desk.landing(), attic.landing()
	desk.lands(first)
	desk.user("git pull -q origin main; put later 1; git push -q origin main")
	for _, effect := range []p.Effect{second, attic.staging(), attic.mending(p.BeginMerge), p.Examine{Site: attic.Site}} {
		same(attic, result[p.LandedElsewhere](attic, effect), p.LandedElsewhere{Site: attic.Site, As: first.Commit, By: "desk"})
	}
	same(attic, result[p.Tidied](attic, p.Tidy{Site: attic.Site, Landed: first.Commit}).Removed, false)
	same(desk, desk.stage().LandedAs, first.Commit)

	// A machine that begins afterwards has the merge behind its start.
	attic.user("git worktree remove --force " + attic.Worktree + "; git branch -D ccbus/api")
	attic.Searched = ""
	same(attic, result[p.LandedElsewhere](attic, p.Prepare{Site: attic.Site}).As, first.Commit)
	same(desk, desk.landings(), string(first.Commit))
}

// A machine may have lost its record of the task. The merge of a task that had not been sent anywhere names no machine.
func TestATaskThatBeginsAgainFindsAnyEarlierMerge(t *testing.T) {
	for _, first := range []events.Machine{"attic", ""} {
		t.Run("by "+string(first), func(t *testing.T) {
			before, attic := twoMachines(t)
			before.Machine = first
			landing := before.work("put a desk").landing()
			before.lands(landing)
			same(attic, result[p.LandedElsewhere](attic, p.Prepare{Site: attic.Site}), p.LandedElsewhere{Site: attic.Site, As: landing.Commit})
		})
	}
}

// Both pushes pass the remote's first look at its base, so the loser hears "cannot lock ref".
func TestOfTwoPushesAtOnceTheLoserYieldsAndLandsNext(t *testing.T) {
	desk, attic := twoMachines(t)
	attic.Task = "id-web"
	rigs, lands := []*rig{desk, attic}, []p.Land{desk.work("put c 1").landing(), attic.work("put d 1").landing()}
	desk.user(`mkdir ../met; hook pre-receive 'touch "$HOME/met/$$"; for i in $(seq 600); do test $(ls "$HOME/met" | wc -l) -ge 2 && exit; sleep 0.1; done; exit 1'
		mv .git/hooks/* ../origin.git/hooks; git -C ../origin.git config core.filesRefLockTimeout 60000`)
	got := make([]p.Command, 2)
	var both sync.WaitGroup
	for i, r := range rigs {
		both.Go(func() { got[i] = r.do(t.Context(), lands[i]) })
	}
	both.Wait()
	loser := 0
	if landed, _ := got[0].(p.Landed); landed.As != "" {
		loser = 1
	}
	same[p.Command](desk, got[1-loser], p.Landed{Site: rigs[1-loser].Site, As: lands[1-loser].Commit})
	same[p.Command](desk, got[loser], p.Landed{Site: rigs[loser].Site, Yielded: true})
	rigs[loser].lands(rigs[loser].landing())
	same(desk, desk.user("git -C ../origin.git ls-tree --name-only main | xargs"), ".gitignore a b c d")
}

func TestARemoteThatIsAwayOrBusyIsAnOutage(t *testing.T) {
	for name, c := range map[string]struct {
		harm, words string
		hangs       bool
	}{
		"another's push has the lock": {harm: "touch ../origin.git/refs/heads/main.lock", words: "cannot lock ref"},
		"no route":                    {harm: "git config remote.origin.uploadpack 'echo No route to host >&2; false'", words: "No route to host"},
		"a fetch hangs":               {harm: "git config remote.origin.uploadpack 'exec sleep 600 #'", words: "has not answered", hangs: true},
		"a push hangs":                {harm: "git config remote.origin.receivepack 'exec sleep 600 #'", words: "has not answered", hangs: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).withRemote().work("put c 1")
			land := r.landing()
			r.user("cp .git/config ../config; " + c.harm)
			cut := land
			if c.hangs {
				cut.Silence = time.Second
			}
			failed := r.fails(cut, c.words)
			same(r, fmt.Sprint(failed.Outage, failed.Rejected, failed.Lasting, strings.Contains(failed.Cause.Error(), "objects")), "true false false false")
			r.user("cp ../config .git; rm -f ../origin.git/refs/heads/main.lock")
			r.lands(land)
		})
	}
}

func TestAPushWhoseAnswerWasCutOffIsKnownLater(t *testing.T) {
	desk, attic := twoMachines(t)
	land := desk.work("put c 1").landing()
	desk.user(`git config remote.origin.uploadpack 'test ! -e "$HOME/cut" && git-upload-pack'
		hook post-receive 'touch "$HOME/cut"; kill -9 $PPID'; mv .git/hooks/* ../origin.git/hooks`)
	same(desk, desk.fails(land).Outage, true)
	desk.user("rm ../cut ../origin.git/hooks/*")

	// Meanwhile a task that comes after it starts from a commit which its clone has never fetched.
	attic.Task = "id-web"
	attic.lands(attic.work("test -e c; put d 1", p.Need{Name: "api", Commit: land.Commit, Landed: true}).landing())
	desk.lands(land)
	same(desk, desk.landings(), string(land.Commit))
}

func TestASilentHookIsNoHungPush(t *testing.T) {
	r := newRig(t).withRemote().work("put c 1")
	land := r.landing()
	r.user(`hook pre-push 'sleep 2'`)
	land.Silence = time.Second
	// On a loaded machine a fetch may be that silent too.
	for try := 0; try < 5 && r.landings() == ""; try++ {
		r.do(t.Context(), land)
	}
	same(r, r.landings(), string(land.Commit))
}
