//go:build live

package hosts_test

import (
	"bufio"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/rigs/hosts"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// post is a UDP socket on a host, which notes when each datagram has come.
type post struct {
	t    *testing.T
	conn net.PacketConn
	mu   sync.Mutex
	came map[string]time.Time
}

func newPost(t *testing.T, h *hosts.Host) *post {
	p := &post{t: t, came: map[string]time.Time{}}
	h.Do(func() (err error) {
		p.conn, err = net.ListenPacket("udp", h.Address(9))
		return err
	})
	t.Cleanup(func() { _ = p.conn.Close() })
	go func() {
		for buffer := make([]byte, 100); ; {
			n, _, err := p.conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			p.mu.Lock()
			p.came[string(buffer[:n])] = time.Now()
			p.mu.Unlock()
		}
	}()
	return p
}

func (p *post) send(to *post, text string) {
	_, err := p.conn.WriteTo([]byte(text), to.conn.LocalAddr())
	livetest.Must(p.t, err)
}

func (p *post) arrival(text string) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.came[text]
}

func (p *post) has(text string) bool { return !p.arrival(text).IsZero() }

// deliver sends a datagram until one has come, and returns how long the first has been under way.
func (p *post) deliver(to *post, text string) time.Duration {
	sent := time.Now()
	livetest.WaitFor(p.t, text+" to arrive", func() bool {
		p.send(to, text)
		return to.has(text)
	})
	return to.arrival(text).Sub(sent)
}

func TestLiveEachFaultOfALinkHappens(t *testing.T) {
	t.Parallel()
	hosts.Run(t, func(n *hosts.Network) {
		a := n.Add("a")
		hostB := n.Add("b")
		own, b, c := newPost(t, a), newPost(t, hostB), newPost(t, n.Add("c"))
		// settle returns once all that was sent has come or is lost, since datagrams keep their order.
		settle := func(name string) {
			for _, other := range []*post{b, c} {
				own.deliver(other, "after "+name)
				other.deliver(own, "after "+name+other.conn.LocalAddr().String())
			}
		}
		settle("the start")
		for name, test := range map[string]struct {
			begin, end func()
			want       string
		}{
			"none":     {func() {}, a.Mend, "to-b from-b to-c from-c"},
			"inbound":  {func() { a.Cut(hosts.Inbound) }, a.Mend, "to-b to-c"},
			"outbound": {func() { a.Cut(hosts.Outbound) }, a.Mend, "from-b from-c"},
			"both":     {func() { a.Cut(hosts.Both) }, a.Mend, ""},
			"from b":   {func() { a.CutFrom(hostB) }, a.Mend, "to-c from-c"},
			"sleep":    {func() { a.Sleep(); a.Mend() }, a.Wake, ""},
			"crash":    {a.Crash, a.Wake, ""},
		} {
			ways := []struct {
				name     string
				from, to *post
			}{{"to-b", own, b}, {"from-b", b, own}, {"to-c", own, c}, {"from-c", c, own}}
			before := a.Dropped()
			test.begin()
			for _, way := range ways {
				way.from.send(way.to, name+way.name)
			}
			b.deliver(c, name+" spares the others")
			test.end()
			settle(name)
			var came []string
			for _, way := range ways {
				if way.to.has(name + way.name) {
					came = append(came, way.name)
				}
			}
			if dropped := a.Dropped() - before; strings.Join(came, " ") != test.want || dropped != len(ways)-len(came) {
				t.Errorf("%s: %q came, want %q; %d dropped", name, came, test.want, dropped)
			}
		}

		const sent, batch = 1000, 100
		for name, way := range map[string][2]*post{"out": {own, b}, "in": {b, own}} {
			a.Lose(20)
			for i := range sent {
				if way[0].send(way[1], fmt.Sprint(name, i)); i%batch == batch-1 {
					way[0].deliver(way[1], fmt.Sprint(name, " batch ", i))
				}
			}
			a.Mend()
			lost := 0
			for i := range sent {
				if !way[1].has(fmt.Sprint(name, i)) {
					lost++
				}
			}
			if lost < 120 || lost > 280 { // That is six standard deviations.
				t.Errorf("%s: %d of %d are lost", name, lost, sent)
			}
		}

		for _, delay := range []time.Duration{100 * time.Millisecond, 300 * time.Millisecond} {
			a.Delay(delay, 10*time.Millisecond)
			settle(delay.String())
			if out, in := own.deliver(b, delay.String()), b.deliver(own, delay.String()); min(out, in) < delay*8/10 {
				t.Errorf("a delay of %v is %v out and %v in", delay, out, in)
			}
		}
		a.Delay(time.Hour, 0)
		a.Mend()
		settle("the delay")
	})
}

