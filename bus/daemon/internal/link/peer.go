package link

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/projections"
)

// saveEvery bounds how stale a crash leaves the cache. A new session is saved sooner.
const saveEvery = time.Minute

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

	lastHeard
	// beatStamp is the stamp of its last heartbeat.
	beatStamp hubwire.Stamp
	views     map[bus.SessionID]*mirrored
	digest    digest
	// viewKey is the last that the peer has given to this machine.
	viewKey hubwire.ViewKey

	// inReach means that its views can be shown as they are. since is when that last changed.
	inReach  bool
	since    bus.Time
	fetching bool
	contact  contact
	// receipts are those of the peer's messages that the hub has not stored yet.
	receipts map[bus.MessageID]bus.Receipt
}

// lastHeard is a peer's last heartbeat, the latest stamp that it has used, and when the heartbeat arrived.
type lastHeard struct {
	Last  heartbeat     `json:"card"`
	Stamp hubwire.Stamp `json:"stamp"`
	Heard time.Time     `json:"heard"`
}

// contact is what is known of a peer through the present connection.
type contact struct {
	// greeted is the peer's connection that was greeted last. proven are those that have greeted this one.
	greeted string
	proven  []string
	// current means that the views matched the digest in the peer's last heartbeat.
	current     bool
	fetchWanted bool
	fetches     int
	copier      *copier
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
	return p.Last.Usable() && slices.Contains(p.contact.proven, p.Last.Connection) && time.Since(p.Heard) < lease
}

// facts returns what the rules read of a peer, or nil if p is nil.
func (p *peer) facts() *projections.MemberFacts {
	if p == nil {
		return nil
	}
	return &projections.MemberFacts{
		Name: p.Name, Last: p.Last.Heartbeat, Heard: p.Heard, Live: p.isLive(), InReach: p.inReach, Since: p.since, Sessions: len(p.views),
	}
}

// updateReach notes whether a peer is in reach, and shows its sessions again if that has changed.
func (l *Link) updateReach(p *peer) {
	inReach := l.conn != nil && p.isLive() && p.contact.current
	if inReach == p.inReach {
		return
	}
	p.inReach, p.since, l.unsaved = inReach, now(), true
	for _, view := range p.views {
		l.show(p, view)
	}
	l.changed.Broadcast()
}

// expire puts the peers out of reach whose lease has ended.
func (c *connection) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.peers {
		c.updateReach(p)
	}
}

// show gives a view a new revision, and has it passed to the host.
func (l *Link) show(p *peer, view *mirrored) {
	view.Shown = max(view.Shown+1, uint64(time.Now().UnixMilli()))
	l.changes.sessions = append(l.changes.sessions, p.render(view))
	l.showDue.raise()
}

func (p *peer) render(view *mirrored) bus.Session {
	s := view.Session
	if s.Revision, s.IsRemote = view.Shown, true; p.inReach {
		return s
	}
	return projections.OutOfReach(s, p.Heard)
}

// cache is what was last known of the peers, by their keys, so that a daemon that starts
// while the hub is out of reach can still show their sessions and store messages for
// them. Losing it loses nothing else.
type cache struct {
	Roster []byte                `json:"roster"`
	Peers  map[string]cachedPeer `json:"peers"`
}

type cachedPeer struct {
	lastHeard
	Views   []mirrored      `json:"views"`
	ViewKey hubwire.ViewKey `json:"viewKey,omitzero"`
}

func (l *Link) loadCache() {
	var saved cache
	data, err := os.ReadFile(cacheFile(l.Paths))
	if err != nil || json.Unmarshal(data, &saved) != nil {
		return
	}
	l.adoptRoster(saved.Roster)
	for _, p := range l.peers {
		known := saved.Peers[p.Keys.Login]
		p.lastHeard, p.viewKey = known.lastHeard, known.ViewKey
		for _, view := range known.Views {
			p.views[view.SessionID] = &view
			p.digest += view.Digest
			l.show(p, &view)
		}
	}
	l.unsaved = false
}

// keepCache saves the cache until ctx ends, and spends at most half a percent of the time on it.
func (l *Link) keepCache(ctx context.Context) {
	every(ctx, saveEvery, l.saveDue, func() {
		began := time.Now()
		l.saveCache()
		sleep(ctx, min(200*time.Since(began), saveEvery))
	})
}

func (l *Link) saveCache() {
	l.mu.Lock()
	if !l.unsaved {
		l.mu.Unlock()
		return
	}
	saved := cache{Roster: l.signedRoster, Peers: map[string]cachedPeer{}}
	for _, p := range l.peers {
		known := cachedPeer{lastHeard: p.lastHeard, ViewKey: p.viewKey}
		for _, view := range p.views {
			known.Views = append(known.Views, *view)
		}
		saved.Peers[p.Keys.Login] = known
	}
	l.unsaved = false
	l.mu.Unlock()

	if err := paths.WritePrivate(cacheFile(l.Paths), Encode(saved)); err != nil {
		l.Logger.Warn("cannot save what is known of the other machines", "cause", err)
	}
}
