//go:build live

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// These benchmarks repeat by themselves, in turns with their yardsticks, and report
// medians. Run them with -benchtime 1x; docs/performance.md has the command.

func percentile(samples []time.Duration, p int) float64 {
	return float64(slices.Sorted(slices.Values(samples))[(len(samples)-1)*p/100]) / float64(time.Millisecond)
}

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

// timeCommand runs a command to its end, with nobody reading its output.
func timeCommand(b *testing.B, cmd *exec.Cmd) time.Duration {
	return timed(func() { livetest.Must(b, cmd.Run()) })
}

// procFile returns the words after a text in one of the daemon's files under /proc.
func (c *cli) procFile(name, after string) []string {
	pid, err := os.ReadFile(filepath.Join(c.box.BusHome, "detached.pid"))
	livetest.Must(c.t, err)
	data, err := os.ReadFile(filepath.Join("/proc", string(pid), name))
	livetest.Must(c.t, err)
	_, rest, _ := strings.Cut(string(data), after)
	return strings.Fields(rest)
}

func (c *cli) number(word string) float64 {
	n, err := strconv.ParseFloat(word, 64)
	livetest.Must(c.t, err)
	return n
}

// megabytes returns the daemon's memory: VmRSS now, or VmHWM at its peak.
func (c *cli) megabytes(name string) float64 {
	return c.number(c.procFile("status", name+":")[0]) * 1024 / 1e6
}

// cpuSeconds returns the daemon's user and system time.
func (c *cli) cpuSeconds() float64 {
	stat := c.procFile("stat", ") ")
	return (c.number(stat[11]) + c.number(stat[12])) / 100
}

func BenchmarkSendAndAwait(b *testing.B) {
	rig := claudetest.New(b)
	c, worker := newCLI(b, rig.Box), rig.Start(claudetest.Options{Name: "worker"})
	client := c.connect()
	var bare, command, library []time.Duration
	// The client takes one message every two seconds from a sender.
	const rounds, pause = 31, 1200 * time.Millisecond
	for i := range rounds {
		bare = append(bare, worker.RoundTrip(fmt.Sprint("bare ", i)))
		time.Sleep(pause)
		command = append(command, timeCommand(b, c.command(c.path, "send", "worker", "hello", "--await-ack")))
		time.Sleep(pause)
		library = append(library, timed(func() {
			_, err := client.Send(b.Context(), bus.Message{To: "worker", Body: "hello", AwaitAck: true})
			livetest.Must(b, err)
		}))
		time.Sleep(pause)
	}
	b.ReportMetric(percentile(bare, 50), "bare-ms")
	b.ReportMetric(percentile(command, 50)/percentile(bare, 50), "command/bare")
	b.ReportMetric(percentile(library, 50)/percentile(bare, 50), "library/bare")
}

func BenchmarkList(b *testing.B) {
	for _, old := range []int{0, 1000} {
		b.Run(fmt.Sprint("3 live and ", old, " old"), func(b *testing.B) {
			rig := claudetest.New(b)
			c := newCLI(b, rig.Box)
			history{sessions: old, turns: 1}.write(b, c.box)
			for range 3 {
				rig.Start(claudetest.Options{})
			}
			c.run(0, "ls")
			var ours, theirs []time.Duration
			for range 31 {
				ours = append(ours, timeCommand(b, c.command(c.path, "ls", "--json")))
				theirs = append(theirs, timeCommand(b, rig.Command(claudetest.Options{}, "agents", "--json")))
			}
			b.ReportMetric(percentile(ours, 50), "ls-ms")
			b.ReportMetric(percentile(theirs, 50)/percentile(ours, 50), "x-faster")
		})
	}
}

// scan times `ls --all` with no daemon, and returns that with the daemon's peak memory.
func (c *cli) scan(b *testing.B, keepStore bool, sessions int) (time.Duration, float64) {
	if c.run(0, "stop"); !keepStore {
		livetest.Must(b, os.RemoveAll(c.box.BusHome))
	}
	took := timeCommand(b, c.command(c.path, "ls", "--all"))
	peak := c.megabytes("VmHWM")
	if got := c.status(); got.Sessions != sessions || len(got.Damage) > 0 {
		b.Fatalf("the scan gave %+v", got)
	}
	return took, peak
}