func TestLiveAHostSleepsAndCrashes(t *testing.T) {
	t.Parallel()
	hosts.Run(t, func(n *hosts.Network) {
		// The process is an orphan in a session and a network of its own.
		start := func(h *hosts.Host) *process.Process {
			out, err := h.Command("sh", "-c", "setsid unshare --net sleep 600 >&- 2>&- & echo $! $(uname -n)").Output()
			livetest.Must(t, err)
			p, name := new(process.Process), ""
			if _, err := fmt.Sscan(string(out), &p.Pid, &name); err != nil || name != h.Name {
				t.Fatalf("%s says %q", h.Name, out)
			}
			return p
		}
		await := func(p *process.Process, want string) {
			livetest.WaitFor(t, "the state ["+want+"]", func() bool {
				status, _ := p.Status() // One that has gone has none.
				return strings.Join(status, "") == want
			})
		}
		a := n.Add("a")
		own, other := start(a), start(n.Add("b"))
		for _, step := range []struct {
			do   func()
			want string
		}{{func() {}, process.Sleep}, {a.Sleep, process.Stop}, {a.Wake, process.Sleep}, {a.Crash, ""}} {
			step.do()
			await(own, step.want)
			await(other, process.Sleep)
		}
	})
}

func TestLiveOnlyTheTestSharesAHostsLoopback(t *testing.T) {
	t.Parallel()
	hosts.Run(t, func(n *hosts.Network) {
		a, b := n.Add("a"), n.Add("b")
		a.Cut(hosts.Both)
		var server net.Listener
		a.Do(func() (err error) {
			server, err = net.Listen("tcp", "127.0.0.1:0")
			return err
		})
		defer server.Close()
		dial := func(address string) error {
			conn, err := net.DialTimeout("tcp", address, livetest.Timeout)
			if err != nil {
				return err
			}
			return conn.Close()
		}
		livetest.Must(t, dial(server.Addr().String()))
		a.Do(func() error { return dial(strings.TrimPrefix(livetest.Serve(t, http.NotFoundHandler()), "http://")) })
		b.Do(func() error {
			if dial(server.Addr().String()) == nil {
				t.Error("one host has reached the loopback of another")
			}
			return nil
		})
	})
}

var innerEnd = flag.String("inner-end", "", "how the test in TestLiveATestOnHostsEnds ends: hang or fail")

func TestLiveATestOnHostsEnds(t *testing.T) {
	if *innerEnd != "" {
		hosts.Run(t, func(n *hosts.Network) {
			h := n.Add("a")
			h.Delay(time.Millisecond, 0)
			livetest.Must(t, h.Command("setsid", "--fork", "sleep", "600").Run())
			h.Sleep()
			pids, err := os.Readlink("/proc/self/ns/pid")
			livetest.Must(t, err)
			if t.Log("ready in", pids); *innerEnd == "hang" {
				time.Sleep(livetest.Timeout)
			}
			t.Fail()
		})
		return
	}
	t.Parallel()
	for _, end := range []string{"hang", "fail"} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$", "-inner-end="+end)
		out, err := cmd.StdoutPipe()
		livetest.Must(t, err)
		livetest.Must(t, cmd.Start())
		var namespace string
		count := func() (count int) {
			pids, err := process.Pids()
			livetest.Must(t, err)
			for _, pid := range pids {
				// Only a live process has a network.
				if link, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", pid)); link == namespace && livetest.Exists(fmt.Sprintf("/proc/%d/ns/net", pid)) {
					count++
				}
			}
			return count
		}
		for lines := bufio.NewScanner(out); lines.Scan(); {
			if _, name, found := strings.Cut(lines.Text(), "ready in "); found {
				if namespace = name; end == "hang" {
					if count() < 5 {
						t.Errorf("only %d processes run", count())
					}
					livetest.Must(t, cmd.Process.Kill())
				}
			}
		}
		if err := cmd.Wait(); err == nil || namespace == "" {
			t.Fatalf("%s: it has ended with %v, in the namespace %q", end, err, namespace)
		}
		livetest.WaitFor(t, "the end of all its processes", func() bool { return count() == 0 })
	}
}
