package link

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// digest is the hash of a view. A machine's digest is the sum of those of its sessions.
type digest uint64

func digestOf(body []byte) digest {
	sum := sha256.Sum256(body)
	return digest(binary.BigEndian.Uint64(sum[:]))
}

// peer is what is known of another member. The link's mu guards it.
type peer struct {
	hubwire.Member
	channel *hubwire.Channel
	depth   depth
	// used is when the peer was last dealt with. unsaved means that its file in the cache is out of date.
	used    time.Time
	unsaved bool

	lastHeard
	// beatStamp is the stamp of its last heartbeat.
	beatStamp hubwire.Stamp
	// views is nil unless they have been read from the cache.
	views  map[bus.SessionID]*mirrored
	digest digest
	// viewKey is the last that the peer has given to this machine.
	viewKey hubwire.ViewKey

	// relayed has the revisions of the receipts that were last passed on.
	relayed map[bus.MessageID]uint64

	// inReach means that it is live, and that its views, if they are followed, can be shown as they are.
	inReach bool
	contact contact
	// subscriptions and copier belong to the present connection.
	subscriptions []*nats.Subscription
	copier        *copier
	// receipts are those of the peer's messages that the hub has not stored yet.
	receipts map[bus.MessageID]bus.Receipt
	// reports are those of the peer's tasks that the hub has not stored yet.
	reports map[bus.TaskID]projections.TaskReport
}

// lastHeard is a peer's last heartbeat, the latest stamp that it has used, and when the heartbeat arrived.
type lastHeard struct {
	Last  heartbeat     `json:"card"`
	Stamp hubwire.Stamp `json:"stamp"`
	Heard time.Time     `json:"heard"`
}

// contact is what is known of a peer since it began to be followed, through the present connection.
type contact struct {
	began time.Time
	// nonce is that of the greeting that is not answered yet. proven is the peer's connection that has answered last.
	nonce, proven string
	// absent means that no answer is to be expected, and waitedFor that a caller has waited for one in vain.
	absent, waitedFor bool
	// tried means that the hub's stream has been asked about the peer, and read that it has answered.
	tried, read bool
	// current means that the views matched the digest in the peer's last heartbeat.
	current     bool
	fetchWanted bool
	fetches     int
}

// mirrored is one session of a peer.
type mirrored struct {
	bus.Session `json:"session"`
	Digest      digest `json:"digest"`
	// Encrypted is the session's private text, while this machine lacks the key for it.
	Encrypted []byte `json:"encrypted,omitempty"`
	// Shown is the revision that this machine gives the session, which also rises when the
	// peer comes and goes. It is a time, so that it rises across restarts too.
	Shown uint64 `json:"shown"`
	// heard is when the view last arrived by subscription, and not from the hub's stream.
	heard time.Time
	// missing means that the hub's stream lacked the view when that was last read.
	missing bool
}

func (p *peer) hasLeft() bool { return p.Last.State == projections.HeartbeatLeft }

func (p *peer) isLive() bool {
	return p.Last.Usable() && p.contact.proven != "" && p.contact.proven == p.Last.Connection && time.Since(p.Heard) < lease
}

// isHeard reports whether the peer's last heartbeat is as new as the hub has it.
func (p *peer) isHeard() bool { return p.contact.read || p.contact.proven != "" }

func (p *peer) setLast(heard lastHeard) {
	if heard.Last.Connection != p.Last.Connection || heard.Last.State != p.Last.State {
		p.cacheLater()
	}
	p.lastHeard, p.beatStamp = heard, heard.Stamp
}

// isMember reports whether a name is another member's. The caller holds mu.
func (l *Link) isMember(name bus.Machine) bool {
	_, found := slices.BinarySearch(l.others, name)
	return found
}

// member returns the peer that has a name, or nil if that is no other member's. A peer that is
// not followed knows nothing but its keys, and is dropped once it has been left alone. The caller holds mu.
func (l *Link) member(name bus.Machine) *peer {
	p := l.known[name]
	if p == nil {
		if !l.isMember(name) {
			return nil
		}
		m, _ := l.roster.Find(name)
		p = &peer{Member: m, channel: l.keys.Channel(m.Keys), receipts: map[bus.MessageID]bus.Receipt{}}
		l.known[name] = p
	}
	p.used = time.Now()
	return p
}

func (l *Link) peer(name bus.Machine) *peer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.member(name)
}

// drop forgets a peer that is not followed. The caller holds mu.
func (l *Link) drop(p *peer) {
	if delete(l.known, p.Name); p.copier != nil {
		p.copier.stop()
		p.copier.c.record(p.copier.activity(), nil)
	}
}

// facts returns what the rules read of a peer, or nil if p is nil.
func (p *peer) facts() *projections.MemberFacts {
	if p == nil {
		return nil
	}
	facts := &projections.MemberFacts{Name: p.Name, Last: p.Last.Heartbeat, Heard: p.Heard, Live: p.isLive(), InReach: p.inReach, Sessions: p.Last.Sessions}
	if p.inReach {
		facts.Since = projections.TimeOf(events.At(p.Heard.Add(-p.Last.UpFor)))
	}
	if p.depth >= views {
		facts.Sessions = len(p.views)
	}
	return facts
}

// updateReach notes whether a peer is in reach, and shows its sessions again if that has changed.
func (l *Link) updateReach(p *peer) {
	inReach := l.conn != nil && p.isLive() && (p.contact.current || p.depth < views)
	if inReach == p.inReach {
		return
	}
	if p.inReach = inReach; !inReach && p.depth >= views {
		p.cacheLater()
	}
	for _, view := range p.views {
		l.show(p, view)
	}
	l.changed.Broadcast()
}

func (p *peer) render(view *mirrored) bus.Session {
	s := view.Session
	if s.Revision, s.IsRemote = view.Shown, true; p.inReach {
		return s
	}
	return projections.OutOfReach(s, p.Heard)
}
