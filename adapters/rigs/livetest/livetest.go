// Package livetest has the helpers that all rigs and tests share: a sandbox, files, ways
// to wait, and for a real client the pinned program, a terminal and the parts of a mock
// model. Install needs npm and Terminal needs tmux; without them the test fails, and is not skipped.
//
// Its functions report failure with t.Fatal, so call them from the test's own
// goroutine. It is not a stable API.
package livetest

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
)

// Timeout bounds every wait. It allows for a slow and busy machine.
const Timeout = 2 * time.Minute

// Must fails the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WaitFor polls until done returns true. what completes "timed out waiting for".
func WaitFor(t testing.TB, what string, done func() bool) {
	t.Helper()
	Poll(t, 25*time.Millisecond, what, done)
}

// Poll is WaitFor at a chosen interval.
func Poll(t testing.TB, interval time.Duration, what string, done func() bool) {
	t.Helper()
	if !eventually(Timeout, interval, done) {
		t.Fatalf("timed out waiting for %s", what)
	}
}

func eventually(limit, interval time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(interval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Sandbox returns a throw-away home that is removed when the test ends. The test fails
// if a process in the sandbox has reported a data race.
func Sandbox(t testing.TB) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.New()
	Must(t, err)
	t.Cleanup(func() {
		if err := box.Races(); err != nil {
			t.Error(err)
		}
		// A client's children can write for a moment after it has gone.
		WaitFor(t, "the removal of "+box.Home, func() bool { return box.Close() == nil })
	})
	return box
}

// Gate keeps a model reply or a shell command waiting until the test opens it,
// or ends.
type Gate struct {
	t      testing.TB
	file   string
	opened chan struct{}
	once   sync.Once
}

// NewGate returns a closed gate.
func NewGate(t testing.TB, box *sandbox.Sandbox) *Gate {
	t.Helper()
	f, err := os.CreateTemp(box.TempDir, "gate")
	Must(t, err)
	Must(t, f.Close())
	g := &Gate{t: t, file: f.Name(), opened: make(chan struct{})}
	t.Cleanup(g.Open)
	return g
}

// Open lets everything that waits go on. It is safe to call twice.
func (g *Gate) Open() {
	g.once.Do(func() {
		close(g.opened)
		Must(g.t, os.Remove(g.file))
	})
}

// Pass waits until the gate opens, and returns false if ctx ends first. A nil gate is open.
// Pass may be called from any goroutine.
func (g *Gate) Pass(ctx context.Context) bool {
	if g == nil {
		return true
	}
	select {
	case <-g.opened:
		return true
	case <-ctx.Done():
		return false
	}
}

// Command returns a shell command that runs until the gate opens.
func (g *Gate) Command() string { return "while test -e " + g.file + "; do sleep 0.1; done" }
