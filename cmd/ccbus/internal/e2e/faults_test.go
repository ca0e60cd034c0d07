package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

var long = flag.Bool("long", false, "run the whole of each long test, and the tests that are too costly for every landing")

// onlyInLongRuns leaves a costly test to the flag -long.
func onlyInLongRuns(t *testing.T) {
	t.Helper()
	if !*long {
		t.Skip("it runs with -long")
	}
}

// fault is one thing that goes wrong while messages are sent.
type fault string

const (
	linkCut    fault = "link cut"
	silentDrop fault = "silent drop"
	leaderKill fault = "leader kill"
	memberKill fault = "member kill"
	storeLoss  fault = "store loss"
)

// faultPlan is the size of a run. Each member sends to each session of the other two.
type faultPlan struct {
	sessionsEach, messagesPerPair int
	faults                        map[fault]int
}

var (
	shortRun = faultPlan{2, 12, map[fault]int{linkCut: 3, silentDrop: 1, leaderKill: 1, memberKill: 2, storeLoss: 1}}
	longRun  = faultPlan{25, 20, map[fault]int{linkCut: 20, silentDrop: 10, leaderKill: 6, memberKill: 9, storeLoss: 1}}
)

// member is a machine whose daemon is a child process of the test.
type member struct {
	*cli
	name     bus.Machine
	daemon   *service
	client   *bus.Client
	sessions []*claudesim.Session
}

// newMember starts a daemon beside sessions that answer a message with its own last line.
func newMember(t testing.TB, name bus.Machine, sessions int) *member {
	t.Helper()
	return newCLI(t, livetest.Sandbox(t)).asMember(name, sessions)
}

// asMember is newMember for a sandbox that exists.
func (c *cli) asMember(name bus.Machine, sessions int) *member {
	t := c.t
	t.Helper()
	m := &member{cli: c, name: name}
	for i := range sessions {
		s := m.simulate(claudesim.Options{Name: fmt.Sprint("w", i), Model: func(p claudesim.Prompt) claudesim.Turn {
			return claudesim.Turn{claudesim.Reply("did " + lastLine(p))}
		}})
		m.sessions = append(m.sessions, s)
	}
	m.daemon = m.service(string(name), m.path, "serve")
	m.daemon.start()
	livetest.WaitFor(t, "the daemon", func() bool {
		m.client, _ = bus.Connect(t.Context(), bus.Options{Home: m.box.BusHome, NoStart: true})
		return m.client != nil
	})
	t.Cleanup(m.client.Close)
	return m
}

func lastLine(p claudesim.Prompt) string {
	body := strings.TrimSpace(p.Body())
	return body[strings.LastIndexByte(body, '\n')+1:]
}

// awaitOnline returns once a machine sees count members online, itself included.
func awaitOnline(c *cli, count int) {
	c.t.Helper()
	livetest.Poll(c.t, 100*time.Millisecond, "the members to be online", func() bool {
		members := query[[]bus.Member](c, "machines")
		return len(slices.DeleteFunc(members, func(m bus.Member) bool { return m.State != bus.MachineOnline })) == count
	})
}

// numberedMessage is one message of a run. Its body is also its --id key.
type numberedMessage struct {
	from    *member
	to      *member
	session *claudesim.Session
	body    string
}

// persist repeats a call while its daemon is down.
func persist[T any](ctx context.Context, call func() (T, error)) (T, error) {
	for {
		result, err := call()
		if !errors.Is(err, bus.ErrUnavailable) || ctx.Err() != nil {
			return result, err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func TestEveryMessageSurvivesFaults(t *testing.T) {
	t.Parallel()
	plan, patience := shortRun, 4*livetest.Timeout
	if *long {
		plan, patience = longRun, 15*time.Minute
	}
	for _, kind := range []hubKind{ownCluster, stockCluster} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			runFaults(ctx, t, newHub(t, kind), plan)
		})
	}
}

