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

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/hub"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/events"
)

const (
	sessionsEach = 100
	// rounds is fixed, so that -benchtime 1x runs this beside the other benchmarks.
	rounds = 100
	// settle parts the samples, so that each finds the members done with the last.
	settle = 100 * time.Millisecond
)

// BenchmarkHub runs a hub and each member as a process of the built binary. A round
// times a change on one member until a subscriber on another has it, a send until a
// subscriber on the owner hears that it is in the log, and a bare publish and consume on that hub.
func BenchmarkHub(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "ccbus")
	if out, err := exec.Command("go", "build", "-o", binary, "github.com/ccbus/ccbus/cmd/ccbus").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	for _, c := range []struct{ members, timed int }{{5, 5}, {50, 50}, {50, 5}} {
		b.Run(fmt.Sprint("members=", c.members, ",niced=", c.members-c.timed), func(b *testing.B) { benchmarkHub(b, binary, c.members, c.timed) })
	}
}

// benchmarkHub times some of the members, spread over the order of joining. The rest do all
// their work at the lowest priority, since on machines of their own they would take no CPU from those.
func benchmarkHub(b *testing.B, binary string, count, timedCount int) {
	ctx, dir := b.Context(), hub.Dir(b.TempDir())
	node := spawn(b, livetest.Sandbox(b), binary, "hub", "serve", "--dir", string(dir), "--listen", "127.0.0.1:0")
	var members, timed []*bus.Client
	for i := range count {
		if i%(count/timedCount) == 0 {
			members = append(members, spawnMember(b, dir, i, binary, "serve"))
			timed = append(timed, members[i])
		} else {
			members = append(members, spawnMember(b, dir, i, "nice", "-n", "19", binary, "serve"))
		}
	}
	for _, m := range members {
		livetest.Poll(b, time.Second, "every member to see every session", func() bool {
			list, _ := m.Machines(ctx)
			return len(slices.DeleteFunc(list, func(m bus.Member) bool { return m.State != bus.MachineOnline || m.Sessions != sessionsEach })) == count
		})
	}
	bare := bareRoundTrip(b, dir)

	// The other member differs from round to round, since the hub writes to the members in turn.
	owner, others := timed[0], timed[1:]
	var changes, sends, bares []time.Duration
	for round := range rounds {
		other, session := others[round%len(others)], sessionOf(0, round%sessionsEach)
		view := "ccbus.session.m0." + session
		changes = append(changes, timeUntil(b, other, view, `"isSealed":true`, func() error {
			_, err := owner.Seal(ctx, session)
			return err
		}))
		// The other member refuses to send until it has heard of this.
		timeUntil(b, other, view, `"isSealed":false`, func() error {
			_, err := owner.Unseal(ctx, session)
			return err
		})
		sends = append(sends, timeUntil(b, owner, "ccbus.receipt.m0."+session+".*", `"state":"stored"`, func() error {
			_, err := other.Send(ctx, bus.Message{To: session + "@m0", Body: "Run the tests"})
			return err
		}))
		time.Sleep(settle)
		bares = append(bares, bare())
	}

	ms := func(samples []time.Duration, percentile int) float64 {
		return slices.Sorted(slices.Values(samples))[len(samples)*percentile/100].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ms(bares, 50), "bare-p50-ms")
	for name, samples := range map[string][]time.Duration{"change": changes, "send": sends} {
		b.ReportMetric(ms(samples, 50), name+"-p50-ms")
		b.ReportMetric(ms(samples, 95), name+"-p95-ms")
		b.ReportMetric(ms(samples, 50)/ms(bares, 50), name+"/bare")
	}
	rss, err := exec.Command("ps", "-o", "rss=", "-p", fmt.Sprint(node.Process.Pid)).Output()
	livetest.Must(b, err)
	var kib float64
	_, err = fmt.Sscan(string(rss), &kib)
	livetest.Must(b, err)
	b.ReportMetric(kib/1024, "hub-MiB")
}

func spawn(b *testing.B, box *sandbox.Sandbox, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.Context(), argv[0], argv[1:]...)
	cmd.Env = box.Env()
	livetest.Must(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() }) // The end of the context has killed it.
	return cmd
}

func sessionOf(member, n int) string { return string(events.DeriveID(fmt.Sprint(member, "/", n))) }

// spawnMember joins a machine whose sessions have ended, so that no model takes part.
func spawnMember(b *testing.B, dir hub.Dir, n int, serve ...string) (client *bus.Client) {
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
	spawn(b, box, serve...)
	livetest.WaitFor(b, "the daemon", func() bool {
		client, _ = bus.Connect(b.Context(), bus.Options{Home: box.BusHome, NoStart: true})
		return client != nil
	})
	b.Cleanup(client.Close)
	_, err := client.List(b.Context(), bus.Filter{})
	livetest.Must(b, err)
	invitation, err := dir.Invite(b.Context(), bus.Machine(fmt.Sprint("m", n)))
	livetest.Must(b, err)
	_, err = client.Join(b.Context(), bus.JoinRequest{Token: invitation.Token, AcceptFrom: []bus.Machine{bus.Everyone}})
	livetest.Must(b, err)
	return client
}

// timeUntil returns how long after the start of act a member's daemon publishes a view with some text in it.
func timeUntil(b *testing.B, member *bus.Client, subject, text string, act func() error) time.Duration {
	env, err := member.Env(b.Context())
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
