package link

import (
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/config/paths"
)

// saveEvery bounds how stale a crash leaves the cache. A new session is saved sooner.
const saveEvery = time.Minute

// keepCache saves until ctx ends, and spends at most half a percent of the time on it.
func (l *Link) keepCache(ctx context.Context) {
	every(ctx, saveEvery, l.saveDue, func() {
		began := time.Now()
		l.saveCache()
		sleep(ctx, min(200*time.Since(began), saveEvery))
	})
}

// cache is what was last known of the other machines, so that a daemon that starts
// while the hub is out of reach can still show their sessions and store mail for
// them. Losing it loses nothing else.
type cache struct {
	Roster []byte                `json:"roster"`
	Peers  map[string]cachedPeer `json:"peers"`
}

type cachedPeer struct {
	Card  card          `json:"card"`
	Stamp hubwire.Stamp `json:"stamp"`
	Heard time.Time     `json:"heard"`
	Views []cachedView  `json:"views"`
}

type cachedView struct {
	Session bus.Session `json:"session"`
	Digest  digest      `json:"digest"`
	Shown   uint64      `json:"shown"`
}

func (l *Link) loadCache() {
	var saved cache
	data, err := os.ReadFile(cacheFile(l.opts.Paths))
	if err != nil || json.Unmarshal(data, &saved) != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.adoptRoster(saved.Roster)
	for _, p := range l.peers {
		known := saved.Peers[p.Keys.Login]
		p.card, p.stamp, p.heard = known.Card, known.Stamp, known.Heard
		for _, v := range known.Views {
			view := &mirrored{Session: v.Session, digest: v.Digest, shown: v.Shown}
			p.views[v.Session.SessionID] = view
			p.digest += v.Digest
			l.show(p, view)
		}
	}
	l.unsaved = false
}

func (l *Link) saveCache() {
	l.mu.Lock()
	if !l.unsaved {
		l.mu.Unlock()
		return
	}
	saved := cache{Roster: l.signedRoster, Peers: map[string]cachedPeer{}}
	for _, p := range l.peers {
		known := cachedPeer{Card: p.card, Stamp: p.stamp, Heard: p.heard}
		for _, view := range p.views {
			known.Views = append(known.Views, cachedView{view.Session, view.digest, view.shown})
		}
		saved.Peers[p.Keys.Login] = known
	}
	l.unsaved = false
	l.mu.Unlock()

	if err := paths.WritePrivate(cacheFile(l.opts.Paths), Encode(saved)); err != nil {
		l.log.Warn("cannot save what is known of the other machines", "cause", err)
	}
}
