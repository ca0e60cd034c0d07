//go:build live

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func inbound(value string) string { return `{"crossSessionInbound": "` + value + `"}` }

// wantInboxProblem requires show and doctor to name a cause, or with "" to see no problem.
func (r claudeRig) wantInboxProblem(cause string) {
	r.t.Helper()
	problem, doctor := string(r.show("worker").InboxProblem), r.start("doctor", "--json")().stdout
	if !strings.Contains(problem, cause) || (problem == "") != (cause == "") || strings.Contains(doctor, `"inbox_problem"`) != (cause != "") {
		r.t.Fatalf("want the inbox problem %q, got %q\n%s", cause, problem, doctor)
	}
}

// sendUntil sends messages until one gets the state, since the client takes a moment to read a changed file.
func (r claudeRig) sendUntil(state bus.ReceiptState) (receipt bus.Receipt) {
	r.t.Helper()
	livetest.Poll(r.t, 500*time.Millisecond, "a message to be "+string(state), func() bool {
		text := fmt.Sprintf("message %d", time.Now().UnixNano())
		receipt = decode[bus.Receipt](r.t, r.start("send", "worker", text, "--await-ack", "--return-on-waiting", "--no-retry", "--json")().stdout)
		return receipt.State == state
	})
	return receipt
}

func TestLiveAMessageThatARepositoryHoldsStaysHeldAndRunsOnce(t *testing.T) {
	r := newClaudeRig(t)
	// The session runs in a folder below the repository's root, and the local settings are at the root.
	root := r.Project
	livetest.Must(t, r.command("git", "init", "--quiet", root).Run())
	r.Project = filepath.Join(root, "sub")
	project, local := filepath.Join(r.Project, ".claude", "settings.json"), filepath.Join(root, ".claude", "settings.local.json")
	livetest.Put(t, project, inbound("hold"))
	livetest.Put(t, local, inbound("hold"))
	r.Settings(claudetest.Object{"crossSessionInbound": "refuse"})
	r.Start(claudetest.Options{Name: "worker", Args: []string{"--settings", inbound("accept")}})

	r.run(0, "send", "worker", "kept back", "--id", "kept")
	r.waitReceipt("kept", bus.Held)
	// The hold must outlast every wait after which ccbus gives up on a hold that ended without a record.
	r.run(4, "receipt", "kept", "--await-ack", "--timeout", "17s")
	r.killDaemon()
	livetest.Put(t, project, "{}")
	r.wantInboxProblem(local)
	if got := r.receipt("kept"); got.State != bus.Held || !strings.Contains(string(got.Detail), local) {
		t.Errorf("receipt: %+v", got)
	}

	livetest.Put(t, local, "{}")
	r.wantInboxProblem("")
	if got := r.waitReceipt("kept", bus.Acked); got.Attempts != 1 || len(r.Model.Requests("kept back")) != 1 {
		t.Errorf("receipt: %+v", got)
	}
}

func TestLiveSettingsThatTheClientSkipsAreNoInboxProblem(t *testing.T) {
	r := newClaudeRig(t)
	livetest.Put(t, filepath.Join(r.Project, ".claude", "settings.json"), inbound("refuse"))
	r.Start(claudetest.Options{Name: "worker", Args: []string{"--setting-sources", "user"}})
	r.wantInboxProblem("")
	r.sendOnce("hello")().want(t, 0)

	// Only the client knows that this file fails its schema.
	r.Settings(claudetest.Object{"crossSessionInbound": "refuse", "model": 5})
	livetest.WaitFor(t, "what the client does to count", func() bool {
		r.sendUntil(bus.Acked)
		return r.show("worker").InboxProblem == ""
	})
}

