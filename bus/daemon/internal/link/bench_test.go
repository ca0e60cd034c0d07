package link_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/hub"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

const (
	sessionsEach = 100
	// rounds is fixed, so that -benchtime 1x runs this beside the other benchmarks.
	rounds = 100
	// settle parts the samples, so that each finds the members done with the last.
	settle = 100 * time.Millisecond
)

// BenchmarkHub runs a hub and each member as a process of the built binary. Each member has a subscriber to
// the sessions of one other member, or of all. A round times a change on one member until that subscriber has it, a send
// until a subscriber on the owner hears that it is in the log, and a bare publish and consume on that hub.
func BenchmarkHub(b *testing.B) {
	binary := build(b)
	for _, c := range []struct {
		members int
		watched string
	}{{5, "one"}, {50, "one"}, {50, "all"}} {
		b.Run(fmt.Sprint("members=", c.members, ",watched=", c.watched), func(b *testing.B) { benchmarkHub(b, binary, c.members, c.watched == "all") })
	}
}

func build(b *testing.B) string {
	binary := filepath.Join(b.TempDir(), "ccbus")
	if out, err := exec.Command("go", "build", "-o", binary, "github.com/ccbus/ccbus/cmd/ccbus").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return binary
}

func benchmarkHub(b *testing.B, binary string, count int, watchAll bool) {
	ctx, dir := b.Context(), hub.Dir(b.TempDir())
	node := spawn(b, livetest.Sandbox(b), binary, "hub", "serve", "--dir", string(dir), "--listen", "127.0.0.1:0")
	var members []*spawned
	for i := range count {
		members = append(members, spawnMember(b, binary, dir, i))
	}
	for i, m := range members {
		var watched bus.Machine
		if !watchAll {
			watched = nameOf((i + count - 1) % count)
		}
		m.watch(watched)
	}
	bare := bareRoundTrip(b, dir)

	// The pair differs from round to round, since the hub writes to the members in turn.
	var changes, sends, bares, firstSends []time.Duration
	for round := range rounds {
		owner, other, session := members[round%count], members[(round+1)%count], sessionOf(round%count, round%sessionsEach)
		view := wire.SessionSubject(owner.name, bus.SessionID(session))
		changes = append(changes, other.timeUntil(view, `"isSealed":true`, func() error {
			_, err := owner.Seal(ctx, session)
			return err
		}))
		// The other member refuses to send until it has heard of this.
		other.timeUntil(view, `"isSealed":false`, func() error {
			_, err := owner.Unseal(ctx, session)
			return err
		})
		sends = append(sends, other.timeSend(owner, session))
		time.Sleep(settle)
		bares = append(bares, bare())
	}
	for i, owner := range members {
		firstSends = append(firstSends, members[(i+2)%count].timeSend(owner, sessionOf(i, 0)))
	}

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ms(bares, 50), "bare-p50-ms")
	b.ReportMetric(ms(firstSends, 50), "first-send-p50-ms")
	for name, samples := range map[string][]time.Duration{"change": changes, "send": sends} {
		b.ReportMetric(ms(samples, 50), name+"-p50-ms")
		b.ReportMetric(ms(samples, 95), name+"-p95-ms")
		b.ReportMetric(ms(samples, 50)/ms(bares, 50), name+"/bare")
	}
	b.ReportMetric(residentMiB(b, node), "hub-MiB")
}

func ms(samples []time.Duration, percentile int) float64 {
	return slices.Sorted(slices.Values(samples))[len(samples)*percentile/100].Seconds() * 1000
}

func residentMiB(b *testing.B, cmd *exec.Cmd) float64 {
	memory, err := (&process.Process{Pid: int32(cmd.Process.Pid)}).MemoryInfo()
	livetest.Must(b, err)
	return float64(memory.RSS) / (1 << 20)
}

func spawn(b *testing.B, box *sandbox.Sandbox, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.Context(), argv[0], argv[1:]...)
	cmd.Env = box.Env()
	livetest.Must(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() }) // The end of the context has killed it.
	return cmd
}

func sessionOf(member, n int) string { return string(events.DeriveID(fmt.Sprint(member, "/", n))) }

func nameOf(member int) bus.Machine { return bus.Machine(fmt.Sprint("m", member)) }

// spawned is a member whose daemon is a process.
type spawned struct {
	*bus.Client
	b      *testing.B
	name   bus.Machine
	daemon *exec.Cmd
}

