package proc

import (
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"testing"
)

// A child with a count replaces itself that often, each time from another thread than its first, and then makes a file.
func init() {
	if os.Getenv(childVariable) == "" || len(os.Args) != 3 {
		return
	}
	runtime.LockOSThread()
	beforeReading = func() {
		left, _ := strconv.Atoi(os.Args[1])
		if left == 0 {
			_ = os.WriteFile(os.Args[2], nil, 0o600)
			return
		}
		go func() {
			panic(syscall.Exec(os.Args[0], []string{os.Args[0], strconv.Itoa(left - 1), os.Args[2]}, os.Environ()))
		}()
		select {}
	}
}

func TestAProcessThatReplacesItselfHasNotEnded(t *testing.T) {
	done := t.TempDir() + "/done"
	c := startChild(t, "60", done)
	var lookers sync.WaitGroup
	for range 2 {
		lookers.Go(func() {
			for _, err := os.Stat(done); err != nil; _, err = os.Stat(done) {
				if v := Check(c.id); v.State == Ended {
					t.Error(v.Why)
					return
				}
			}
		})
	}
	lookers.Wait()
}