func runFaults(ctx context.Context, t *testing.T, h *hubRig, plan faultPlan) {
	var members []*member
	var proxies []*proxy
	for _, name := range []bus.Machine{"a", "b", "c"} {
		m, c := newMember(t, name, plan.sessionsEach), newProxy(t, h)
		h.join(m.cli, string(name), "--accept-from", "all", "--url", c.urls)
		members, proxies = append(members, m), append(proxies, c)
	}
	observer := h.observe("watcher")
	for _, m := range members {
		awaitOnline(m.cli, len(members))
		// A member that is killed while the hub is down knows the other members' sessions only from its cache, which has those that it has listed.
		m.run(0, "ls")
		livetest.WaitFor(t, "the sessions to be saved", func() bool {
			files, _ := filepath.Glob(filepath.Join(m.box.BusHome, "machines", "U*"))
			sessions := 0
			for _, file := range files {
				saved, _ := os.ReadFile(file)
				sessions += strings.Count(string(saved), `"sessionId"`)
			}
			return sessions == (len(members)-1)*plan.sessionsEach
		})
	}

	var messages []numberedMessage
	for n := range plan.messagesPerPair {
		for i := range plan.sessionsEach {
			for _, from := range members {
				for _, to := range members {
					if to != from {
						messages = append(messages, numberedMessage{from, to, to.sessions[i], fmt.Sprintf("%s to w%d@%s: %d", from.name, i, to.name, n)})
					}
				}
			}
		}
	}
	var faults []fault
	for f, count := range plan.faults {
		faults = append(faults, slices.Repeat([]fault{f}, count)...)
	}
	rand.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	t.Logf("%d messages through %q", len(messages), faults)

	// Each fault strikes in the middle of its share of the messages.
	const outage = time.Second
	began := time.Now()
	for i, f := range faults {
		share := messages[i*len(messages)/len(faults) : (i+1)*len(messages)/len(faults)]
		var sending sync.WaitGroup
		half := make(chan struct{})
		sending.Go(func() {
			for j, m := range share {
				if j == len(share)/2 {
					close(half)
				}
				if _, err := persist(ctx, func() (bus.Receipt, error) {
					return m.from.client.Send(ctx, bus.Message{To: m.session.ID(), Body: m.body, ID: m.body})
				}); err != nil {
					t.Errorf("sending %q: %v", m.body, err)
				}
			}
		})
		<-half
		switch victim := i % len(members); f {
		case linkCut, silentDrop:
			livetest.WaitFor(t, "a link to cut", func() bool {
				status, err := members[victim].client.Status(ctx)
				return err == nil && status.Hub.Link == bus.LinkUp
			})
			proxies[victim].cut(f == silentDrop)
			time.Sleep(outage)
			proxies[victim].restore()
		case leaderKill:
			leader := h.leaderOf(observer, []string{"CCBUS_HUB_VIEWS", "CCBUS_HUB_RECEIPTS"}[i%2])
			leader.kill()
			time.Sleep(outage)
			leader.start()
		case memberKill:
			members[victim].daemon.kill()
			time.Sleep(outage)
			members[victim].daemon.start()
		case storeLoss:
			h.loseStreams()
		}
		sending.Wait()
		t.Logf("%.0fs: %s", time.Since(began).Seconds(), f)
	}
	checkDelivery(ctx, t, messages)
	t.Logf("%.0fs: every sender has its acks", time.Since(began).Seconds())

	// The members refill the hub.
	livetest.Poll(t, 250*time.Millisecond, "the hub to hold every receipt again", func() bool {
		patience, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		stream, err := observer.Stream(patience, "CCBUS_HUB_RECEIPTS")
		return err == nil && stream.CachedInfo().State.Msgs == uint64(len(messages))
	})
}

// checkDelivery requires that each message was accepted and run once and in its sender's order, and that its sender has the ack.
func checkDelivery(ctx context.Context, t *testing.T, messages []numberedMessage) {
	type route struct {
		from, to *member
		session  *claudesim.Session
	}
	sent := map[route][]string{}
	for _, m := range messages {
		r, err := persist(ctx, func() (bus.Receipt, error) { return m.from.client.Await(ctx, bus.MessageID(m.body)) })
		if err != nil || r.Reply != bus.Text("did "+m.body) || r.Machine != m.to.name {
			t.Fatalf("%q: %v\n%+v\n%s", m.body, err, r, m.from.run(0, "machines")+m.to.run(0, "machines"))
		}
		sent[route{m.from, m.to, m.session}] = append(sent[route{m.from, m.to, m.session}], m.body)
	}
	for way, want := range sent {
		receipts, err := persist(ctx, func() ([]bus.Receipt, error) { return way.to.client.Receipts(ctx, way.session.ID()) })
		livetest.Must(t, err)
		var accepted, run []string
		for _, r := range receipts {
			if r.From.Machine == way.from.name {
				accepted = append(accepted, string(r.Preview))
			}
		}
		for _, p := range way.session.Prompts() {
			if strings.HasPrefix(lastLine(p), string(way.from.name)+" to ") {
				run = append(run, lastLine(p))
			}
		}
		if !slices.Equal(accepted, want) || !slices.Equal(run, want) {
			t.Errorf("sent %q\naccepted %q\nrun %q", want, accepted, run)
		}
	}
}