func BenchmarkScan(b *testing.B) {
	ccusage := installCCUsage(b)
	for _, h := range []history{{sessions: 1000, turns: 20}, {sessions: 1000, turns: 12, chatty: true}} {
		b.Run(fmt.Sprint("chatty=", h.chatty), func(b *testing.B) {
			c := newCLI(b, livetest.Sandbox(b))
			size := h.write(b, c.box)
			var first, kept, theirs []time.Duration
			for range 7 {
				took, _ := c.scan(b, false, h.sessions)
				first = append(first, took)
				took, _ = c.scan(b, true, h.sessions)
				kept = append(kept, took)
				c.run(0, "stop")
				theirs = append(theirs, timeCommand(b, c.command(ccusage, "claude", "daily", "--offline", "--json")))
			}
			b.ReportMetric(float64(size)/1e6, "MB")
			b.ReportMetric(percentile(theirs, 50), "ccusage-ms")
			b.ReportMetric(percentile(theirs, 50)/percentile(first, 50), "x-faster-first")
			b.ReportMetric(percentile(theirs, 50)/percentile(kept, 50), "x-faster-kept")
		})
	}
}

// liveSessions starts simulated sessions, each with a turn behind it.
func liveSessions(b *testing.B, c *cli, count int) (sessions []*claudesim.Session) {
	for n := range count {
		s := c.simulate(claudesim.Options{Cwd: c.box.Path(fmt.Sprint("project-", n%40))})
		s.Type("hello")
		livetest.Must(b, s.WaitStatus(b.Context(), claudesim.Idle))
		sessions = append(sessions, s)
	}
	return sessions
}

// arrivals turns the times at which each session's nth append was written and seen into delays.
type arrivals struct {
	mu      sync.Mutex
	written map[string][]time.Time
	seen    map[string]int
	delays  []time.Duration
}

func (a *arrivals) see(session string, appends int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for ; a.seen[session] < min(appends, len(a.written[session])); a.seen[session]++ {
		a.delays = append(a.delays, time.Since(a.written[session][a.seen[session]]))
	}
}

func BenchmarkAppendToView(b *testing.B) {
	c := newCLI(b, livetest.Sandbox(b))
	const writers, appends, every = 100, 40, 500 * time.Millisecond
	sessions := liveSessions(b, c, 1000)[:writers]
	c.run(0, "wait", sessions[0].ID(), "--until", "drained")
	c.run(0, "ls")
	time.Sleep(3 * time.Second)
	ours := &arrivals{written: map[string][]time.Time{}, seen: map[string]int{}}
	bare := &arrivals{written: map[string][]time.Time{}, seen: map[string]int{}}

	_, err := c.connectNATS().Subscribe("ccbus.session.>", func(msg *nats.Msg) {
		view := decode[bus.Session](b, string(msg.Data))
		ours.see(string(view.SessionID), int(view.QueueGeneration)-1)
	})
	livetest.Must(b, err)
	defer bareTail(b, sessions, bare.see)()

	var writing sync.WaitGroup
	for _, s := range sessions {
		id, transcript := s.ID(), claudesim.NewTranscript(s.ID()+"-appended", "/p")
		f, err := os.OpenFile(s.TranscriptPath(), os.O_WRONLY|os.O_APPEND, 0)
		livetest.Must(b, err)
		writing.Go(func() {
			defer f.Close()
			for range appends {
				time.Sleep(every/2 + rand.N(every))
				transcript.Prompt(time.Now(), claudesim.Typed("more"))
				transcript.Reply(time.Now(), "done")
				transcript.EndTurn(time.Now())
				for _, a := range []*arrivals{ours, bare} {
					a.mu.Lock()
					a.written[id] = append(a.written[id], time.Now())
					a.mu.Unlock()
				}
				if _, err := f.Write(transcript.Take()); err != nil {
					b.Error(err)
				}
			}
		})
	}
	syncs := timeSyncs(b, c.box.Path("synced"), appends*every)
	writing.Wait()
	for _, a := range []*arrivals{ours, bare} {
		livetest.WaitFor(b, "every append", func() bool {
			a.mu.Lock()
			defer a.mu.Unlock()
			return len(a.delays) == writers*appends
		})
	}
	b.ReportMetric(percentile(bare.delays, 99), "bare-p99-ms")
	b.ReportMetric(percentile(syncs, 99), "fsync-p99-ms")
	b.ReportMetric(percentile(ours.delays, 50), "p50-ms")
	b.ReportMetric(percentile(ours.delays, 99)-percentile(bare.delays, 99), "p99-ms-over-bare")
}

