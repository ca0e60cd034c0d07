package projections

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// HubFacts are what the hub's administrator, or one of its nodes, can find out about it.
type HubFacts struct {
	// Version is that of the ccbus that asks.
	Version string
	Nodes   []HubNode
	// Unread says why the streams, or the heartbeats in them, could not be read.
	Unread  error
	Streams []StreamFacts
	Members []InvitedFacts
}

// HubNode is one server of a hub.
type HubNode struct {
	Address string `json:"address"`
	IsUp    bool   `json:"isUp"`
}

// StreamFacts describe a stream that the hub should have.
type StreamFacts struct {
	Name string
	// For is the member whose mail it holds, if any.
	For bus.Machine
	// Served means that it exists and has a leader. The other facts are known only then.
	Served bool
	// Behind counts its replicas that are out of touch with the leader.
	Behind          int
	Messages, Bytes uint64
	IsFull          bool
	// Oldest is the age of its first message.
	Oldest time.Duration
}

// InvitedFacts describe a machine or an observer on the member list.
type InvitedFacts struct {
	Name     bus.Machine
	Observer bool
	// Last is its latest heartbeat, which the hub stored at Heard. Silence is the time since, by the hub's clock.
	Last    Heartbeat
	Heard   time.Time
	Silence time.Duration
}

// longestSilence is three heartbeats.
const longestSilence = 15 * time.Second

// HubHealth says whether a hub does its work.
type HubHealth string

// The healths of a hub.
const (
	// HubHealthy: every node is up, and every stream is served with all its replicas.
	HubHealthy HubHealth = "healthy"
	// HubDegraded: it carries mail, but a node or a replica is away.
	HubDegraded HubHealth = "degraded"
	// HubFailing: some or all mail cannot pass.
	HubFailing HubHealth = "failing"
)

// HubReport describes a hub to its administrator.
type HubReport struct {
	Health HubHealth `json:"health"`
	// Problems say why the hub is not healthy.
	Problems  []string      `json:"problems"`
	Nodes     []HubNode     `json:"nodes"`
	Members   []HubMember   `json:"members"`
	Observers []bus.Machine `json:"observers"`
}

// HubMember is a machine as its hub sees it.
type HubMember struct {
	Machine bus.Machine      `json:"machine"`
	State   bus.MachineState `json:"state"`
	// Detail says why the member is not online.
	Detail  bus.Text `json:"detail"`
	HeardAt bus.Time `json:"heardAt"`
	Version bus.Text `json:"version"`
	// WaitingMail counts the messages and receipts that the hub holds for the member.
	WaitingMail uint64 `json:"waitingMail"`
}

// memberUnknown is the state of each member while the heartbeats cannot be read.
const memberUnknown bus.MachineState = "unknown"

func (h HubFacts) stateOf(m InvitedFacts) (bus.MachineState, string) {
	switch {
	case h.Unread != nil:
		return memberUnknown, "the hub's heartbeats cannot be read"
	case m.Last.State == "":
		return bus.MachineInvited, "it has not been heard from"
	case m.Last.State == HeartbeatLeft:
		return bus.MachineLeft, "it has left the hub"
	case m.Last.Incompatible():
		older := "ccbus on this host, and the members that run its version"
		if m.Last.Protocol < HubProtocol {
			older = string(m.Name)
		}
		return bus.MachineIncompatible, fmt.Sprintf("it runs ccbus %.40q, which shares no protocol with %s here; upgrade %s", m.Last.Version, h.Version, older)
	case m.Last.State == HeartbeatStopped:
		return bus.MachineStopped, "its daemon was stopped"
	case m.Last.State != HeartbeatUp || m.Silence > longestSilence:
		return bus.MachineUnreachable, "it has gone silent"
	}
	return bus.MachineOnline, ""
}

// The checks of a hub.
const (
	checkQuorum  Check = "quorum"
	checkStreams Check = "streams"
	checkRoom    Check = "room"
)

// problems lists what keeps mail from passing, by its check, and what only weakens the hub.
func (h HubFacts) problems() (failing map[Check]string, weak []string) {
	failing = map[Check]string{}
	for _, node := range h.Nodes {
		if !node.IsUp {
			weak = append(weak, "node "+node.Address+" does not answer")
		}
	}
	if h.Unread != nil {
		failing[checkStreams] = h.Unread.Error()
	}
	// A team's cluster may have nodes that its URLs do not name, so silent nodes alone prove no loss of the quorum.
	if h.Unread != nil && 2*len(weak) >= len(h.Nodes) {
		failing[checkQuorum] = fmt.Sprintf("too few nodes are up: %d of %d", len(h.Nodes)-len(weak), len(h.Nodes))
	}
	name := func(test func(StreamFacts) bool) string {
		found := slices.DeleteFunc(slices.Clone(h.Streams), func(s StreamFacts) bool { return !test(s) })
		switch {
		case len(found) == 0 || h.Unread != nil:
			return ""
		case len(found) == 1:
			return "the stream " + found[0].Name
		}
		return fmt.Sprintf("each of %d streams, such as %s,", len(found), found[0].Name)
	}
	if streams := name(func(s StreamFacts) bool { return !s.Served }); streams != "" {
		failing[checkStreams] = streams + " is missing or has no leader"
	}
	if streams := name(func(s StreamFacts) bool { return s.IsFull }); streams != "" {
		failing[checkRoom] = streams + " is full; start its machine, or revoke it"
	}
	if streams := name(func(s StreamFacts) bool { return s.Behind > 0 }); streams != "" {
		weak = append(weak, streams+" has a replica that is out of touch")
	}
	return failing, weak
}

var hubChecks = []Check{checkQuorum, checkStreams, checkRoom}

// Report judges the hub and its members. A member that is away or must upgrade does not make the hub unhealthy.
func (h HubFacts) Report() HubReport {
	failing, weak := h.problems()
	r := HubReport{Health: HubHealthy, Problems: []string{}, Nodes: h.Nodes, Members: []HubMember{}, Observers: []bus.Machine{}}
	for _, check := range hubChecks {
		if problem := failing[check]; problem != "" {
			r.Health, r.Problems = HubFailing, append(r.Problems, problem)
		}
	}
	if r.Problems = append(r.Problems, weak...); len(weak) > 0 && len(failing) == 0 {
		r.Health = HubDegraded
	}
	waiting := map[bus.Machine]uint64{}
	for _, s := range h.Streams {
		waiting[s.For] = s.Messages
	}
	for _, m := range h.Members {
		if m.Observer {
			r.Observers = append(r.Observers, m.Name)
			continue
		}
		state, detail := h.stateOf(m)
		r.Members = append(r.Members, HubMember{
			Machine: m.Name, State: state, Detail: bus.Text(detail), HeardAt: TimeOf(events.At(m.Heard)),
			Version: bus.Text(m.Last.Version), WaitingMail: waiting[m.Name],
		})
	}
	slices.SortFunc(r.Members, func(a, b HubMember) int { return cmp.Compare(a.Machine, b.Machine) })
	slices.Sort(r.Observers)
	return r
}
