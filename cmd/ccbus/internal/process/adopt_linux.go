package process

import "golang.org/x/sys/unix"

// adoptOrphans makes this process the parent of its descendants' orphans, and returns the test for one. A child
// in another session is none: it is a daemon, such as ccbus's own, that is meant to outlive its parent.
func adoptOrphans() func(pid int) bool {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // If this fails, no orphan comes here.
	own, _ := unix.Getsid(0)                                // It cannot fail for the caller's own.
	return func(pid int) bool {
		session, err := unix.Getsid(pid)
		return err == nil && session == own
	}
}
