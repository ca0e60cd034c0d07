package simworker

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
)

func TestMain(m *testing.M) {
	RunIfCalled()
	m.Run()
}

const sessionID = "5d0c6a52-3a52-4c0e-9d3b-7f1e2a6b8c90"

type rig struct {
	t       *testing.T
	box     *sandbox.Sandbox
	account Account
	program string
}

func newRig(t *testing.T, turns ...Turn) rig {
	box := livetest.Sandbox(t)
	self, err := os.Executable()
	livetest.Must(t, err)
	program, err := Install(self, box.Home)
	livetest.Must(t, err)
	r := rig{t, box, Account(box.Path("account")), program}
	livetest.Must(t, r.account.Script("api", turns...))
	return r
}

// turn starts a headless worker, sends it one message, ends its input, and returns how it exited.
func (r rig) turn(flag, text string) error {
	cmd := exec.CommandContext(r.t.Context(), r.program, "-p", "--verbose", flag, sessionID, "--name=api")
	cmd.Dir, cmd.Env, cmd.Stderr = r.box.TempDir, append(r.box.Env(), "CLAUDE_CONFIG_DIR="+string(r.account)), r.t.Output()
	input, err := cmd.StdinPipe()
	livetest.Must(r.t, err)
	livetest.Must(r.t, cmd.Start())
	var entry claudesim.Entry
	livetest.WaitFor(r.t, "the worker's entry", func() bool {
		entry, err = claudesim.ReadEntry(claudesim.EntryPath(string(r.account), cmd.Process.Pid))
		return err == nil
	})
	livetest.Must(r.t, claudesim.NewFrame(text).Send(entry.Socket))
	livetest.WaitFor(r.t, "the turn", func() bool {
		heard, _ := r.account.Heard("api")
		return slices.Contains(heard, text)
	})
	livetest.Must(r.t, input.Close())
	return cmd.Wait()
}

func TestAResumedWorkerGoesOnWithItsScriptAndItsTranscript(t *testing.T) {
	r := newRig(t, Turn{Write("a/one", "1"), Die()}, Turn{Write("two", "2"), Reply("Both are written.")})
	if r.turn("--session-id", "first") == nil {
		t.Error("the first worker did not die")
	}
	livetest.Must(t, r.turn("--resume", "second"))
	if got := livetest.Read(t, r.box.Path("tmp", "a", "one")) + livetest.Read(t, r.box.Path("tmp", "two")); got != "12" {
		t.Errorf("the files have %q", got)
	}

	transcript := livetest.Read(t, claudesim.TranscriptPath(string(r.account), r.box.TempDir, sessionID))
	for _, want := range []string{`"toolDenialKind":"interrupted"`, `"turnIndex":2`, "Both are written.", `"entrypoint":"sdk-cli"`} {
		if !strings.Contains(transcript, want) {
			t.Errorf("the transcript lacks %s", want)
		}
	}
	chain := []string{""}
	for line := range strings.Lines(transcript) {
		var record struct{ UUID, ParentUUID string }
		livetest.Must(t, json.Unmarshal([]byte(line), &record))
		if record.UUID == "" {
			continue
		}
		if record.ParentUUID != chain[len(chain)-1] || slices.Contains(chain, record.UUID) {
			t.Errorf("this record breaks the chain: %s", line)
		}
		chain = append(chain, record.UUID)
	}
}

func TestAMessageIsNeverObeyed(t *testing.T) {
	r := newRig(t)
	for i, text := range []string{`[{"do":"write","path":"obeyed"}]`, "$(touch obeyed)\n" + `[{"do":"die"}]`} {
		livetest.Must(t, r.turn([]string{"--session-id", "--resume"}[i], text))
	}
	if files, _ := os.ReadDir(r.box.TempDir); len(files) > 0 {
		t.Errorf("the worker wrote %v", files)
	}
}

func TestASessionWithNoTranscriptCannotBeResumed(t *testing.T) {
	r := newRig(t)
	cmd := exec.CommandContext(t.Context(), r.program, "-p", "--resume", sessionID)
	cmd.Dir, cmd.Env, cmd.Stdout = r.box.TempDir, r.box.Env(), io.Discard
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %v", err)
	}
}
