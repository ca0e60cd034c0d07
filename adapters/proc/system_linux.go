package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// tick is USER_HZ, which is 100 on every architecture that Go supports.
const tick = 10 * time.Millisecond

// ownDomain is read as the program starts, when it is sure to have a descriptor to spare.
var ownDomain = domain()

var here = system{domain: func() string { return ownDomain }, clock: linuxClock{}, inspect: inspect}

// domain leaves empty a part that cannot be read, as Claude Code does.
func domain() string {
	machine, _ := os.ReadFile("/etc/machine-id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return fmt.Sprintf("linux:%s:%s", bytes.TrimSpace(machine), namespace)
}

// inspect looks twice at a zombie. A thread that replaces its process first ends the thread
// that had the pid, and a reading that began before then shows that dead thread.
func inspect(pid int) (process, error) {
	if p, err := readStat(pid); err != nil || !p.zombie {
		return p, err
	}
	return readStat(pid)
}

func readStat(pid int) (process, error) {
	stat, err := os.ReadFile(procPath(pid, "stat"))
	if err == nil {
		return parseStat(string(stat))
	}
	// /proc may hide a process, not be mounted, or be out of reach for want of a descriptor. Signal 0 shows whether the pid is free.
	if errors.Is(err, unix.ESRCH) || errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
		return process{}, ErrNoProcess
	}
	return process{}, err
}

func parseStat(stat string) (process, error) {
	// Field numbers are those of proc_pid_stat(5). The name, field 2, is in
	// brackets and may hold anything.
	const state, parent, threads, start = 3, 4, 20, 22
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= start-state {
		return process{}, errors.New("its stat file has too few fields")
	}
	field := func(n int) string { return fields[n-state] }
	ppid, parentErr := strconv.Atoi(field(parent))
	ticks, startErr := strconv.ParseInt(field(start), 10, 64)
	// The state is the first thread's, which other threads may outlive.
	lastThread := field(threads) == "0" || field(threads) == "1"
	zombie := field(state) == "X" || field(state) == "Z" && lastThread
	return process{parent: ppid, start: ticks, zombie: zombie}, errors.Join(parentErr, startErr)
}

// BootTime returns when the machine booted. It moves when the clock is set.
func BootTime() (time.Time, error) {
	// The btime of /proc/stat is whole seconds, too coarse to order a process's
	// start against its first record.
	var now, up unix.Timespec
	if err := errors.Join(unix.ClockGettime(unix.CLOCK_REALTIME, &now), unix.ClockGettime(unix.CLOCK_BOOTTIME, &up)); err != nil {
		return time.Time{}, fmt.Errorf("read the boot time: %w", err)
	}
	return time.Unix(0, now.Nano()-up.Nano()).Truncate(tick), nil
}

func wallTime(start int64) (time.Time, error) {
	boot, err := BootTime()
	if err != nil {
		return time.Time{}, err
	}
	return boot.Add(time.Duration(start) * tick), nil
}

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
