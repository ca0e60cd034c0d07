package runs

import (
	"context"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/events"
)

// runaways is a script that starts processes which hide in the ways that programs do. Each holds the output open.
const runaways = `
stay='trap "" TERM HUP; echo $$ > $0; exec sleep 1000'
sh -c "$stay" deaf &
(setsid sh -c "$stay" forked &)
(env -i PATH="$PATH" setsid sh -c "$stay" bare &)
`

func (r *rig) runaways() []proc.ID {
	return []proc.ID{r.process("deaf"), r.process("forked"), r.process("bare")}
}

func TestARunHasEndedOnlyWhenAllItsDescendantsHave(t *testing.T) {
	for name, c := range map[string]struct {
		act func(*rig)
		how events.RunEnd
	}{
		"it exits":                 {(*rig).letGo, events.RunSucceeded},
		"its supervisor is killed": {func(r *rig) { r.kill(r.supervisorOf("a")) }, events.RunCut},
		"it is stopped":            {func(r *rig) { _, _ = r.Stop(r.t.Context(), "a") }, events.RunStopped},
		"it is stopped while its supervisor is suspended": {func(r *rig) {
			proc.Signal(syscall.SIGSTOP, r.supervisorOf("a"))
			_, _ = r.Stop(r.t.Context(), "a")
		}, events.RunStopped},
		"its supervisor and its folder are lost": {func(r *rig) {
			r.kill(r.supervisorOf("a"))
			livetest.Must(r.t, os.RemoveAll(r.box.BusHome))
		}, events.RunCut},
	} {
		t.Run(name, func(t *testing.T) {
			r := headless(t)
			r.install("setsid")
			r.start("a", r.worker(runaways+untilGo))
			r.start("other", r.worker(`echo $$ > other; exec sleep 1000`))
			left := r.runaways()
			c.act(r)
			r.ends(c.how)(r.Await(t.Context(), "a"))
			r.expect(proc.Ended, left...)
			r.expect(proc.Alive, r.process("other"))
		})
	}
}

func TestADescendantThatDropsTheMarkIsKnownByItsAncestors(t *testing.T) {
	r := headless(t)
	r.install("setsid", "prlimit")
	r.start("a", r.worker(`(prlimit --locks=unlimited setsid sh -c 'echo $$ > pid; exec sleep 1000' &); `+untilGo))
	left := r.process("pid")
	r.letGo()
	r.ends(events.RunSucceeded)(r.Await(t.Context(), "a"))
	r.expect(proc.Ended, left)
}

func TestADaemonAndSharedHelpersOutliveTheRunThatStartedThem(t *testing.T) {
	r := headless(t)
	r.install("setsid")
	livetest.Must(t, os.Symlink("/bin/sh", r.box.Path("bin", "gpg-agent")))
	worker := r.worker(`exec >/dev/null 2>&1
"$SELF" detach sh -c '(sleep 1000 & echo $! > tmux); echo $$ > daemon; exec sleep 1000'
(setsid gpg-agent -c 'sleep 1000 & echo $! > pinentry; echo $$ > agent; wait' &)
` + untilGo)
	worker.Job.Env = append(worker.Job.Env, "SELF="+r.self)
	r.start("a", worker)
	spared := []proc.ID{r.process("daemon"), r.process("tmux"), r.process("agent"), r.process("pinentry")}
	r.ends(events.RunStopped)(r.Stop(t.Context(), "a"))
	r.expect(proc.Alive, spared...)
}

func TestASupervisorThatCannotBeSeenIsNotTakenForDead(t *testing.T) {
	r := headless(t)
	livetest.Put(t, r.folder("a").file(claimFile), "")
	livetest.Must(t, r.folder("a").make())
	elsewhere := flock.New(r.folder("a").file(lockFile))
	livetest.Must(t, elsewhere.Lock())
	defer elsewhere.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if end, err := r.Stop(ctx, "a"); err == nil {
		t.Errorf("it has ended with %+v", end)
	}
}

// It is not parallel, since it takes away all of the process's descriptors.
func TestALookThatFailsIsNoDeath(t *testing.T) {
	r := newRig(t)
	r.start("a", r.worker(`echo $$ > pid; exec sleep 1000`))
	child := r.process("pid")
	livetest.Must(t, r.folder("b").make())
	var limit syscall.Rlimit
	livetest.Must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	livetest.Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	end, err := r.Await(ctx, "a")
	time.AfterFunc(100*time.Millisecond, func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) })
	r.run("b", r.command("true"), events.RunSucceeded)
	if r.expect(proc.Alive, child); err == nil {
		t.Errorf("it has ended with %+v", end)
	}
}