// spawnMember joins a machine whose sessions have ended, so that no model takes part. urls replace those in its token.
func spawnMember(b *testing.B, binary string, dir hub.Dir, n int, urls ...string) *spawned {
	box, now := livetest.Sandbox(b), time.Now().Add(-time.Hour)
	for i := range sessionsEach {
		transcript := claudesim.NewTranscript(sessionOf(n, i), box.Home)
		transcript.Prompt(now, claudesim.Typed("hello"))
		transcript.Reply(now, "ok")
		transcript.EndTurn(now)
		path := claudesim.TranscriptPath(box.Path(".claude"), box.Home, sessionOf(n, i))
		livetest.Must(b, os.MkdirAll(filepath.Dir(path), 0o700))
		livetest.Must(b, os.WriteFile(path, transcript.Take(), 0o600))
		livetest.Must(b, os.Chtimes(path, now, now))
	}
	daemon := spawn(b, box, binary, "serve")
	var client *bus.Client
	livetest.WaitFor(b, "the daemon", func() bool {
		client, _ = bus.Connect(b.Context(), bus.Options{Home: box.BusHome, NoStart: true})
		return client != nil
	})
	b.Cleanup(client.Close)
	_, err := client.List(b.Context(), bus.Filter{})
	livetest.Must(b, err)
	invitation, err := dir.Invite(b.Context(), nameOf(n))
	livetest.Must(b, err)
	_, err = client.Join(b.Context(), bus.JoinRequest{Token: invitation.Token, AcceptFrom: []bus.Machine{bus.Everyone}, URLs: urls})
	livetest.Must(b, err)
	return &spawned{client, b, nameOf(n), daemon}
}

// watch returns once the member has a subscriber to the sessions of a machine, or of all, that is up to date.
func (m *spawned) watch(machine bus.Machine) {
	current, ended := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(ended)
		for update, err := range m.Watch(m.b.Context(), bus.WatchOptions{Machine: machine}) {
			if update.Current || err != nil {
				select {
				case current <- err:
				default:
				}
			}
		}
	}()
	m.b.Cleanup(func() { <-ended })
	livetest.Must(m.b, <-current)
}

// timeSend returns how long a send takes until a subscriber on its owner hears that it is in the log.
func (m *spawned) timeSend(owner *spawned, session string) time.Duration {
	return owner.timeUntil(wire.ReceiptSubject(owner.name, bus.SessionID(session), "*"), `"state":"stored"`, func() error {
		_, err := m.Send(m.b.Context(), bus.Message{To: session + "@" + string(owner.name), Body: "Run the tests"})
		return err
	})
}

// timeUntil returns how long after the start of act the member's daemon publishes a view with some text in it.
func (m *spawned) timeUntil(subject, text string, act func() error) time.Duration {
	b := m.b
	env, err := m.Env(b.Context())
	livetest.Must(b, err)
	key, err := nats.NkeyOptionFromSeed(env.NkeyFile)
	livetest.Must(b, err)
	nc, err := nats.Connect(env.NatsURL, key)
	livetest.Must(b, err)
	defer nc.Close()
	arrived := make(chan time.Time, 16)
	_, err = nc.Subscribe(subject, func(msg *nats.Msg) {
		if bytes.Contains(msg.Data, []byte(text)) {
			arrived <- time.Now()
		}
	})
	livetest.Must(b, errors.Join(err, nc.Flush()))
	time.Sleep(settle)
	began := time.Now()
	livetest.Must(b, act())
	select {
	case at := <-arrived:
		return at.Sub(began)
	case <-time.After(livetest.Timeout):
		b.Fatal("nothing came on ", subject)
		return 0
	}
}

// bareRoundTrip returns a function that times one message of a view's size through a
// stream of its own, from one TLS connection to a consumer on another.
func bareRoundTrip(b *testing.B, dir hub.Dir) func() time.Duration {
	var identity struct {
		Secret  hubwire.Secret
		Address hubwire.Address
	}
	data, err := os.ReadFile(dir.IdentityFile())
	livetest.Must(b, err)
	livetest.Must(b, json.Unmarshal(data, &identity))
	connect := func() jetstream.JetStream {
		nc, err := identity.Address.Dial(b.Context(), identity.Secret.Keys(), hubwire.Credentials{})
		livetest.Must(b, err)
		b.Cleanup(nc.Close)
		js, err := jetstream.New(nc)
		livetest.Must(b, err)
		return js
	}
	publisher := connect()
	stream, err := connect().CreateStream(b.Context(), jetstream.StreamConfig{Name: "BARE", Subjects: []string{"bare"}})
	livetest.Must(b, err)
	consumer, err := stream.OrderedConsumer(b.Context(), jetstream.OrderedConsumerConfig{})
	livetest.Must(b, err)
	arrived := make(chan time.Time, 1)
	consuming, err := consumer.Consume(func(jetstream.Msg) { arrived <- time.Now() })
	livetest.Must(b, err)
	b.Cleanup(consuming.Stop)
	return func() time.Duration {
		began := time.Now()
		_, err := publisher.Publish(b.Context(), "bare", make([]byte, 1024))
		livetest.Must(b, err)
		return (<-arrived).Sub(began)
	}
}
