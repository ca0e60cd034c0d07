package hosts

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// The test and each host have their own share of the ports that the system hands out, so a loopback port says whose server is meant.
const (
	firstPort = 32000
	portsEach = 2500
	mostHosts = 12
)

// Network is a bridge and its hosts.
type Network struct {
	t     *testing.T
	hosts int
}

func newNetwork(t *testing.T) *Network {
	n := &Network{t: t}
	n.script(nil, `ip link add bridge0 up address 02:00:00:00:00:01 type bridge
		ip address add 10.0.0.254/24 dev bridge0
		nft add table bridge faults
		`+loopback(0))
	return n
}

// ports returns the share of host number i, or of the test for 0.
func ports(i int) (low, high int) { return firstPort + i*portsEach, firstPort + (i+1)*portsEach - 1 }

// loopback is the script that gives a namespace its share of the ports, and lets its consoles reach its loopback servers.
func loopback(i int) string {
	low, high := ports(i)
	return fmt.Sprintf(`ip link set lo up
		echo %d %d >/proc/sys/net/ipv4/ip_local_port_range
		echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet
		nft 'table ip console {
			chain arrive { type nat hook prerouting priority -100; iifname "console*" dnat to 127.0.0.1; }
			chain choose { type nat hook output priority -100; }
			chain depart { type nat hook postrouting priority 100; oifname "console*" masquerade; }
		}'
		`, low, high)
}

// forward is the script that sends connections for the loopback ports of number i to an address on a console.
func forward(i int, to string) string {
	low, high := ports(i)
	return fmt.Sprintf("nft add rule ip console choose ip daddr 127.0.0.1 tcp dport %d-%d dnat to %s\n", low, high, to)
}

// script runs shell commands after a prefix, and returns their output.
func (n *Network) script(prefix []string, text string) string {
	n.t.Helper()
	argv := slices.Concat(prefix, []string{"sh", "-ec", text})
	out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		n.t.Fatalf("%s\n%v: %s", text, err, out)
	}
	return string(out)
}

// Host is one machine on a network.
type Host struct {
	Name, IP string

	net *Network
	// link is the bridge's end of the host's veth, and the start of the names of its other devices and of its chains.
	link string
	// netns and uts are open namespaces.
	netns, uts *os.File
	// undelay ends the delay, if there is one.
	undelay func()
}

// Add returns a new host. Its processes are killed when the test ends.
func (n *Network) Add(name string) *Host {
	n.t.Helper()
	if n.hosts++; n.hosts > mostHosts {
		n.t.Fatalf("a network has at most %d hosts", mostHosts)
	}
	i := n.hosts
	h := &Host{Name: name, IP: fmt.Sprint("10.0.0.", i), net: n, link: fmt.Sprint("host", i), undelay: func() {}}
	livetest.Must(n.t, onOwnThread(h.makeNamespaces))
	n.t.Cleanup(func() {
		h.undelay()
		h.killAll()
		livetest.Must(n.t, errors.Join(h.netns.Close(), h.uts.Close()))
	})
	testSide, hostSide := fmt.Sprintf("10.1.%d.1", i), fmt.Sprintf("10.1.%d.2", i)
	n.script(nil, fmt.Sprintf(`ip link add %[1]s up master bridge0 type veth peer name eth0 netns %[2]s
		ip link add console%[3]d up type veth peer name console netns %[2]s
		ip address add %[4]s/24 dev console%[3]d
		nft 'table bridge faults {
			counter %[1]s {}
			chain %[1]s { type filter hook forward priority 0; }
			chain %[1]s_power { type filter hook forward priority 0; }
		}'
		`, h.link, path(h.netns), i, testSide)+forward(i, hostSide))
	n.script(h.Prefix(), loopback(i)+forward(0, testSide)+fmt.Sprintf(`ip address add %s/24 dev eth0
		ip address add %s/24 dev console
		ip link set eth0 up
		ip link set console up`, h.IP, hostSide))
	return h
}

func (h *Host) makeNamespaces() error {
	if err := unix.Unshare(unix.CLONE_NEWNET | unix.CLONE_NEWUTS); err != nil {
		return fmt.Errorf("unshare: %w", err)
	}
	var netErr, utsErr error
	h.netns, netErr = os.Open("/proc/thread-self/ns/net")
	h.uts, utsErr = os.Open("/proc/thread-self/ns/uts")
	return errors.Join(netErr, utsErr, unix.Sethostname([]byte(h.Name)))
}

// onOwnThread calls f on a thread that then ends. That is never the main thread, by which others know the process.
func onOwnThread(f func() error) error {
	done := make(chan error)
	go func() {
		if runtime.LockOSThread(); unix.Gettid() != os.Getpid() {
			done <- f()
			return
		}
		defer runtime.UnlockOSThread()
		done <- onOwnThread(f)
	}()
	return <-done
}

// path returns a name by which other processes can open a file of this one.
func path(f *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), f.Fd()) }

// Address returns the address at which other hosts reach a port of this one.
func (h *Host) Address(port int) string { return net.JoinHostPort(h.IP, strconv.Itoa(port)) }

// Prefix returns the words that, put before a command, run it on the host. The command keeps the process id.
func (h *Host) Prefix() []string {
	return []string{"nsenter", "--net=" + path(h.netns), "--uts=" + path(h.uts)}
}

// Command prepares a program on the host. It is killed when the test ends.
func (h *Host) Command(argv ...string) *exec.Cmd {
	argv = append(h.Prefix(), argv...)
	return exec.CommandContext(h.net.t.Context(), argv[0], argv[1:]...)
}

// Do calls open, whose new sockets then belong to the host. Those of any goroutine that it starts do not.
func (h *Host) Do(open func() error) {
	h.net.t.Helper()
	livetest.Must(h.net.t, onOwnThread(func() error {
		if err := unix.Setns(int(h.netns.Fd()), unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("setns: %w", err)
		}
		return open()
	}))
}
