package proc

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/gofrs/flock"
)

func TestLockHolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	expect := func(when string, want Lock) {
		t.Helper()
		if got, err := LockHolder(path); err != nil || got != want {
			t.Errorf("%s: %+v, %v; want %+v", when, got, err, want)
		}
	}
	expect("with no file", Lock{})

	lock := flock.New(path)
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	held := Lock{Held: true}
	if runtime.GOOS == "linux" {
		held.PID = os.Getpid()
	}
	expect("while it is held", held)
	expect("having been asked", held)

	if err := lock.Unlock(); err != nil {
		t.Fatal(err)
	}
	expect("once it is released", Lock{})
}
