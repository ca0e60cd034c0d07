package link_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/bus/hub"
	"github.com/ccbus/ccbus/config/paths"
)

const (
	// changeEvery is how often one session changes on each busy member.
	changeEvery = 5 * time.Second
	// observed is how long traffic and CPU are counted. It is a multiple of the heartbeat's and the ping's periods.
	observed = 40 * time.Second
	// rest outlasts the link's linger, and the work of the joins.
	rest = 20 * time.Second
)

// BenchmarkFleet runs a hub and three daemons as processes, and the other members as links in this process, each
// with sessions that keep changing. One daemon is idle, and the others send. Every member accepts all.
func BenchmarkFleet(b *testing.B) {
	binary := build(b)
	for _, count := range []int{25, 250} {
		b.Run(fmt.Sprint("members=", count), func(b *testing.B) { benchmarkFleet(b, binary, count) })
	}
}

func benchmarkFleet(b *testing.B, binary string, count int) {
	const daemons = 3
	ctx, dir, address := b.Context(), hub.Dir(b.TempDir()), livetest.FreeAddress()
	node := spawn(b, livetest.Sandbox(b), binary, "hub", "serve", "--dir", string(dir), "--listen", address)
	owner, sender := spawnMember(b, binary, dir, 0), spawnMember(b, binary, dir, 1)
	metered, traffic := meter(b, address)
	idle := spawnMember(b, binary, dir, 2, "tls://"+metered)
	sample, err := owner.Get(ctx, sessionOf(0, 0))
	livetest.Must(b, err)

	var tokens []string
	for n := daemons; n < count; n++ {
		invitation, err := dir.Invite(ctx, nameOf(n))
		livetest.Must(b, err)
		tokens = append(tokens, invitation.Token)
	}
	before := memoryInUse()
	for i, token := range tokens {
		runBusyLink(b, token, &busyHost{member: daemons + i, sample: sample.Session})
	}
	livetest.Poll(b, time.Second, "every member to be online", func() bool {
		list, _ := owner.Machines(ctx)
		return len(slices.DeleteFunc(list, func(m bus.Member) bool { return m.State != bus.MachineOnline || m.Sessions != sessionsEach })) == count
	})
	time.Sleep(rest)

	hubCPU := func() float64 {
		times, err := (&process.Process{Pid: int32(node.Process.Pid)}).Times()
		livetest.Must(b, err)
		return times.User + times.System
	}
	bytesBefore, cpuBefore := traffic.Load(), hubCPU()
	time.Sleep(observed)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(traffic.Load()-bytesBefore)/observed.Seconds(), "idle-B/s")
	b.ReportMetric((hubCPU()-cpuBefore)/observed.Seconds()*100, "hub-CPU-%")
	b.ReportMetric(residentMiB(b, idle.daemon), "idle-MiB")
	b.ReportMetric(float64(memoryInUse()-before)/float64(len(tokens))/1024, "link-KiB")
	b.ReportMetric(residentMiB(b, node), "hub-MiB")

	bare := bareRoundTrip(b, dir)
	var sends, bares []time.Duration
	for round := range rounds {
		sends = append(sends, sender.timeSend(owner, sessionOf(0, round%sessionsEach)))
		time.Sleep(settle)
		bares = append(bares, bare())
	}
	b.ReportMetric(ms(bares, 50), "bare-p50-ms")
	b.ReportMetric(ms(sends, 50), "send-p50-ms")
	b.ReportMetric(ms(sends, 95), "send-p95-ms")

	for _, name := range []string{"first-ls-ms", "next-ls-ms"} {
		began := time.Now()
		list, err := sender.List(ctx, bus.Filter{All: true})
		b.ReportMetric(time.Since(began).Seconds()*1000, name)
		if known := len(slices.DeleteFunc(list, func(s bus.Session) bool { return s.ExecutionState == bus.Unknown })); err != nil || known != count*sessionsEach {
			b.Errorf("a list has the states of %d sessions: %v", known, err)
		}
	}
}

// memoryInUse returns the bytes of this process's live objects and stacks.
func memoryInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}

// busyHost is a daemon that has only sessions. It keeps no more of them than their revisions, so that the memory in use is the link's.
type busyHost struct {
	taskHost
	member  int
	sample  bus.Session
	changes [sessionsEach]atomic.Uint64
}

func (h *busyHost) view(n int) bus.Session {
	s := h.sample
	s.Machine, s.SessionID, s.Revision = nameOf(h.member), bus.SessionID(sessionOf(h.member, n)), 1+h.changes[n].Load()
	return s
}

func (h *busyHost) Views(time.Time) (sessions []bus.Session, _ []bus.Receipt) {
	for n := range sessionsEach {
		sessions = append(sessions, h.view(n))
	}
	return sessions, nil
}

// runBusyLink returns once the member's first views have had time to be stored.
func runBusyLink(b *testing.B, token string, host *busyHost) {
	membership, err := link.Join(b.Context(), bus.JoinRequest{Token: token, AcceptFrom: []bus.Machine{bus.Everyone}}, nil)
	livetest.Must(b, err)
	folders := paths.Under(b.TempDir())
	livetest.Must(b, os.MkdirAll(folders.State, 0o700))
	l := link.New(link.Options{Paths: folders, Membership: *membership, Host: host, Logger: slog.New(slog.DiscardHandler)})
	var running sync.WaitGroup
	b.Cleanup(running.Wait)
	running.Go(func() { l.Run(b.Context()) })
	running.Go(func() {
		for n, ticks := 0, time.Tick(changeEvery); ; n = (n + 1) % sessionsEach {
			select {
			case <-b.Context().Done():
				return
			case <-ticks:
				host.changes[n].Add(1)
				l.Publish([]bus.Session{host.view(n)}, nil)
			}
		}
	})
	time.Sleep(settle)
}

// meter passes connections on to an address, and counts their bytes both ways.
func meter(b *testing.B, to string) (address string, bytes *atomic.Int64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	livetest.Must(b, err)
	context.AfterFunc(b.Context(), func() { _ = listener.Close() })
	bytes = new(atomic.Int64)
	pass := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(counting{to, bytes}, from) // Either end may close.
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", to)
			if err != nil {
				_ = near.Close()
				continue
			}
			go pass(near, far)
			go pass(far, near)
		}
	}()
	return listener.Addr().String(), bytes
}

type counting struct {
	to    io.Writer
	bytes *atomic.Int64
}

func (c counting) Write(data []byte) (int, error) {
	c.bytes.Add(int64(len(data)))
	return c.to.Write(data)
}