func TestLiveManagedSettingsOutrankTheUsers(t *testing.T) {
	r := newClaudeRig(t)
	// The client and the daemon each see the sandbox's policy in a private /etc.
	policy, private := r.box.Path("etc", "claude-code"), r.box.Path("private")
	livetest.Put(t, filepath.Join(policy, "managed-settings.json"), inbound("hold"))
	dropIn := filepath.Join(policy, "managed-settings.d", "10-inbound.json")
	livetest.Put(t, dropIn, inbound("accept"))
	script := func(path, body string) { livetest.Must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700)) }
	script(private, fmt.Sprintf(`exec unshare --map-root-user --mount sh -ec 'mount -t overlay -o lowerdir=%s:/etc overlay /etc
		mount --bind %s /etc/claude-code; exec "$@"' sh "$@"`, filepath.Dir(policy), policy))
	if o := r.launch(r.command(private, "true"))(); o.code != 0 {
		t.Skipf("this system gives no private mount namespace: %s", o.stderr)
	}
	script(r.box.Path("claude"), fmt.Sprintf(`exec %s %s "$@"`, private, r.Program))
	r.Program = r.box.Path("claude")
	r.Settings(claudetest.Object{"crossSessionInbound": "refuse"})
	r.worker()
	r.launch(r.command(private, r.path, "ls"))().want(t, 0)

	r.wantInboxProblem("")
	r.sendOnce("hello")().want(t, 0)
	livetest.Must(t, os.Remove(dropIn))
	r.wantInboxProblem("/etc/claude-code/managed-settings.json")
	if held := r.sendUntil(bus.Held); !held.NeedsPerson {
		t.Errorf("receipt: %+v", held)
	}
}

func TestLiveABarrierIsEnforcedOnlyWhereTheProcessRunsTheHook(t *testing.T) {
	r := newClaudeRig(t)
	r.setUp("claude")
	want := func(session, when string, enforced bool) {
		t.Helper()
		if result := decode[bus.BarrierResult](t, r.run(0, "barrier", session, "--json")); result.Enforced != enforced {
			t.Errorf("%s, enforced is %v", when, result.Enforced)
		}
		r.run(0, "unseal", session)
	}
	worker := r.worker()
	for _, args := range [][]string{{"--safe-mode"}, {"--setting-sources", "project,local"}} {
		other := r.Start(claudetest.Options{Args: args})
		r.run(0, "send", other.ID(), "hello", "--await-ack")
		want(other.ID(), "under "+args[0], false)
		other.Kill()
	}
	livetest.WaitFor(t, "the worker to be enforced before any prompt", func() bool {
		defer r.run(0, "unseal", "worker")
		return decode[bus.BarrierResult](t, r.run(0, "barrier", "worker", "--json")).Enforced
	})
	worker.Clear()
	r.killDaemon()
	want(worker.ID(), "after /clear and a crash of the daemon", true)

	local := filepath.Join(r.Project, ".claude", "settings.local.json")
	livetest.Put(t, local, `{"disableAllHooks": true}`)
	want(worker.ID(), "with disableAllHooks", false)
	livetest.Put(t, local, `{"disableAllHooks": false}`)
	want(worker.ID(), "with hooks on again", true)
	r.Settings(claudetest.Object{"hooks": claudetest.Hook("UserPromptSubmit", r.box.Path("moved", "ccbus")+" hook claude")})
	want(worker.ID(), "with the hook's program missing", false)
}

func TestLiveRepliesAndRefusalsArriveWhereverTheClientsSocketIs(t *testing.T) {
	t.Parallel()
	for name, odd := range map[string]string{"long": "", "long and escaped": "a b+é"} {
		t.Run(name, func(t *testing.T) {
			r := newClaudeRig(t)
			// The client's socket just fits, whatever its pid. The client would put a longer one in the machine's /tmp.
			const longest = 103 - len("/cc-socks/1234567.sock")
			dir := (r.box.Path(odd+"r") + strings.Repeat("r", longest))[:longest]
			livetest.Must(t, os.Mkdir(dir, 0o700))
			worker := r.worker("XDG_RUNTIME_DIR=" + dir)
			r.Model.Route(replyToSender(worker.ID(), "it is 7411"))
			r.run(0, "send", "worker", "which port?", "--id", "port", "--await-ack")
			r.waitReceiptUntil("port", "have the reply", func(got bus.Receipt) bool { return len(got.Replies) == 1 })

			// A refusal leaves no record, so without the socket the message would only be given up as never shown.
			r.Settings(claudetest.Object{"crossSessionInbound": "refuse"})
			refused := r.sendUntil(bus.Nacked)
			if log := r.run(0, "log", "worker", "--json"); refused.Reason != bus.ReasonRefused || strings.Contains(log, "never_shown") {
				t.Errorf("the refusal was not heard: %+v", refused)
			}
		})
	}
}
