package projections_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

func TestAHubsHealth(t *testing.T) {
	type facts = projections.HubFacts
	for want, change := range map[string]func(*facts){
		"healthy [] []": func(*facts) {},
		"degraded [] [node three does not answer]":                         func(h *facts) { h.Nodes[2].IsUp = false },
		"degraded [] [the stream MAIL has a replica that is out of touch]": func(h *facts) { h.Streams[1].Behind = 1 },
		"failing [streams] [each of 2 streams, such as VIEWS, is missing or has no leader]": func(h *facts) {
			h.Streams[0].Served, h.Streams[1].Served = false, false
		},
		"failing [room] [the stream MAIL is full; start its machine, or revoke it]": func(h *facts) { h.Streams[1].IsFull = true },
		"failing [quorum streams] [too few nodes are up: 1 of 3 timed out node two does not answer node three does not answer]": func(h *facts) {
			h.Nodes[1].IsUp, h.Nodes[2].IsUp, h.Unread = false, false, errors.New("timed out")
		},
	} {
		h := facts{
			Nodes:   []projections.HubNode{{Address: "one", IsUp: true}, {Address: "two", IsUp: true}, {Address: "three", IsUp: true}},
			Streams: []projections.StreamFacts{{Name: "VIEWS", Served: true}, {Name: "MAIL", For: "desk", Served: true}},
		}
		change(&h)
		if got := fmt.Sprintf("%s %s %s", h.Report().Health, h.Measure().Failing, h.Report().Problems); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestMembersAsTheirHubSeesThem(t *testing.T) {
	const now = projections.HubProtocol
	for _, c := range []struct {
		said     projections.HeartbeatState
		protocol int
		silence  time.Duration
		state    bus.MachineState
		detail   string
	}{
		{"", 0, 0, bus.MachineInvited, "not been heard"},
		{"up", now, 5 * time.Second, bus.MachineOnline, ""},
		{"up", now, time.Minute, bus.MachineUnreachable, "silent"},
		{"MARKED", now, 0, bus.MachineUnreachable, "silent"},
		{"stopped", now, 0, bus.MachineStopped, "stopped"},
		{"left", now - 1, 0, bus.MachineLeft, "left"},
		{"up", projections.OldestHubProtocol - 1, 0, bus.MachineIncompatible, "upgrade desk"},
		{"up", now + 1, 0, bus.MachineIncompatible, "upgrade ccbus on this host"},
	} {
		last := projections.Heartbeat{State: c.said, Protocol: c.protocol, OldestProtocol: c.protocol}
		h := projections.HubFacts{Members: []projections.InvitedFacts{{Name: "desk", Last: last, Silence: c.silence}}}
		if m := h.Report().Members[0]; m.State != c.state || !strings.Contains(string(m.Detail), c.detail) {
			t.Errorf("%+v gives %+v", c, m)
		}
		if h.Unread = errors.New("no leader"); h.Report().Members[0].State != "unknown" {
			t.Errorf("without heartbeats, %+v gives %+v", c, h.Report().Members[0])
		}
	}
}

func TestWhichAddressesAMemberKeeps(t *testing.T) {
	at := time.Unix(100, 0)
	first := projections.HubAddresses{}.Changed([]string{"old"}, []string{"old", "typo"}, at)
	hub := first.Changed([]string{"old"}, []string{"one", "two"}, at.Add(-time.Hour))
	if hub.Serial <= first.Serial {
		t.Errorf("with the clock set back, the serial went from %d to %d", first.Serial, hub.Serial)
	}
	for _, c := range []struct{ present, connected, want string }{
		{"old typo", "old", "old one two"},
		{"old one two", "two", "one two"},
		{"one", "one", "one two"},
		{"tunnel", "tunnel", "tunnel"},
		{"tunnel old", "tunnel", "tunnel one two"},
		{"old", "old:4222", "old one two"},
	} {
		if got := strings.Join(hub.Follow(strings.Fields(c.present), c.connected), " "); got != c.want {
			t.Errorf("%+v gives %s", c, got)
		}
	}
	for i := range 100 {
		hub = hub.Changed(nil, []string{fmt.Sprint(i)}, at)
	}
	if len(hub.Former) != 32 || hub.Former[31] != "98" {
		t.Errorf("the former addresses are %q", hub.Former)
	}
}
