package link

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/config/paths"
)

// The cache has what was last known of the other machines, so that their sessions can be shown and sent to while the hub is out
// of reach, and need not be fetched again if they have not changed. Losing it loses nothing else.

// saveEvery bounds how stale a crash leaves the cache. A new session is saved sooner.
const saveEvery = time.Minute

func cacheFile(p paths.Paths) string { return filepath.Join(p.State, "machines.cache") }

// peersDir has a file for each machine that has been followed, named by its key. A file is read only while its machine is followed.
func peersDir(p paths.Paths) string { return filepath.Join(p.State, "machines") }

// cache is the content of cacheFile.
type cache struct {
	Roster []byte `json:"roster"`
	// Peers are the files of peersDir, as the first release kept them.
	Peers map[string]json.RawMessage `json:"peers,omitempty"`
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
	if l.unsaved = len(saved.Peers) > 0; !l.unsaved {
		return
	}
	for _, m := range l.roster.Active() {
		if known := saved.Peers[m.Keys.Login]; known != nil {
			l.warnUnsaved(l.writeCached(m.Keys.Login, known))
		}
	}
	l.saveCache()
}

// readCached returns nothing for a file that is missing or damaged.
func (l *Link) readCached(p *peer) (saved cachedPeer) {
	data, err := os.ReadFile(filepath.Join(peersDir(l.Paths), p.Keys.Login))
	if err != nil || json.Unmarshal(data, &saved) != nil {
		return cachedPeer{}
	}
	return saved
}

func (l *Link) writeCached(key string, data []byte) error {
	if err := os.Mkdir(peersDir(l.Paths), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return paths.WritePrivate(filepath.Join(peersDir(l.Paths), key), data)
}

// restore gives a peer the views from its file, and whatever else is newer there. The caller holds mu.
func (p *peer) restore(saved cachedPeer) {
	if saved.Stamp > p.Stamp && p.contact.proven == "" {
		p.lastHeard = saved.lastHeard
	}
	if p.viewKey == (hubwire.ViewKey{}) {
		p.viewKey = saved.ViewKey
	}
	p.unsaved = p.viewKey != saved.ViewKey || p.Last.Connection != saved.Last.Connection || p.Last.State != saved.Last.State
	p.views, p.digest = map[bus.SessionID]*mirrored{}, 0
	for _, view := range saved.Views {
		view.supersede()
		p.decrypt(&view)
		p.views[view.SessionID] = &view
		p.digest += view.Digest
	}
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
	roster, saved, isNew := l.roster, cache{Roster: l.signedRoster}, l.unsaved
	var changed []*peer
	for _, p := range l.known {
		if p.unsaved {
			changed = append(changed, p)
		}
	}
	l.unsaved, l.saving = false, true
	l.mu.Unlock()

	var err error
	for _, p := range changed {
		l.mu.Lock()
		known := cachedPeer{lastHeard: p.lastHeard, ViewKey: p.viewKey}
		for _, view := range p.views {
			known.Views = append(known.Views, *view)
		}
		p.unsaved = false
		l.mu.Unlock()
		err = errors.Join(err, l.writeCached(p.Keys.Login, Encode(known)))
	}
	if isNew {
		err = errors.Join(err, paths.WritePrivate(cacheFile(l.Paths), Encode(saved)))
		for _, m := range roster {
			if m.Revoked {
				err = errors.Join(err, os.RemoveAll(filepath.Join(peersDir(l.Paths), m.Keys.Login)))
			}
		}
	}
	l.warnUnsaved(err)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.saving = false
}

// cacheLater notes that a peer's file is out of date. Only a peer whose views are in memory can be saved. The caller holds mu.
func (p *peer) cacheLater() { p.unsaved = p.views != nil }

func (l *Link) warnUnsaved(err error) {
	if err != nil {
		l.Logger.Warn("cannot save what is known of the other machines", "cause", err)
	}
}
