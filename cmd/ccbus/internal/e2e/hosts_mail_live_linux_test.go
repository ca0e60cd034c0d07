//go:build live

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/hosts"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// linkFault befalls one member. One that passes lets mail through while it lasts.
type linkFault struct {
	name       string
	begin, end func()
	passes     bool
}

// Two members send to each other while the link of one fails in each way. A long run keeps each
// cut until both ends have noticed it, and a short one mends it under their open connections.
func TestLiveMailOverHosts(t *testing.T) {
	t.Parallel()
	kinds, each := []hubKind{ownNode}, 3
	if *long {
		kinds, each = []hubKind{ownNode, ownCluster}, 10
	}
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			onHosts(t, func(s site) { mailThroughFaults(s, kind, each) })
		})
	}
}

func mailThroughFaults(s site, kind hubKind, each int) {
	t, h := s.t, s.newHub(kind)
	// The client would slow down a session that got more than 30 messages.
	sessions := (each + 1) / 2
	laptop, desk := s.newMember("laptop", sessions), s.newMember("desk", sessions)
	h.join(laptop.cli, "laptop", "--accept-from", "all")
	h.join(desk.cli, "desk", "--accept-from", "all")
	link := laptop.host
	faults := []linkFault{
		{"a cut inwards", func() { link.Cut(hosts.Inbound) }, link.Mend, false},
		{"a cut outwards", func() { link.Cut(hosts.Outbound) }, link.Mend, false},
		{"a full cut", func() { link.Cut(hosts.Both) }, link.Mend, false},
		{"20% loss", func() { link.Lose(20) }, link.Mend, true},
		{"delay", func() { link.Delay(150*time.Millisecond, 50*time.Millisecond) }, link.Mend, true},
	}
	if *long {
		faults = append(faults, linkFault{"sleep", link.Sleep, link.Wake, false}, linkFault{"a crash", laptop.crash, laptop.boot, false})
	}
	var sent []numberedMessage
	send := func(ctx context.Context, from, to hostedMember) { sent = sendNumbered(ctx, t, sent, from, to) }
	for _, f := range faults {
		ctx, cancel := context.WithTimeout(t.Context(), 2*livetest.Timeout)
		defer cancel()
		awaitOnline(laptop.cli, 2)
		awaitOnline(desk.cli, 2)
		dropped, began := link.Dropped(), time.Now()
		// The fault strikes while the first messages are under way.
		for range each {
			send(ctx, laptop, desk)
			send(ctx, desk, laptop)
		}
		f.begin()
		isUp := f.name != "sleep" && f.name != "a crash"
		for range each {
			if send(ctx, desk, laptop); isUp {
				send(ctx, laptop, desk)
			}
		}
		if f.name != "delay" {
			livetest.Poll(t, pollInterval, f.name+" to drop packets", func() bool { return link.Dropped() > dropped })
		}
		if f.passes {
			checkDelivery(ctx, t, sent)
		} else {
			if *long {
				awaitOnline(desk.cli, 1)
			}
			if *long && isUp {
				livetest.Poll(t, pollInterval, "the laptop to notice "+f.name, func() bool { return laptop.status().Hub.Link != bus.LinkUp })
			}
			// No receipt can have come back.
			for _, m := range sent[len(sent)-2:] {
				if r := query[bus.Receipt](m.from.cli, "receipt", m.body); r.State != bus.Stored {
					t.Errorf("through %s, %q is %s", f.name, m.body, r.State)
				}
			}
		}
		lasted := time.Since(began)
		f.end()
		checkDelivery(ctx, t, sent)
		t.Logf("%s: %.1fs, %d packets dropped; all acked %.1fs later", f.name, lasted.Seconds(), link.Dropped()-dropped, (time.Since(began) - lasted).Seconds())
	}
}

// A node that is cut off from the other two still answers its own members, so their connections stand.
func TestLiveMailPassesANodeThatIsCutOff(t *testing.T) {
	onlyInLongRuns(t)
	t.Parallel()
	onHosts(t, func(s site) {
		h := s.newHub(ownCluster)
		laptop, desk := s.newMember("laptop", 1), s.newMember("desk", 1)
		h.join(laptop.cli, "laptop", "--accept-from", "all")
		h.join(desk.cli, "desk", "--accept-from", "all")
		awaitOnline(laptop.cli, 2)
		awaitOnline(desk.cli, 2)
		sent := sendNumbered(t.Context(), t, sendNumbered(t.Context(), t, nil, laptop, desk), desk, laptop)
		checkDelivery(t.Context(), t, sent)
		// The laptop's node is cut off, and then the desk's. Each member gets a message before it has anything to send.
		for _, pair := range [][2]hostedMember{{laptop, desk}, {desk, laptop}} {
			m, other := pair[0], pair[1]
			log := m.daemon.logged()
			last := slices.MaxFunc(h.nodes, func(a, b *hubNode) int {
				return strings.LastIndex(log, "url=tls://"+a.address) - strings.LastIndex(log, "url=tls://"+b.address)
			})
			node := s.host(last.machine)
			for _, n := range h.nodes {
				node.CutFrom(s.host(n.machine))
			}
			ctx, cancel := context.WithTimeout(t.Context(), livetest.Timeout)
			defer cancel()
			began := time.Now()
			sent = sendNumbered(ctx, t, sent, other, m)
			checkDelivery(ctx, t, sent)
			sent = sendNumbered(ctx, t, sent, m, other)
			checkDelivery(ctx, t, sent)
			livetest.WaitFor(t, string(m.name)+" to move", func() bool {
				return strings.Count(m.daemon.logged(), "joined the hub") > strings.Count(log, "joined the hub")
			})
			t.Logf("without %s, all are acked after %.0fs", last.name, time.Since(began).Seconds())
			node.Mend()
		}
	})
}

// sendNumbered sends the next message of a run, to the sessions in turn, and returns sent with it.
func sendNumbered(ctx context.Context, t *testing.T, sent []numberedMessage, from, to hostedMember) []numberedMessage {
	t.Helper()
	i := len(sent) / 4 % len(to.sessions)
	m := numberedMessage{from.member, to.member, to.sessions[i], fmt.Sprintf("%s to w%d@%s: %d", from.name, i, to.name, len(sent))}
	_, err := persist(ctx, func() (bus.Receipt, error) {
		return from.client.Send(ctx, bus.Message{To: m.session.ID() + "@" + string(to.name), Body: m.body, ID: m.body})
	})
	livetest.Must(t, err)
	return append(sent, m)
}
