package proc

import (
	"context"
	"os"

	"golang.org/x/sys/unix"
)

// awaitExit blocks until the process may have ended or ctx is done. It returns
// at once if the kernel gives no pidfd.
func awaitExit(ctx context.Context, id ID) {
	fd, err := unix.PidfdOpen(id.PID, 0)
	if err != nil {
		return
	}
	// Go's poller takes the descriptor only if it does not block.
	err = unix.SetNonblock(fd, true)
	pidfd := os.NewFile(uintptr(fd), "pidfd")
	defer pidfd.Close()
	// Checked after the open, so that the pidfd is known to be this process's.
	if err != nil || Check(id).State == Ended {
		return
	}
	conn, err := pidfd.SyscallConn()
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { _ = pidfd.Close() })()
	_ = conn.Read(func(fd uintptr) bool {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready > 0 || err != nil
	})
}
