package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

var kills = flag.Int("kills", 8, "how often the crash tests kill the daemon")

// crashAtRandom starts the daemon and kills it, again and again. Some kills come before it is ready.
func (c *cli) crashAtRandom(longest time.Duration, before func(round int)) {
	for round := range *kills {
		before(round)
		daemon := c.command(c.path, "serve")
		livetest.Must(c.t, daemon.Start())
		time.Sleep(rand.N(longest))
		livetest.Must(c.t, daemon.Process.Kill())
		_ = daemon.Wait()
	}
}

// sendUntilStored repeats a send through any number of crashes, as a script with --id would.
func sendUntilStored(ctx context.Context, home, to, body string) bool {
	for ctx.Err() == nil {
		client, err := bus.Connect(ctx, bus.Options{Home: home, NoStart: true})
		if err == nil {
			_, err = client.Send(ctx, bus.Message{To: to, Body: body, ID: body})
			if client.Close(); err == nil {
				return true
			}
		}
		time.Sleep(2 * time.Millisecond)
	}
	return false
}

func TestKillsLoseNoMessageAndDoubleNone(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	// A worker takes only so many messages at once, so each round sends to a new worker.
	const perWorker = 10
	var senders sync.WaitGroup
	var workers []*claudesim.Session
	body := func(worker, n int) string { return fmt.Sprintf("message %d.%d", worker, n) }
	c.crashAtRandom(600*time.Millisecond, func(round int) {
		worker := c.simulate(claudesim.Options{FlushLag: 20 * time.Millisecond})
		workers = append(workers, worker)
		senders.Go(func() {
			for n := 0; n < perWorker && sendUntilStored(t.Context(), c.box.BusHome, worker.ID(), body(round, n)); n++ {
				time.Sleep(rand.N(60 * time.Millisecond))
			}
		})
	})
	client := c.connect()
	senders.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), 2*livetest.Timeout)
	defer cancel()
	for w, worker := range workers {
		for n := range perWorker {
			if receipt, err := client.Await(ctx, bus.MessageID(body(w, n))); err != nil {
				t.Fatalf("%v: %+v", err, receipt)
			}
		}
		prompts := worker.Prompts()
		for n, prompt := range prompts {
			if marked, _ := adapters.ReadMark(prompt.Body()); marked.Body != body(w, n) || len(prompts) != perWorker {
				t.Fatalf("prompt %d of %d at worker %d is %q", n, len(prompts), w, marked.Body)
			}
		}
	}
	status, err := client.Status(ctx)
	if err != nil || len(status.Store.Problems) > 0 {
		t.Errorf("the store: %v %q", err, status.Store.Problems)
	}
}

func TestKillsInACompactionLoseNothing(t *testing.T) {
	t.Parallel()
	// With so short a retention, the daemon is compacting most of the time.
	c := newCLI(t, livetest.Sandbox(t), "CCBUS_RETENTION=10ms")
	away, holder := c.replier("away", "done"), c.replier("holder", "done")
	away.Type("hello")
	c.run(0, "wait", "away", "--until", "drained")
	away.Exit()
	c.run(0, "claim", "main", "--session", "holder")
	c.run(0, "seal", "holder")
	c.run(0, "stop")

	ctx, stop := context.WithCancel(t.Context())
	stored := make(chan int)
	go func() {
		n := 0
		for n < 900 && sendUntilStored(ctx, c.box.BusHome, away.ID(), fmt.Sprint("message ", n)) {
			n++
			time.Sleep(30 * time.Millisecond)
		}
		stored <- n
	}()
	c.crashAtRandom(500*time.Millisecond, func(int) {})
	stop()
	count := <-stored

	c.run(0, "rebuild")
	receipts := c.receipts("away")
	for n, r := range receipts {
		if string(r.Preview) != fmt.Sprint("message ", n) || r.State != bus.Stored || r.Generation != uint64(n+2) {
			t.Fatalf("receipt %d: %+v", n, r)
		}
	}
	session := c.show("away")
	claims, status := decode[[]bus.Claim](t, c.run(0, "claims", "--json")), c.status()
	if len(receipts) < count || session.LastTurnOutcome != bus.Completed || len(claims) != 1 || len(status.Store.Problems) > 0 {
		t.Errorf("%d receipts of %d; %+v; %+v; %q", len(receipts), count, session, claims, status.Store.Problems)
	}
	c.run(5, "send", holder.ID(), "late")
	livetest.WaitFor(t, "the log to be purged", func() bool { return c.status().Store.Frames < 3 })
}

func TestAClaimPassesOnOnlyWhenItsHolderIsGone(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	holder := c.replier("holder", "done")
	c.replier("next", "done")
	hidden := claudesim.NewEntry(time.Now(), claudesim.Identity{PID: 4194300, ProcStart: "1", PIDDomain: "linux:other:pid:[1]"}, "contained", "/p")
	livetest.Must(t, os.WriteFile(claudesim.EntryPath(c.box.Path(".claude"), hidden.PID), hidden.JSON(), 0o600))
	c.run(0, "claim", "staging", "--session", "contained")
	first := decode[bus.Claim](t, c.run(0, "claim", "main", "--session", "holder", "--json"))
	for range 2 {
		for name, evidence := range map[string]string{"main": "idle", "staging": "another pid domain"} {
			if o := c.start("claim", name, "--session", "next")(); o.code != 5 || !strings.Contains(o.stderr, evidence) {
				t.Errorf("%s: %+v", name, o)
			}
		}
		c.killDaemon()
	}
	holder.Zombie()
	if second := decode[bus.Claim](t, c.run(0, "claim", "main", "--session", "next", "--wait", "--json")); second.Token <= first.Token {
		t.Errorf("%+v follows %+v", second, first)
	}
}

func TestAWriteThatFailsGivesNoReceipt(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil || runtime.GOOS == "windows" {
		t.Skip("it takes ulimit")
	}
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	worker := c.replier("worker", "done")
	daemon := c.launch(c.command("sh", "-c", "ulimit -f 100; exec ccbus serve"))
	livetest.WaitFor(t, "the daemon", func() bool { return c.start("status")().code == 0 })
	c.run(0, "send", "worker", "small", "--await-ack")
	if o := c.start("send", "worker", strings.Repeat("x", 120_000), "--json")(); o.code != 1 || o.stdout != "" || !strings.Contains(o.stderr, "cannot be written") {
		t.Errorf("the send: %+v", o)
	}
	daemon().want(t, 1)
	c.run(0, "send", "worker", "with room again", "--await-ack")
	if prompts := worker.Prompts(); len(prompts) != 2 {
		t.Errorf("the worker got %d prompts", len(prompts))
	}
}
