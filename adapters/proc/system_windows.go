package proc

import (
	"errors"
	"os"
	"strings"
	"sync"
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
