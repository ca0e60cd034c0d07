// Package livetest has what tests of any real client need: the pinned program,
// a terminal to run it in, and ways to wait. It needs npm and tmux, and fails
// the test without them rather than skipping it.
//
// Its functions report failure with t.Fatal, so call them from the test's own
// goroutine. It is not a stable API.
package livetest

import (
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

// Poll is WaitFor at a chosen interval, for measurements.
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

// Sandbox returns a throw-away home that is removed when the test ends.
func Sandbox(t testing.TB) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.New()
	Must(t, err)
	t.Cleanup(func() {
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

// Opened returns a channel that Open closes.
func (g *Gate) Opened() <-chan struct{} { return g.opened }

// Command returns a shell command that runs until the gate opens.
func (g *Gate) Command() string { return "while test -e " + g.file + "; do sleep 0.1; done" }
