package link

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/projections"
)

// digest stands for a view. Those of a machine's sessions add up to the machine's.
type digest uint64

func digestOf(body []byte) digest {
	sum := sha256.Sum256(body)
	return digest(binary.BigEndian.Uint64(sum[:]))
}

// peer is what is known of another member. The link's mu guards it.
type peer struct {
	hubwire.Member
	channel *hubwire.Channel

	card card
	// stamp is the latest that it has used, and cardStamp that of its card.
	stamp, cardStamp hubwire.Stamp
	heard            time.Time
	views            map[bus.SessionID]*mirrored
	digest           digest

	// inReach: its views can be shown as they are, as has been so since a time.
	inReach  bool
	since    bus.Time
	fetching bool
	stay     stay
	// owed holds receipts of its mail that the hub has not stored yet.
	owed map[bus.MessageID]bus.Receipt
}

// stay is what is known of a peer through the present connection.
type stay struct {
	// greeted is its connection that was greeted last; proven are those that greeted this one.
	greeted string
	proven  []string
	// current: the views matched its digest at its last card.
	current     bool
	fetchWanted bool
	fetches     int
	courier     *courier
}

// mirrored is one session of a peer.
type mirrored struct {
	bus.Session
	digest digest
	// shown is the revision that this machine gives it, which also rises when its
	// machine comes and goes. It is a time, so that it rises across restarts too.
	shown uint64
	// heard is when it arrived by itself, if it was not read from the stream.
	heard time.Time
	// stray: the hub did not have it when that was last read.
	stray bool
}

func (p *peer) isLive() bool {
	return p.card.State == up && p.card.compatible() && slices.Contains(p.stay.proven, p.card.Connection) && time.Since(p.heard) < lease
}

// judge settles whether a peer is in reach, and shows its sessions anew if that has changed.
func (l *Link) judge(p *peer) {
	inReach := l.conn != nil && p.isLive() && p.stay.current
	if inReach == p.inReach {
		return
	}
	p.inReach, p.since, l.unsaved = inReach, now(), true
	for _, view := range p.views {
		l.show(p, view)
	}
	l.broadcast()
}

func (c *connection) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.peers {
		c.judge(p)
	}
}

// show gives a view a new revision, and has it passed to the host.
func (l *Link) show(p *peer, view *mirrored) {
	view.shown = max(view.shown+1, uint64(time.Now().UnixMilli()))
	l.news.sessions = append(l.news.sessions, p.render(view))
	l.newsDue.raise()
}

func (p *peer) render(view *mirrored) bus.Session {
	s := view.Session
	if s.Revision, s.IsRemote = view.shown, true; p.inReach {
		return s
	}
	s.StateReason = fmt.Sprintf("machine %s is out of reach; the session was %s when that was last heard", p.Name, s.ExecutionState)
	if !p.heard.IsZero() {
		s.StateReason += ", at " + p.heard.UTC().Format(time.RFC3339)
	}
	s.ExecutionState, s.IsRunning, s.IsProcessing, s.WaitingFor = bus.Unknown, nil, nil, nil
	s.IsDrained, s.QueueIsExact = false, false
	if s.Attention == bus.AttentionWaiting || s.Attention == bus.AttentionHeld {
		s.Attention = ""
	}
	return s
}

// state says how a peer stands, and why if it is not online.
func (l *Link) state(p *peer) (bus.MachineState, string) {
	switch {
	case p.inReach:
		return bus.MachineOnline, ""
	case p.card.State == left:
		return bus.MachineLeft, "it has left the hub"
	case l.conn == nil:
		return bus.MachineUnreachable, "this machine is not on the hub: " + string(l.status.Problem)
	case p.card.State == "" && len(p.views) == 0:
		return bus.MachineInvited, "it has not been heard from"
	case p.card.State != "" && !p.card.compatible():
		older := l.name
		if p.card.Protocol < protocol {
			older = p.Name
		}
		return bus.MachineIncompatible, fmt.Sprintf("it runs ccbus %.40q, which shares no protocol with %s here; upgrade %s", p.card.Version, l.opts.Version, older)
	case p.card.State == stopped:
		return bus.MachineStopped, "its daemon was stopped"
	case p.isLive():
		return bus.MachineUnreachable, "its views are still being read"
	}
	return bus.MachineUnreachable, "it has gone silent"
}

// Members lists the hub's machines by name. The entry of this one lacks its sessions.
func (l *Link) Members() []bus.Member {
	waiting, status := l.host.Waiting(), l.Status()
	self := bus.Member{
		Machine: l.name, IsSelf: true, State: bus.MachineOnline, Detail: status.Problem, Since: status.Since,
		Version: bus.Text(l.opts.Version), AcceptFrom: status.AcceptFrom,
	}
	if status.Link != bus.LinkUp {
		self.State = bus.MachineUnreachable
	}
	members := []bus.Member{self}

	l.mu.Lock()
	defer l.mu.Unlock()
	for p := range maps.Values(l.peers) {
		state, detail := l.state(p)
		m := bus.Member{
			Machine: p.Name, State: state, Detail: bus.Text(detail), Since: p.since,
			Version: bus.Text(p.card.Version), Sessions: len(p.views), AcceptFrom: append([]bus.Machine{}, p.card.AcceptFrom...),
		}
		if !p.inReach {
			m.Since = bus.Time{Time: p.heard.UTC().Truncate(time.Millisecond)}
		}
		members = append(members, m)
	}
	for i, m := range members {
		members[i].WaitingMail = waiting[m.Machine]
		for _, p := range l.peers {
			members[i].WaitingMail += p.card.Waiting[m.Machine]
		}
	}
	slices.SortFunc(members, func(a, b bus.Member) int { return cmp.Compare(a.Machine, b.Machine) })
	return members
}

// RecipientKey returns the key of a machine that mail can be stored for, now or later.
func (l *Link) RecipientKey(machine bus.Machine) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.peers[machine]
	if p == nil {
		return "", bus.Errorf(bus.CodeUnknownSession, "the hub has no machine named %.80q", machine)
	}
	if state, detail := l.state(p); state == bus.MachineLeft || state == bus.MachineIncompatible || l.barred {
		return "", bus.Errorf(bus.CodeUnavailable, "mail cannot reach machine %s: %s", machine, detail)
	}
	return p.Keys.Login, nil
}

// Reach returns nil if a machine is online, and else says why it is not.
func (l *Link) Reach(machine bus.Machine) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reach(machine)
}

func (l *Link) reach(machine bus.Machine) error {
	detail := "it is no member of the hub"
	if p := l.peers[machine]; p != nil {
		_, detail = l.state(p)
	}
	if detail == "" {
		return nil
	}
	return bus.Errorf(bus.CodeUnavailable, "machine %s is out of reach: %s", machine, detail)
}

// Knows reports whether a name is another member's.
func (l *Link) Knows(machine bus.Machine) bool { return l.peer(machine) != nil }

// IsFormerMember reports whether a machine is known to be no member any more.
func (l *Link) IsFormerMember(machine bus.Machine) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.peers[machine]
	return p == nil && l.roster != nil || p != nil && p.card.State == left
}

// Waits returns those of the machines that are in reach.
func (l *Link) Waits() projections.Waits {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := projections.Waits{}
	for _, p := range l.peers {
		for waiter, targets := range p.card.Waits {
			if p.inReach && p.views[waiter] != nil {
				all[waiter] = targets
			}
		}
	}
	return all
}

// WaitsChanged has the other machines told of the host's waits. It never blocks.
func (l *Link) WaitsChanged() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		l.conn.beatDue.raise()
	}
}
