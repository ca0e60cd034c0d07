//go:build unix

package adapters

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func shell(t *testing.T, script string) Headless {
	return Headless{Command: "/bin/sh", Args: []string{"-c", script}, Dir: t.TempDir(), Env: []string{"PATH=" + os.Getenv("PATH")}}
}

func TestHeadlessGetsItsInputAndNoSessionsIdentity(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	h := shell(t, `{ cat; echo "|$KEPT|$SET|$CLAUDECODE$CLAUDE_CODE_MESSAGING_TOKEN$CODEX_THREAD_ID"; } >out`)
	h.Env = append(h.Env, "KEPT=1", "SET=old", "CLAUDECODE=1", "CLAUDE_CODE_MESSAGING_TOKEN=t", "CODEX_THREAD_ID=c")
	h.Set, h.Stdin = []string{"SET=new"}, "$(false) --flag"
	if err := h.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(filepath.Join(h.Dir, "out")); string(got) != "$(false) --flag|1|new|\n" {
		t.Errorf("it saw %q", got)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestHeadlessIsNotDeliveredOnlyIfItNeverRan(t *testing.T) {
	missing := shell(t, "")
	missing.Dir = filepath.Join(missing.Dir, "removed")
	if err := missing.Run(t.Context()); !errors.Is(err, ErrNotDelivered) {
		t.Errorf("with no folder: %v", err)
	}
	err := shell(t, "echo not logged in >&2; exit 1").Run(t.Context())
	if err == nil || errors.Is(err, ErrNotDelivered) || !strings.Contains(err.Error(), "not logged in") {
		t.Errorf("a run that failed: %v", err)
	}
}

func TestHeadlessOutlivesItsContext(t *testing.T) {
	h := shell(t, `until [ -e go ] || [ ! -d "$PWD" ]; do sleep 0.05; done; cat >part && mv part out`)
	h.Stdin = "the letter"
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := h.Run(ctx); !errors.Is(err, context.Canceled) || errors.Is(err, ErrNotDelivered) {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(h.Dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		got, err := os.ReadFile(filepath.Join(h.Dir, "out"))
		if string(got) == h.Stdin {
			return
		}
		if err == nil || time.Now().After(deadline) {
			t.Fatalf("it read %q (%v)", got, err)
		}
	}
}
