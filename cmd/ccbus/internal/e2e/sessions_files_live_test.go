//go:build live

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// settled waits until a message is final, and fails at once if ccbus is about to make more than that many attempts.
func (r claudeRig) settled(id string, attempts int) bus.Receipt {
	r.t.Helper()
	return r.waitReceiptUntil(id, "be final", func(receipt bus.Receipt) bool {
		if receipt.Attempts > attempts || receipt.Attempts == attempts && receipt.State == bus.Retrying && !receipt.RetryAt.IsZero() {
			r.t.Fatalf("%s goes again: %+v", id, receipt)
		}
		return receipt.State.Final()
	})
}

func (r claudeRig) wantAcked(id string, attempts int, reply string) bus.Receipt {
	r.t.Helper()
	receipt := r.settled(id, attempts)
	if receipt.State != bus.Acked || receipt.Attempts != attempts || string(receipt.Reply) != reply {
		r.t.Fatalf("%s is not acked with %q at attempt %d: %+v", id, reply, attempts, receipt)
	}
	return receipt
}

// wantPromptedOnce requires that the model was given a text once, and has it once in its context.
func (r claudeRig) wantPromptedOnce(text string) {
	r.t.Helper()
	requests := r.Model.Requests(text)
	if len(requests) == 0 || strings.Count(requests[len(requests)-1].Text, text) != 1 {
		r.t.Errorf("the model was not given %q exactly once, in %d requests", text, len(requests))
	}
}

// copyFolder copies as cp -r does, which gives every file a new time.
func copyFolder(t *testing.T, from, to string) {
	t.Helper()
	livetest.Must(t, os.CopyFS(to, os.DirFS(from)))
}

func TestLiveASessionIsFollowedIntoASecondAccount(t *testing.T) {
	r := newClaudeRig(t)
	second := r.Account("second")
	r.env = append(r.env, "CCBUS_CLAUDE_DIRS="+r.ConfigDir+string(filepath.ListSeparator)+second.ConfigDir)
	worker := r.worker()
	r.Model.Script(claudetest.UsageLimit(time.Now().Add(2*time.Hour)), claudetest.Text("migrated"))
	r.run(0, "send", "worker", "migrate the table", "--id", "migrate")
	r.waitReceipt("migrate", bus.Retrying)
	stale := worker.TranscriptPath()
	worker.Exit()

	copyFolder(t, filepath.Join(r.ConfigDir, "projects"), filepath.Join(second.ConfigDir, "projects"))
	// A sync tool or a backup touches the file that was left behind.
	livetest.Must(t, os.Chtimes(stale, time.Time{}, time.Now().Add(time.Hour)))
	worker.ResumeIn(second)
	r.wantAcked("migrate", 2, "migrated")
	if requests := r.Model.Requests(""); len(requests) != 2 {
		t.Errorf("the model got %d requests", len(requests))
	}
}

func TestLiveACopiedProjectFolderChangesNothing(t *testing.T) {
	r := newClaudeRig(t)
	worker := r.worker()
	r.sendOnce("warm up")().want(t, 0)
	folder := filepath.Dir(worker.TranscriptPath())
	copyFolder(t, folder, folder+"-backup")
	livetest.Must(t, os.WriteFile(filepath.Join(folder, worker.ID()+"-LAPTOP7.jsonl"), worker.Transcript(), 0o600))
	if all := r.allSessions(); len(all) != 1 {
		t.Errorf("sessions: %+v", all)
	}

	r.Model.Script(claudetest.Text("built"))
	if reply := r.run(0, "send", "worker", "build it", "--await-ack", "--no-retry"); reply != "built" {
		t.Errorf("the reply is %q", reply)
	}
}

