//go:build unix

package taskgit_test

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus/daemon/internal/taskgit"
	p "github.com/ccbus/ccbus/projections"
)

// TestMain stands in for a daemon if it is asked to, and carries out the effect on its stdin.
func TestMain(m *testing.M) {
	for _, effect := range []p.Effect{p.Prepare{}, p.Mend{}, p.Stage{}, p.Land{}, p.Tidy{}} {
		gob.Register(effect)
	}
	if os.Getenv("TASKGIT_DAEMON") == "" {
		os.Exit(m.Run())
	}
	var effect p.Effect
	if err := gob.NewDecoder(os.Stdin).Decode(&effect); err != nil {
		panic(err)
	}
	new(taskgit.Effects).Do(context.Background(), effect, func(string) adapters.Environment { return os.Environ() })
	fmt.Println("done")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// startDaemon runs an effect in another process, which writes a line at the effect's end and then waits to be killed.
func startDaemon(r *rig, effect p.Effect, env ...string) (daemon *exec.Cmd, stdout io.Reader) {
	program, err := os.Executable()
	livetest.Must(r.T, err)
	daemon = exec.Command(program)
	daemon.Env = r.env.With(append(env, "TASKGIT_DAEMON=1")...)
	stdin, err := daemon.StdinPipe()
	livetest.Must(r.T, err)
	stdout, err = daemon.StdoutPipe()
	livetest.Must(r.T, err)
	livetest.Must(r.T, daemon.Start())
	livetest.Must(r.T, gob.NewEncoder(stdin).Encode(&effect))
	return daemon, stdout
}

// killDaemon runs an effect in another process, and kills that once a hook has made the file began. andGit also kills the git that the file pid names.
func killDaemon(r *rig, effect p.Effect, andGit bool) {
	daemon, _ := startDaemon(r, effect)
	r.await("began")
	livetest.Must(r.T, daemon.Process.Kill())
	_ = daemon.Wait()
	if andGit {
		pid, err := strconv.Atoi(r.sh(r.home, "cat pid"))
		livetest.Must(r.T, err)
		livetest.Must(r.T, syscall.Kill(-pid, syscall.SIGKILL))
	}
}

// held is a hook that runs once, and waits for the file go.
const held = `rm "$0"; echo $PPID > "$HOME/pid"; touch "$HOME/began"; while [ -d "$HOME" ] && [ ! -e "$HOME/go" ]; do sleep 0.02; done`

func TestARepeatWaitsForTheGitThatAKilledDaemonLeft(t *testing.T) {
	r := newRig(t).work("put c 1; hook pre-merge-commit '" + held + "'")
	stage := r.staging()
	killDaemon(r, stage, false)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	r.says(r.do(ctx, stage).(p.GitFailed).Cause.Error(), "still running")
	r.sh(r.home, "touch go")
	r.lands(r.landing())
}

func TestAStageThatWasKilledIsMadeAgain(t *testing.T) {
	r := newRig(t).work("put c 1; hook pre-merge-commit '" + held + "'")
	killDaemon(r, r.staging(), true)
	r.user("touch .git/worktrees/api-stage/index.lock")
	r.lands(r.landing())
}

func TestAHalfMadeStageDoesNotKeepTheBaseFromBeingFetched(t *testing.T) {
	r := newRig(t).withRemote().work("put c 1")
	r.stage()
	r.user(`(cd ../other; put d 1; git push -q); cd .git/worktrees/api-stage; echo "ccbus is making $HOME/worktrees/api-stage" > locked; : > commondir`)
	r.lands(r.landing())
}

func TestAHooksBackgroundJobHoldsNothingUp(t *testing.T) {
	r := newRig(t).work(`put c 1; hook post-merge 'rm "$0"; while [ -d "$HOME" ]; do sleep 0.1; done &'`)
	r.lands(r.landing())
}

// midForward holds a fast-forward between the files and the branch.
const midForward = `hook reference-transaction 'grep -q refs/heads/main || exit 0; ` + held + `'`

func TestNeitherAStopNorAKillOfTheDaemonCutsAFastForward(t *testing.T) {
	for _, how := range []string{"stop", "kill"} {
		t.Run(how, func(t *testing.T) {
			r := newRig(t).work("put c 1")
			land := r.landing()
			r.user(midForward)
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			stopped := make(chan p.Command, 1)
			if how == "kill" {
				killDaemon(r, land, false)
				close(stopped)
			} else {
				go func() { stopped <- r.do(ctx, land) }()
				r.await("began")
				stop()
			}
			r.sh(r.home, "touch go")
			same(r, <-stopped, nil)
			land.OnlyLook = true
			r.lands(land)
			same(r, r.user("git status -s"), "")
		})
	}
}

func TestAHookThatHangsIsEndedWithItsEffect(t *testing.T) {
	r := newRig(t).work(`put c 1; hook pre-merge-commit 'trap "" TERM; ` + held + `'`)
	ctx, cancel := context.WithCancel(t.Context())
	stage, ended := r.staging(), make(chan p.Command)
	go func() { ended <- r.do(ctx, stage) }()
	r.await("began")
	cancel()
	same(r, <-ended, nil)
	r.lands(r.landing())
}
