//go:build live

package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sys/unix"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// cpuTime returns how long some processes have run, by their own clocks. The ticks of 10 ms
// in /proc would round the work of a waiter down to nothing.
func (c *cli) cpuTime(pids ...int) (sum time.Duration) {
	for _, pid := range pids {
		var used unix.Timespec
		livetest.Must(c.t, unix.ClockGettime(^int32(pid)<<3|2, &used)) // This is the id that clock_getcpuclockid gives.
		sum += time.Duration(used.Nano())
	}
	return sum
}

// hasSockets reports whether a process has at least some number of sockets open.
func hasSockets(pid, count int) bool {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, file := range files {
		if target, _ := os.Readlink(file); strings.HasPrefix(target, "socket:") {
			count--
		}
	}
	return count <= 0
}

// daemonPID returns the pid of the last daemon that a command has started, without asking the daemon.
func (c *cli) daemonPID() int {
	data, _ := os.ReadFile(filepath.Join(c.box.BusHome, "detached.pid"))
	pid, _ := strconv.Atoi(string(data))
	return pid
}

// cpuUntilQuiet returns the CPU time of some processes, once they use less than a tenth of a core.
func (c *cli) cpuUntilQuiet(pids ...int) time.Duration {
	const every = 500 * time.Millisecond
	for last := c.cpuTime(pids...); ; {
		time.Sleep(every)
		now := c.cpuTime(pids...)
		if now-last < every/10 {
			return now
		}
		last = now
	}
}

// reconnect returns the CPU time that waiting commands, and the daemon that they start, use after the last daemon is killed.
func reconnect(b *testing.B, count int, command func(c *cli, n int) []string) time.Duration {
	c := newCLI(b, livetest.Sandbox(b))
	var waiters []int
	ends := map[int]func() outcome{}
	for n := range count {
		cmd := c.command(c.path, command(c, n)...)
		ended := c.launch(cmd)
		defer cmd.Process.Kill() //nolint:errcheck // A waiter that has ended fails the benchmark below.
		waiters, ends[cmd.Process.Pid] = append(waiters, cmd.Process.Pid), ended
	}
	c.run(0, "ls")
	var samples []time.Duration
	for range 3 {
		killed := c.status().PID
		livetest.WaitFor(b, "the waiters to connect", func() bool { return hasSockets(killed, count) })
		c.cpuUntilQuiet(append(waiters, killed)...)
		before := c.cpuTime(waiters...)
		daemon, err := os.FindProcess(killed)
		livetest.Must(b, err)
		livetest.Must(b, daemon.Kill())
		livetest.WaitFor(b, "the waiters to reconnect", func() bool { return c.daemonPID() != killed && hasSockets(c.daemonPID(), count) })
		samples = append(samples, c.cpuUntilQuiet(append(waiters, c.daemonPID())...)-before)
	}
	for pid, ended := range ends {
		if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err != nil || strings.Contains(string(stat), ") Z") {
			b.Fatalf("a waiter has ended: %+v", ended())
		}
	}
	return slices.Sorted(slices.Values(samples))[1]
}

func BenchmarkReconnect(b *testing.B) {
	own := func(c *cli, n int) string {
		name := fmt.Sprint("worker-", n)
		c.blocked(name)
		return name
	}
	for _, waiter := range []struct {
		name    string
		command func(c *cli, n int) []string
	}{
		{"send to one session", func(c *cli, n int) []string {
			if n == 0 {
				c.blocked("worker")
			}
			return []string{"send", "worker", "hello", "--await-ack"}
		}},
		{"send to a session each", func(c *cli, n int) []string { return []string{"send", own(c, n), "hello", "--await-ack"} }},
		{"wait for a session each", func(c *cli, n int) []string { return []string{"wait", own(c, n), "--until", "gone"} }},
	} {
		b.Run(waiter.name, func(b *testing.B) {
			few, many := reconnect(b, 20, waiter.command), reconnect(b, 200, waiter.command)
			b.ReportMetric(few.Seconds(), "cpu-s-of-20")
			b.ReportMetric(many.Seconds(), "cpu-s-of-200")
			b.ReportMetric(float64(many)/float64(few), "200/20")
		})
	}
}

