package proc

import (
	"os"
	"os/signal"
	"slices"

	gopsutil "github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// AdoptOrphans makes this process the parent of its descendants' orphans, and returns the test for one. A child
// in another session is none: it is a daemon, such as ccbus's own, that is meant to outlive its parent.
func AdoptOrphans() func(pid int) bool {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // If this fails, no orphan comes here.
	own, _ := unix.Getsid(0)                                // It cannot fail for the caller's own.
	return func(pid int) bool {
		session, err := unix.Getsid(pid)
		return err == nil && session == own
	}
}

// ReapOrphans reaps each child that ends, but for this process's own, until stop is called. An
// orphan would otherwise stay as a zombie, and a script that waits for it to go would wait for ever.
func ReapOrphans(own ...int) (stop func()) {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGCHLD)
	go func() {
		for more := true; more; _, more = <-ended {
			pids, _ := gopsutil.Pids() // Without a list, the next signal tries again.
			for _, pid := range pids {
				if !slices.Contains(own, int(pid)) {
					_, _ = unix.Wait4(int(pid), nil, unix.WNOHANG, nil) // It fails for one that is no child.
				}
			}
		}
	}()
	return func() {
		signal.Stop(ended)
		close(ended)
	}
}
