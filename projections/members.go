package projections

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// The protocols between members that this version speaks. A field that an older member
// may ignore needs no new number. A member that knows several speaks the other's.
const (
	HubProtocol       = 2
	OldestHubProtocol = 2
)

// HeartbeatState is what a member says of itself. It is empty until the member has been heard.
type HeartbeatState string

// The states of a heartbeat.
const (
	HeartbeatUp      HeartbeatState = "up"
	HeartbeatStopped HeartbeatState = "stopped"
	HeartbeatLeft    HeartbeatState = "left"
)

// Heartbeat is the part of a member's heartbeat that the rules read. Its subject, its
// signature and its first five fields are the same in every protocol.
type Heartbeat struct {
	Machine        bus.Machine    `json:"machine"`
	State          HeartbeatState `json:"state"`
	Version        string         `json:"version"`
	Protocol       int            `json:"protocol"`
	OldestProtocol int            `json:"oldestProtocol"`

	AcceptFrom []bus.Machine `json:"acceptFrom"`
	TasksFrom  []bus.Machine `json:"tasksFrom,omitempty"`
	// Waiting counts the member's remote messages that each other machine has not confirmed.
	Waiting map[bus.Machine]int `json:"waiting,omitempty"`
	Workload
	// Home identifies the member's store.
	Home string `json:"home"`
}

// Incompatible reports whether the member has been heard, and shares no protocol with this version.
func (h Heartbeat) Incompatible() bool {
	return h.State != "" && (h.OldestProtocol > HubProtocol || h.Protocol < OldestHubProtocol)
}

// Usable reports whether the member says that it is up, in a protocol that this version speaks.
func (h Heartbeat) Usable() bool { return h.State == HeartbeatUp && !h.Incompatible() }

// MemberFacts is what this machine knows of another member.
type MemberFacts struct {
	Name bus.Machine
	// Last is the member's latest heartbeat, which arrived at Heard.
	Last  Heartbeat
	Heard time.Time
	// Live means that the heartbeat is recent and no replay. InReach means that the copy of the
	// member's views, if they are followed, is also current. The member has then been on the hub since a time.
	Live, InReach bool
	Since         bus.Time
	Sessions      int
}

// HubLink is how this machine, with its version of ccbus, stands with its hub.
type HubLink struct {
	bus.HubStatus
	Version string
	// barred means that the hub is sure not to take this machine back by itself.
	barred bool
}

// Connected records that the link is up.
func (h *HubLink) Connected(now bus.Time) {
	h.Link, h.Since, h.Problem, h.barred = bus.LinkUp, now, "", false
}

// Disconnected records why the link is not up. revoked means that the roster lists this machine as revoked.
func (h *HubLink) Disconnected(cause error, revoked bool, now bus.Time) {
	state := bus.LinkDown
	refusal, refused := errors.AsType[HubRefusal](cause)
	if refused {
		state = bus.LinkRefused
	}
	if h.Link != state {
		h.Since = now
	}
	// A node of a cluster turns every key away until it has met another node.
	mayPass := refusal.unknownKey && len(h.URLs) > 1 && !revoked
	h.Link, h.Problem, h.barred = state, bus.Text(cause.Error()), refused && !mayPass
}

// memberState says how a member stands, and why if it is not online. m is nil for a machine that is no member.
func (h *HubLink) memberState(m *MemberFacts) (bus.MachineState, string) {
	switch {
	case m == nil:
		return bus.MachineUnreachable, "it is no member of the hub"
	case m.InReach:
		return bus.MachineOnline, ""
	case m.Last.State == HeartbeatLeft:
		return bus.MachineLeft, "it has left the hub"
	case h.Link != bus.LinkUp:
		return bus.MachineUnreachable, "this machine is not on the hub: " + string(h.Problem)
	case m.Last.State == "" && m.Sessions == 0:
		return bus.MachineInvited, "it has not been heard from"
	case m.Last.Incompatible():
		older := h.Machine
		if m.Last.Protocol < HubProtocol {
			older = m.Name
		}
		return bus.MachineIncompatible, fmt.Sprintf("it runs ccbus %.40q, which shares no protocol with %s here; upgrade %s", m.Last.Version, h.Version, older)
	case m.Last.State == HeartbeatStopped:
		return bus.MachineStopped, "its daemon was stopped"
	case m.Live:
		return bus.MachineUnreachable, "its views are still being read"
	}
	return bus.MachineUnreachable, "it has gone silent"
}

// Members lists this machine, without its sessions, tasks and workers, and the others by name. waiting
// counts this machine's remote messages that each other machine has not confirmed.
func (h *HubLink) Members(others []*MemberFacts, waiting map[bus.Machine]int) []bus.Member {
	members := []bus.Member{{
		Machine: h.Machine, IsSelf: true, State: bus.MachineOnline, Detail: h.Problem, Since: h.Since,
		Version: bus.Text(h.Version), AcceptFrom: h.AcceptFrom, TasksFrom: h.TasksFrom,
	}}
	if h.Link != bus.LinkUp {
		members[0].State = bus.MachineUnreachable
	}
	for _, m := range others {
		state, detail := h.memberState(m)
		since := TimeOf(events.At(m.Heard))
		if m.InReach {
			since = m.Since
		}
		members = append(members, m.Last.AddedTo(bus.Member{
			Machine: m.Name, State: state, Detail: bus.Text(detail), Since: since,
			Version: bus.Text(m.Last.Version), Sessions: m.Sessions, AcceptFrom: append([]bus.Machine{}, m.Last.AcceptFrom...),
			TasksFrom: append([]bus.Machine{}, m.Last.TasksFrom...),
		}))
	}
	for i, m := range members {
		members[i].WaitingMail = waiting[m.Machine]
		for _, other := range others {
			members[i].WaitingMail += other.Last.Waiting[m.Machine]
		}
	}
	slices.SortFunc(members, func(a, b bus.Member) int { return cmp.Compare(a.Machine, b.Machine) })
	return members
}

