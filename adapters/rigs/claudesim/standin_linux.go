package claudesim

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func identify(pid int) (Identity, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return Identity{}, err
	}
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if err != nil {
		return Identity{}, err
	}
	machine, _ := os.ReadFile("/etc/machine-id") // containers often have none
	// The start time is field 22; field 2, the name, ends at the last parenthesis.
	start := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])[19]
	return Identity{
		PID: pid, ProcStart: string(start),
		PIDDomain: fmt.Sprintf("linux:%s:%s", bytes.TrimSpace(machine), namespace),
	}, nil
}

// awaitDeath waits for a killed child without reaping it.
func awaitDeath(pid int) error {
	for {
		err := unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
