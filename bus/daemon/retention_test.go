package daemon_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// expireAt restarts the daemon so that it erases what was logged before a time, and perhaps a moment more.
func (r *rig) expireAt(before time.Time) {
	r.t.Helper()
	r.Stop()
	time.Sleep(2 * time.Millisecond)
	r.Options.Config.Retention = time.Since(before)
	r.Restart()
	r.Options.Config.Retention = time.Hour
	r.Restart()
}

// namedThread gives Codex a thread with two prompts that ccbus reads at once, and a name that is neither.
func (r *rig) namedThread() (*codexsim.Thread, []bus.Receipt) {
	r.t.Helper()
	r.Stop()
	thread := codexsim.Start(r.t, r.box)
	for _, prompt := range []string{"SECRET-PROMPT", "go on"} {
		thread.Type(prompt)
		thread.Reply("done")
	}
	livetest.Must(r.t, os.WriteFile(r.box.Path(".codex", "session_index.jsonl"), fmt.Appendf(nil, `{"id":%q,"thread_name":"SECRET-NAME"}`+"\n", thread.ID), 0o600))
	r.Restart()
	r.drained("SECRET-NAME")
	receipts, err := r.Client.Receipts(r.ctx, thread.ID)
	livetest.Must(r.t, err)
	return thread, receipts
}

func TestAPrivateNameLastsWhileItsSessionIsInUse(t *testing.T) {
	r := newRig(t)
	thread, _ := r.namedThread()
	r.expireAt(time.Now())
	r.drained("SECRET-NAME")
	thread.Kill()
	_, err := r.Client.Wait(r.ctx, bus.WaitRequest{Session: thread.ID, Until: bus.UntilGone})
	livetest.Must(t, err)
	r.expireAt(time.Now())
	r.staysErased(thread.ID, []string{"SECRET"})
	r.Restart()
	thread.Load()
	livetest.WaitFor(t, "the name to come back", func() bool { return r.picture().Sessions[0].Name == "SECRET-NAME" })
	r.drained("SECRET-NAME")
	r.WantOnDisk(false, "after the session's return", "SECRET-PROMPT")
}

func TestNothingPutsOffTheRetention(t *testing.T) {
	t.Parallel()
	for name, act := range map[string]func(r *rig, last bus.MessageID) error{
		"forgetting another prompt": func(r *rig, last bus.MessageID) error {
			_, err := r.Client.Forget(r.ctx, bus.ForgetRequest{IDs: []bus.MessageID{last}})
			return err
		},
		"a rescan": func(r *rig, _ bus.MessageID) error {
			_, err := r.Client.Rebuild(r.ctx, bus.RebuildRequest{Rescan: true})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			_, receipts := r.namedThread()
			logged := time.Now()
			time.Sleep(2 * time.Second) // A start erases as much more as it takes time.
			livetest.Must(t, act(r, receipts[1].MessageID))
			r.expireAt(logged)
			r.WantOnDisk(false, "at the start", "SECRET-PROMPT")
		})
	}
}

func TestTheFirstPromptIsStillKnownAfterAnotherIsForgotten(t *testing.T) {
	r := newRig(t)
	thread, receipts := r.namedThread()
	thread.Type("a later one")
	thread.Reply("done")
	r.drained(thread.ID)
	for _, receipt := range []bus.Receipt{receipts[1], receipts[0]} {
		_, err := r.Client.Forget(r.ctx, bus.ForgetRequest{IDs: []bus.MessageID{receipt.MessageID}})
		livetest.Must(t, err)
	}
	r.staysErased(thread.ID, []string{"SECRET"})
}
