package hosts

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// Direction says which of a host's packets a fault takes.
type Direction int

// The directions, as the host sees them.
const (
	Inbound Direction = 1 << iota
	Outbound
	Both = Inbound | Outbound
)

// drop adds rules to one of the host's chains that drop IP packets. Their sender is told nothing.
func (h *Host) drop(chain string, d Direction, condition string) {
	h.net.t.Helper()
	var rules string
	for way, port := range map[Direction]string{Inbound: "oifname", Outbound: "iifname"} {
		if d&way != 0 {
			rules += fmt.Sprintf("add rule bridge faults %s %s %s ether type ip %s counter name %[3]s drop; ", chain, port, h.link, condition)
		}
	}
	h.net.script(nil, "nft '"+rules+"'")
}

// Cut drops all the host's packets in a direction, until Mend.
func (h *Host) Cut(d Direction) {
	h.net.t.Helper()
	h.drop(h.link, d, "")
}

// CutFrom drops all packets between the host and some others, until this host's Mend.
func (h *Host) CutFrom(others ...*Host) {
	h.net.t.Helper()
	for _, other := range others {
		h.drop(h.link, Inbound, "ip saddr "+other.IP)
		h.drop(h.link, Outbound, "ip daddr "+other.IP)
	}
}

// Lose drops a share of the host's packets in each direction, at random, until Mend.
func (h *Host) Lose(percent int) {
	h.net.t.Helper()
	h.drop(h.link, Both, fmt.Sprint("numgen random mod 100 < ", percent))
}

// Dropped returns how many packets the host's faults have dropped in all.
func (h *Host) Dropped() (packets int) {
	h.net.t.Helper()
	_, count, _ := strings.Cut(h.net.script(nil, "nft list counter bridge faults "+h.link), "packets")
	_, err := fmt.Sscan(count, &packets)
	livetest.Must(h.net.t, err)
	return packets
}

// Delay holds up the host's packets in each direction by delay, give or take jitter, until Mend. The few that are
// under way when a delay begins or ends are lost.
func (h *Host) Delay(delay, jitter time.Duration) {
	t := h.net.t
	t.Helper()
	h.undelay()
	near, far, hub := h.link+"near", h.link+"far", filepath.Join(t.TempDir(), "hub")
	h.net.script(nil, fmt.Sprintf(`ip link add %[1]sdelay up type bridge
		ip tuntap add %[2]s mode tap
		ip tuntap add %[3]s mode tap
		ip link set %[2]s up master %[1]sdelay
		ip link set %[3]s up master bridge0`, h.link, near, far))
	// Both programs end when their input does.
	var programs []*exec.Cmd
	start := func(tap string, argv ...string) {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Stderr = t.Output()
		_, err := cmd.StdinPipe()
		livetest.Must(t, err)
		livetest.Must(t, cmd.Start())
		programs = append(programs, cmd)
		livetest.WaitFor(t, argv[0]+" to open "+tap, func() bool {
			return strings.Contains(h.net.script(nil, "bridge link show dev "+tap), "state forwarding") && livetest.Exists(filepath.Join(hub, "ctl"))
		})
	}
	h.undelay = func() {
		h.undelay = func() {}
		for _, cmd := range slices.Backward(programs) {
			_ = cmd.Process.Kill() // It may have ended.
			_ = cmd.Wait()
		}
		h.net.script(nil, fmt.Sprintf("ip link set %s master bridge0; ip link delete %[1]sdelay; ip link delete %s; ip link delete %s", h.link, near, far))
	}
	start(near, "vde_switch", "--hub", "--tap", near, "--sock", hub)
	start(far, "wirefilter", "-v", hub+":tap://"+far, "-d", fmt.Sprintf("%d+%d", delay.Milliseconds(), jitter.Milliseconds()))
	h.net.script(nil, fmt.Sprintf("ip link set %s master %[1]sdelay", h.link))
}

// Mend ends the host's cuts, loss and delay.
func (h *Host) Mend() {
	h.net.t.Helper()
	h.undelay()
	h.net.script(nil, "nft flush chain bridge faults "+h.link)
}
