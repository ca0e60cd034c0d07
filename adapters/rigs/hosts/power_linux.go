package hosts

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// Sleep takes the host off the network and stops its processes, until Wake. Unlike a real
// machine's, its monotonic clock runs on. So do simulated sessions, which are part of the test's process.
func (h *Host) Sleep() {
	h.net.t.Helper()
	h.drop(h.link+"_power", Both, "")
	h.stopAll()
}

// Crash takes the host off the network until Wake, and kills its processes. No other host is told, and no process sees the end of another.
func (h *Host) Crash() {
	h.net.t.Helper()
	h.Sleep()
	h.killAll()
}

// Wake puts the host on the network again, and lets any processes that it has run on.
func (h *Host) Wake() {
	h.net.t.Helper()
	h.net.script(nil, "nft flush chain bridge faults "+h.link+"_power")
	// Children go first, so that no parent finds one stopped.
	pids := h.processes()
	slices.Reverse(pids)
	signal(pids, syscall.SIGCONT)
}

func (h *Host) stopAll() {
	h.net.t.Helper()
	var stopped []int
	livetest.WaitFor(h.net.t, "the processes of "+h.Name+" to stop", func() bool {
		running := slices.DeleteFunc(h.processes(), func(pid int) bool { return slices.Contains(stopped, pid) })
		stopped = append(stopped, running...)
		signal(running, syscall.SIGSTOP)
		return len(running) == 0
	})
}

func (h *Host) killAll() {
	h.net.t.Helper()
	livetest.WaitFor(h.net.t, "the processes of "+h.Name+" to end", func() bool {
		pids := h.processes()
		signal(pids, syscall.SIGKILL)
		return len(pids) == 0
	})
}

func signal(pids []int, s syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, s) // It may have ended.
	}
}

// processes returns the host's live processes, oldest first. It goes by the namespace of the host's name,
// since a client's sandbox gives its commands another network.
func (h *Host) processes() (pids []int) {
	h.net.t.Helper()
	own, err := h.uts.Stat()
	livetest.Must(h.net.t, err)
	all, err := process.Pids()
	livetest.Must(h.net.t, err)
	for _, pid := range all {
		if uts, err := os.Stat(fmt.Sprintf("/proc/%d/ns/uts", pid)); err == nil && os.SameFile(own, uts) {
			pids = append(pids, int(pid))
		}
	}
	slices.Sort(pids)
	return pids
}