// CheckRecipient returns nil if a message can be stored for a machine, which may be out of
// reach or in need of an upgrade for now. m is nil if the machine is no member.
func (h *HubLink) CheckRecipient(name bus.Machine, m *MemberFacts) error {
	if m == nil {
		return bus.Errorf(bus.CodeUnknownSession, "the hub has no machine named %.80q", name)
	}
	if state, detail := h.memberState(m); state == bus.MachineLeft || h.barred {
		return bus.Errorf(bus.CodeUnavailable, "a message cannot reach machine %s: %s", name, detail)
	}
	return nil
}

// CheckSessionsComplete says why sessions of other machines may be unknown here. Off the hub, a member has only those that it last followed.
func CheckSessionsComplete(h bus.HubStatus) error {
	if h.Link == bus.LinkUp {
		return nil
	}
	return bus.Errorf(bus.CodeUnavailable, "other machines' sessions may be missing, since this machine is not on the hub: %s", h.Problem)
}

// CheckReach returns nil if a machine is online, and else says why it is not. m is nil if it is no member.
func (h *HubLink) CheckReach(name bus.Machine, m *MemberFacts) error {
	if state, detail := h.memberState(m); state != bus.MachineOnline {
		return bus.Errorf(bus.CodeUnavailable, "machine %s is out of reach: %s", name, detail)
	}
	return nil
}

// The answers that an owner gives to another machine's request in place of a result.
var (
	ErrRequestExpired = bus.Errorf(bus.CodeUnavailable, "the owner gave the request up while this machine was out of reach")
	ErrAnswerTooLarge = bus.Errorf(bus.CodeFailed, "the answer is too large to cross the hub; ask for a page of it")
)

// IsGone reports whether a session is known to have ended.
func IsGone(s *bus.Session) bool { return s.ExecutionState == bus.Gone }

// OutOfReach returns a session as it is shown while its machine is out of reach. heard is
// the time of that machine's last heartbeat, or zero.
func OutOfReach(s bus.Session, heard time.Time) bus.Session {
	reason := fmt.Sprintf("machine %s is out of reach; the session was %s when that was last heard", s.Machine, s.ExecutionState)
	if !heard.IsZero() {
		reason += ", at " + heard.UTC().Format(time.RFC3339)
	}
	return noLongerCurrent(s, reason)
}

// NeedsFollowing reports whether a view says something that is true only while its machine is followed.
func NeedsFollowing(s bus.Session) bool { return s.IsRemote && s.ExecutionState != bus.Unknown }

// Unfollowed returns the last view that is published here of another machine's session when that machine is no longer followed.
func Unfollowed(s bus.Session) bus.Session {
	s.Revision++
	return noLongerCurrent(s, fmt.Sprintf("machine %s is not followed from here now; the session was %s when that ended", s.Machine, s.ExecutionState))
}

func noLongerCurrent(s bus.Session, reason string) bus.Session {
	if s.QueueIsExact = false; s.Attention == bus.AttentionWaiting || s.Attention == bus.AttentionHeld || s.Attention == bus.AttentionStalled {
		s.Attention = ""
	}
	return withUnknownState(s, reason)
}

// Forgotten returns the last view that is published of a session that its machine no longer keeps.
// Nothing is left to say whether its name is private.
func Forgotten(s bus.Session) bus.Session {
	s.Name, s.LastTurnError, s.Question, s.Stall = "", "", nil, nil
	if s.Attention == bus.AttentionQuestion || s.Attention == bus.AttentionStalled {
		s.Attention = ""
	}
	if s.Revision++; IsGone(&s) {
		return s
	}
	return withUnknownState(s, "its machine no longer has a record of it")
}

func withUnknownState(s bus.Session, reason string) bus.Session {
	s.ExecutionState, s.StateReason = bus.Unknown, reason
	s.IsRunning, s.IsProcessing, s.WaitingFor, s.Stall, s.IsDrained = nil, nil, nil, nil, false
	return s
}

// AbandonCause says why the owner of a remote message may never report its outcome.
type AbandonCause string

// The causes for which a remote message is nacked without its owner's word. Each is the format of the start of its detail.
const (
	OwnerForgot   AbandonCause = "machine %s took it, but no longer has a record of it"
	OwnerLeft     AbandonCause = "machine %s is no longer a member of the hub"
	SenderRevoked AbandonCause = "this machine was revoked before machine %s gave a final receipt"
	SenderLeft    AbandonCause = "this machine left the hub before machine %s gave a final receipt"
)

// Detail returns the cause in words, for the receipt of a message that was abandoned for this cause.
func (c AbandonCause) Detail(owner bus.Machine) string { return fmt.Sprintf(string(c), owner) }
