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

func TestHeadlessGetsItsInputAndItsVariables(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	h := shell(t, `{ cat; echo "|$KEPT|$SET|$TMPDIR"; } >out`)
	h.Env = append(h.Env, "KEPT=1", "SET=old")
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

func TestHeadlessIsFoundOnTheSendersPathAndThenTheDaemons(t *testing.T) {
	senders, daemons, neither := t.TempDir(), t.TempDir(), t.TempDir()
	t.Chdir(neither)
	for _, dir := range []string{senders, daemons, neither} {
		if err := os.WriteFile(filepath.Join(dir, "client"), []byte("#!/bin/sh\necho \""+dir+" $PATH\" >out"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]string{senders: senders + " " + senders, "": daemons + " " + daemons, ".:/nowhere": daemons + " .:/nowhere"} {
		h := Headless{Command: "client", Dir: t.TempDir(), Env: []string{"PATH=" + daemons}, Path: path}
		err := h.Run(t.Context())
		if got, _ := os.ReadFile(filepath.Join(h.Dir, "out")); err != nil || string(got) != want+"\n" {
			t.Errorf("with the PATH %q it printed %q (%v), want %q", path, got, err, want)
		}
	}
	if err := (Headless{Command: "client", Env: []string{}}).Run(t.Context()); !errors.Is(err, ErrNotDelivered) || !strings.Contains(err.Error(), "PATH") {
		t.Errorf("with no program: %v", err)
	}
}

func TestHeadlessKeepsAKeyOutOfItsError(t *testing.T) {
	h := shell(t, `echo "$API_KEY is not valid" >&2; exit 1`)
	h.Env = append(h.Env, "API_KEY=dummy-key-123")
	if err := h.Run(t.Context()); err == nil || !strings.HasSuffix(err.Error(), ": $API_KEY is not valid") {
		t.Errorf("it said %v", err)
	}
}

func TestHeadlessKeepsAProxysPasswordOutOfItsError(t *testing.T) {
	h := shell(t, `echo "cannot reach $https_proxy" >&2; exit 1`)
	h.Env = append(h.Env, "https_proxy=http://me:dummy@127.0.0.1:9")
	if err := h.Run(t.Context()); err == nil || !strings.HasSuffix(err.Error(), ": cannot reach $https_proxy") {
		t.Errorf("it said %v", err)
	}
}

func TestAHostedRunWaitsUntilItIsLetGo(t *testing.T) {
	h := shell(t, `touch up; cat; touch down`)
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(h.Dir, name))
		return err == nil
	}
	ctx, letGo := context.WithCancel(t.Context())
	err := h.Host(ctx, func() bool { return has("up") }, func() error {
		defer letGo()
		if !has("up") || has("down") {
			t.Error("the message went to a run that was not waiting for it")
		}
		return nil
	})
	if errors.Is(err, ErrNotDelivered) {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); !has("down"); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the run was left waiting")
		}
	}
}

func TestAHostedRunThatGetsNoMessageIsOverWhenHostReturns(t *testing.T) {
	never, unreached := func() bool { return false }, func() error { return errors.New("it was delivered") }
	if err := shell(t, "echo no such session >&2").Host(t.Context(), never, unreached); !errors.Is(err, ErrNotDelivered) || !strings.Contains(err.Error(), "no such session") {
		t.Errorf("a run that ended first: %v", err)
	}
	h := shell(t, "cat; touch down")
	ctx, stop := context.WithCancel(t.Context())
	stop()
	err := h.Host(ctx, never, unreached)
	if _, left := os.Stat(filepath.Join(h.Dir, "down")); !errors.Is(err, ErrNotDelivered) || left != nil {
		t.Errorf("at a stop: %v, %v", err, left)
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
	h.Stdin = "the message"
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