func BenchmarkLog(b *testing.B) {
	c := newCLI(b, livetest.Sandbox(b))
	client, sessions := c.connect(), map[string]int{"short": 2000, "long": 20_000}
	// Each seal and each unseal is one frame of two events.
	for name, frames := range sessions {
		id := c.blocked(name).ID()
		for range frames / 2 {
			_, err := client.Seal(b.Context(), id)
			livetest.Must(b, err)
			_, err = client.Unseal(b.Context(), id)
			livetest.Must(b, err)
		}
	}
	wall, cpu := map[string][]time.Duration{}, map[string][]time.Duration{}
	for range 5 {
		for name, frames := range sessions {
			before, cmd := c.cpuTime(c.daemonPID()), c.command(c.path, "log", name, "--json")
			var output string
			wall[name] = append(wall[name], timed(func() { output = c.launch(cmd)().want(b, 0) }))
			cpu[name] = append(cpu[name], c.cpuTime(c.daemonPID())-before+cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
			if got := len(decode[[]bus.LogEntry](b, output)); got < 2*frames || got > 2*frames+10 {
				b.Fatalf("the log of %d frames has %d events", frames, got)
			}
		}
	}
	b.ReportMetric(percentile(wall["short"], 50), "short-ms")
	b.ReportMetric(percentile(wall["long"], 50)/percentile(wall["short"], 50), "long/short")
	b.ReportMetric(percentile(cpu["long"], 50)/percentile(cpu["short"], 50), "cpu-long/short")
}

func BenchmarkWaitingBodies(b *testing.B) {
	const count, size = 400, 250_000
	c := newCLI(b, livetest.Sandbox(b))
	c.blocked("worker")
	client, noise := c.connect(), make([]byte, size*3/4)
	for range count {
		_, _ = rand.Read(noise)
		_, err := client.Send(b.Context(), bus.Message{To: "worker", Body: base64.StdEncoding.EncodeToString(noise)})
		livetest.Must(b, err)
	}
	// peak runs a command, and reports the most memory that the present daemon has ever had.
	peak := func(after string, args ...string) {
		c.run(0, args...)
		if pending := c.status().PendingMessages; pending != count {
			b.Fatalf("%d messages are pending %s", pending, after)
		}
		b.ReportMetric(c.megabytes("VmHWM"), "MB-"+after)
	}
	peak("sent", "ls")
	c.killDaemon()
	peak("after-kill", "ls")

	// A daemon in the foreground is this process's child, so its peak can be read after its stop.
	c.killDaemon()
	serve := c.command(c.path, "serve")
	ended := c.launch(serve)
	livetest.WaitFor(b, "the daemon", func() bool { return c.start("status")().code == 0 })
	c.run(0, "stop")
	ended().want(b, 0)
	b.ReportMetric(float64(serve.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6, "MB-stopping")

	peak("after-stop", "ls")
	peak("log", "log", "worker", "--json")
	c.run(0, "stop")
	peak("rebuilt", "rebuild")
	c.run(0, "stop")
	secret := query[bus.Receipt](c, "send", "worker", "a secret")
	c.run(0, "cancel", string(secret.MessageID))
	peak("forgotten", "forget", string(secret.MessageID))
	livetest.Must(b, os.Rename(filepath.Join(c.box.BusHome, "store"), filepath.Join(b.TempDir(), "store")))
	peak("salvaged", "status")
}

func BenchmarkShortWatches(b *testing.B) {
	const count = 1100
	for _, killed := range []bool{false, true} {
		b.Run(fmt.Sprint("killed=", killed), func(b *testing.B) {
			c := newCLI(b, livetest.Sandbox(b))
			c.blocked("worker")
			js, err := jetstream.New(c.connectNATS())
			livetest.Must(b, err)
			// A watcher that has lost its connection can clean up no more than one that is killed.
			watch := func(killed bool) {
				client := c.connect()
				defer client.Close()
				for update, err := range client.Watch(b.Context(), bus.WatchOptions{}) {
					if livetest.Must(b, err); update.Current {
						if killed {
							client.Close()
						}
						return
					}
				}
			}
			for range count {
				watch(killed)
			}
			stream, err := js.Stream(b.Context(), "CCBUS_VIEWS")
			livetest.Must(b, err)
			b.ReportMetric(float64(stream.CachedInfo().State.Consumers), "consumers-left")

			began, seal := time.Now(), sync.OnceFunc(func() { c.run(0, "seal", "worker") })
			for update, err := range c.connect().Watch(b.Context(), bus.WatchOptions{}) {
				if livetest.Must(b, err); update.Current {
					seal()
				} else if update.Session != nil && update.Session.IsSealed {
					break
				}
			}
			b.ReportMetric(float64(time.Since(began).Milliseconds()), "next-watch-ms")
		})
	}
}