// timeSyncs appends to a file now and then, to show what the disk takes meanwhile. A view waits for one such write.
func timeSyncs(b *testing.B, path string, period time.Duration) (samples []time.Duration) {
	f, err := os.Create(path)
	livetest.Must(b, err)
	defer f.Close()
	for began := time.Now(); time.Since(began) < period; time.Sleep(50 * time.Millisecond) {
		samples = append(samples, timed(func() {
			_, err := f.Write(make([]byte, 1024))
			livetest.Must(b, errors.Join(err, f.Sync()))
		}))
	}
	return samples
}

// bareTail reads what is appended to the sessions' transcripts, and counts their turns.
func bareTail(b *testing.B, sessions []*claudesim.Session, see func(session string, appends int)) (stop func()) {
	watcher, err := fsnotify.NewWatcher()
	livetest.Must(b, err)
	files, turns := map[string]*os.File{}, map[string]int{}
	for _, s := range sessions {
		f, err := os.Open(s.TranscriptPath())
		livetest.Must(b, err)
		b.Cleanup(func() { _ = f.Close() })
		_, err = f.Seek(0, io.SeekEnd)
		livetest.Must(b, err)
		livetest.Must(b, watcher.Add(filepath.Dir(f.Name())))
		files[f.Name()] = f
	}
	go func() {
		for event := range watcher.Events {
			if f := files[event.Name]; f != nil {
				data, _ := io.ReadAll(f)
				turns[event.Name] += bytes.Count(data, []byte("turn_duration"))
				see(strings.TrimSuffix(filepath.Base(event.Name), ".jsonl"), turns[event.Name])
			}
		}
	}()
	return func() { _ = watcher.Close() }
}

// These come last, since the removal of their gigabytes slows the disk for a while.

func BenchmarkGrowth(b *testing.B) {
	for _, c := range []struct {
		name string
		history
	}{
		{"usual", history{sessions: 1000, turns: 20}},
		{"ten times", history{sessions: 10_000, turns: 20}},
		{"one transcript", history{sessions: 1, turns: 33_500}},
		{"a 15 MB line", history{sessions: 1, turns: 20, longLine: 15 << 20}},
	} {
		b.Run(c.name, func(b *testing.B) {
			cli := newCLI(b, livetest.Sandbox(b))
			size := c.write(b, cli.box)
			// Reading the files also brings them back into the page cache.
			bare := timed(func() { readTranscripts(b, cli) })
			took, peak := cli.scan(b, false, c.sessions)
			b.ReportMetric(float64(size)/1e6, "MB")
			b.ReportMetric(float64(size)/1e6/took.Seconds(), "MB/s")
			b.ReportMetric(float64(size)/1e6/bare.Seconds(), "bare-MB/s")
			b.ReportMetric(peak, "peak-MB")
		})
	}
}

func readTranscripts(b *testing.B, c *cli) {
	paths, err := filepath.Glob(c.box.Path(".claude", "projects", "*", "*.jsonl"))
	livetest.Must(b, err)
	for _, path := range paths {
		f, err := os.Open(path)
		livetest.Must(b, err)
		_, err = io.Copy(io.Discard, f)
		livetest.Must(b, errors.Join(err, f.Close()))
	}
}

func BenchmarkIdle(b *testing.B) {
	c := newCLI(b, livetest.Sandbox(b))
	history{sessions: 10_000, turns: 20}.write(b, c.box)
	liveSessions(b, c, 1000)
	c.run(0, "ls")
	// The first checkpoint follows the scan.
	time.Sleep(40 * time.Second)
	const watched = 2 * time.Minute
	before := c.cpuSeconds()
	time.Sleep(watched)
	b.ReportMetric(100*(c.cpuSeconds()-before)/watched.Seconds(), "%-of-a-core")
	b.ReportMetric(c.megabytes("VmRSS"), "MB")
	began := time.Now()
	c.run(0, "report")
	b.ReportMetric(time.Since(began).Seconds(), "s/report")
}
