package codex

import (
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

func TestAProbeTellsAHiddenLockAndWaitsForCodex(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	lock, coordination := flock.New(filepath.Join(dir, "thread.lock")), flock.New(filepath.Join(dir, coordinationLock))
	want := func(state lockState) {
		t.Helper()
		if got, err := probe(lock.Path()); got != state || (err != nil) != (state == lockUnreadable) {
			t.Errorf("the probe gave %d, want %d: %v", got, state, err)
		}
	}
	livetest.Must(t, lock.Lock())
	want(lockHidden)
	livetest.Must(t, lock.Unlock())
	want(lockFree)
	livetest.Must(t, coordination.RLock())
	want(lockUnreadable)
	livetest.Must(t, coordination.Unlock())
}
