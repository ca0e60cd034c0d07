package proc

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var here = system{domain: sync.OnceValue(domain), clock: windowsClock{}, inspect: inspect}

func domain() string {
	host, _ := os.Hostname()
	return "win32:" + strings.ToLower(host)
}

func inspect(pid int) (process, error) {
	handle, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, uint32(pid))
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		return process{}, ErrNoProcess
	} else if err != nil {
		return process{}, err
	}
	defer windows.CloseHandle(handle) //nolint:errcheck // nothing was written through it

	var created, exited, kernel, user windows.Filetime
	var basic windows.PROCESS_BASIC_INFORMATION
	event, err := windows.WaitForSingleObject(handle, 0)
	err = errors.Join(err,
		windows.GetProcessTimes(handle, &created, &exited, &kernel, &user),
		windows.NtQueryInformationProcess(handle, windows.ProcessBasicInformation, unsafe.Pointer(&basic), uint32(unsafe.Sizeof(basic)), nil))
	return process{
		parent: int(basic.InheritedFromUniqueProcessId),
		start:  int64(created.HighDateTime)<<32 | int64(created.LowDateTime),
		zombie: event == windows.WAIT_OBJECT_0, // it has exited, and a handle keeps its pid
	}, err
}

// BootTime returns when the machine booted. It moves when the clock is set.
func BootTime() (time.Time, error) {
	return time.Now().Add(-windows.DurationSinceBoot()).Truncate(time.Second), nil
}

func wallTime(start int64) (time.Time, error) {
	at := windows.Filetime{HighDateTime: uint32(start >> 32), LowDateTime: uint32(start)}
	return time.Unix(0, at.Nanoseconds()), nil
}

// awaitExit returns at once, which leaves the Watcher to poll.
func awaitExit(context.Context, ID) {}

// lockHolder relies on Windows's locks being mandatory: reading a range that is
// locked exclusively fails, even past the end of the file.
func lockHolder(path string) (Lock, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return Lock{}, err
	}
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	handle, err := windows.CreateFile(name, windows.GENERIC_READ, share, nil, windows.OPEN_EXISTING, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if err == nil {
		var n uint32
		err = errors.Join(windows.ReadFile(handle, make([]byte, 1), &n, nil), windows.CloseHandle(handle))
	}
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) || errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return Lock{Held: true}, nil
	}
	return Lock{}, err
}

// Detach makes cmd start in a process group and a hidden console of its own, so
// that it outlives its caller's console and gets none of its signals. With no
// console at all, each program that cmd runs would open a window.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
}