func TestLiveAQueuedMessageFollowsABranch(t *testing.T) {
	r := newClaudeRig(t)
	worker := r.worker()
	original, gate := worker.ID(), r.Gate()
	r.Model.Script(claudetest.Text("first").After(gate), claudetest.Text("in the branch"))
	worker.Type("think it over")
	r.Model.WaitRequest("think it over")
	worker.Type("/branch")
	worker.WaitTranscript(`"content":"/branch"`)
	r.run(0, "send", "worker", "check the logs", "--steer", "--id", "logs")
	r.waitReceipt("logs", bus.Queued)
	gate.Open()
	worker.WaitScreen("in the branch")

	s := r.waitSession(original, "the original to be gone", func(s bus.Session) bool { return s.ExecutionState == bus.Gone })
	if s.QueuedMessagesCount != 0 || s.SupersededBy != "" || s.UnansweredCount != 0 {
		t.Fatalf("the original would run it again when it is resumed: %+v", s)
	}
	if got := r.wantAcked("logs", 1, "in the branch"); string(got.SessionID) != worker.ID() || worker.ID() == original {
		t.Errorf("receipt: %+v", got)
	}
	r.wantPromptedOnce("check the logs")
}

func TestLiveATranscriptDeletedInMidTurnRunsNothingAgain(t *testing.T) {
	r := newClaudeRig(t)
	worker := r.worker()
	r.sendOnce("warm up")().want(t, 0)
	gate := r.Gate()
	r.Model.Script(claudetest.Bash(gate.Command()), claudetest.Text("tidied"))
	r.run(0, "send", "worker", "tidy up", "--id", "tidy")
	worker.WaitTranscript("while test -e")
	r.waitReceipt("tidy", bus.Processing)
	livetest.Must(t, os.Remove(worker.TranscriptPath()))
	gate.Open()
	// The client writes the rest of the turn to a new file, which need not link to the records that ccbus has read.
	if got := r.settled("tidy", 1); got.Reply != "tidied" && got.Reason != bus.ReasonUnconfirmed {
		t.Errorf("receipt: %+v", got)
	}
	r.wantPromptedOnce("tidy up")
}

func TestLiveAMessageGoesOnceToASessionWithNoTranscript(t *testing.T) {
	t.Parallel()
	wantUnconfirmed := func(r claudeRig) {
		r.t.Helper()
		if got := r.settled("once", 1); got.Reason != bus.ReasonUnconfirmed {
			r.t.Errorf("receipt: %+v", got)
		}
		r.wantPromptedOnce("rotate the keys")
	}
	t.Run("history is off", func(t *testing.T) {
		r := newClaudeRig(t)
		r.worker("CLAUDE_CODE_SKIP_PROMPT_HISTORY=1")
		r.run(0, "send", "worker", "rotate the keys", "--id", "once")
		wantUnconfirmed(r)
	})
	t.Run("it cannot be written", func(t *testing.T) {
		r := newClaudeRig(t)
		livetest.Must(t, os.WriteFile(filepath.Join(r.ConfigDir, "projects"), nil, 0o600))
		r.worker()
		r.run(0, "send", "worker", "rotate the keys", "--id", "once")
		wantUnconfirmed(r)
	})
	t.Run("a run with no persistence", func(t *testing.T) {
		r := newClaudeRig(t)
		gate := r.Gate()
		r.Model.Script(claudetest.Text("first").After(gate))
		cmd := r.Command(claudetest.Options{Name: "worker"}, "-p", "--no-session-persistence", "a script's prompt")
		run := r.launch(cmd)
		r.Model.WaitRequest("a script's prompt")
		livetest.WaitFor(t, "its inbox", func() bool {
			entry, _ := claudesim.ReadEntry(claudesim.EntryPath(r.ConfigDir, cmd.Process.Pid))
			return entry.Socket != "" && entry.Name == "worker"
		})
		r.run(0, "send", "worker", "rotate the keys", "--id", "once")
		r.waitReceiptUntil("once", "be delivered", func(got bus.Receipt) bool { return got.Attempts == 1 })
		gate.Open()
		run().want(t, 0)
		// Nothing shows whether the run took the message before it exited.
		if got := r.settled("once", 1); got.Reason != bus.ReasonUnconfirmed {
			t.Errorf("receipt: %+v", got)
		}
	})
}
