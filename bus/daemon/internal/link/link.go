// Package link is a member's side of a hub: it sends this machine's views up,
// mirrors those of the others, and carries mail and requests between them.
//
// A member subscribes to the subjects themselves, and reads the hub's streams only
// for what it has missed. Nothing counts on a position in a stream, so a hub that
// lost its store, or was rolled back, needs no special case: each new connection
// compares what the hub has with what it should have.
//
// It is not a stable API.
package link

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	mathrand "math/rand/v2"
	"sync"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/projections"
)

const (
	// A machine is out of reach once it has been silent for three beats.
	beatEvery = 5 * time.Second
	lease     = 3 * beatEvery

	minPause, maxPause = 100 * time.Millisecond, 2 * time.Second
	// refusedPause paces a machine that the hub turns away.
	refusedPause = 5 * time.Second
	// retryPause paces a chore that failed while the connection stands.
	retryPause = time.Second
	// startPatience bounds the wait for a first picture of the other machines.
	startPatience = 3 * time.Second
)

// Options configure a Link.
type Options struct {
	Paths      paths.Paths
	Membership Membership
	Host       Host
	// Version is shown to the other members.
	Version string
	// Logger may be nil.
	Logger *slog.Logger
}

// Link connects one machine to its hub.
type Link struct {
	opts   Options
	name   bus.Machine
	keys   hubwire.Keys
	public hubwire.PublicKeys
	host   Host
	log    *slog.Logger
	// instance tells this run from a copy of the same store.
	instance         string
	started          time.Time
	newsDue, saveDue signal

	mu sync.Mutex
	// changed is closed and replaced when the link, or a peer's reach or views, change.
	changed chan struct{}
	conn    *connection
	status  bus.HubStatus
	// tried: the first connection has read the hub, or has failed.
	tried, leaving bool
	// barred: the hub is sure not to take this machine back by itself.
	barred       bool
	roster       hubwire.Roster
	signedRoster []byte
	peers        map[bus.Machine]*peer
	news         news
	unsaved      bool
	asked        map[callKey]chan call
	serving      map[callKey]*served
}

// New returns a link that knows what the last run knew. Run connects it.
func New(opts Options) *Link {
	m := opts.Membership
	l := &Link{
		opts: opts, name: m.Name, keys: m.Secret.Keys(), host: opts.Host, log: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		instance: rand.Text(), started: time.Now(), newsDue: newSignal(), saveDue: newSignal(), changed: make(chan struct{}),
		peers: map[bus.Machine]*peer{}, asked: map[callKey]chan call{}, serving: map[callKey]*served{},
	}
	l.public = l.keys.Public()
	l.status = bus.HubStatus{
		Machine: m.Name, URLs: m.Address.URLs, AcceptFrom: m.AcceptFrom,
		Link: bus.LinkDown, Since: now(), Problem: "it has not connected yet",
	}
	l.loadCache()
	return l
}

func now() bus.Time { return bus.Time{Time: time.Now().UTC().Truncate(time.Millisecond)} }

// Run keeps the machine connected until ctx ends, and then tells the others that it stops.
func (l *Link) Run(ctx context.Context) {
	var chores sync.WaitGroup
	defer l.saveCache()
	defer l.passNews()
	defer chores.Wait()
	chores.Go(func() { every(ctx, saveEvery, l.newsDue, l.passNews) })
	chores.Go(func() { l.keepCache(ctx) })

	for pause := minPause; ; pause = min(2*pause, maxPause) {
		began := time.Now()
		err := l.connect(ctx, &chores)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > lease {
			pause = minPause
		}
		state := bus.LinkDown
		if errors.As(err, new(refusal)) {
			state = bus.LinkRefused
		}
		l.setDown(state, err)
		l.abandonIfRevoked()
		if errors.Is(err, errSecondCopy) {
			// Taking over later would accept mail again that the first copy has had.
			<-ctx.Done()
			return
		}
		wait := pause
		if state == bus.LinkRefused && pause == maxPause {
			wait = refusedPause
		}
		if !sleep(ctx, wait/2+mathrand.N(wait/2)) {
			return
		}
	}
}

func (l *Link) setDown(state bus.LinkState, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.status.Link != state {
		l.status.Since = now()
	}
	if problem := bus.Text(cause.Error()); l.status.Problem != problem {
		l.status.Problem = problem
		l.log.Warn("the hub is out of reach", "cause", cause)
	}
	// A node of a cluster turns every key away until it has met another.
	doubtful := errors.Is(cause, hubwire.ErrNotAllowed) && len(l.status.URLs) > 1 && !isRevoked(l.roster, l.public.Login)
	l.status.Link, l.tried, l.barred = state, true, state == bus.LinkRefused && !doubtful
	l.broadcast()
}

// abandonIfRevoked ends this machine's mail once the hub's signed list says that it is no member.
func (l *Link) abandonIfRevoked() {
	l.mu.Lock()
	revoked := isRevoked(l.roster, l.public.Login)
	l.mu.Unlock()
	if !revoked {
		return
	}
	for machine := range l.host.Waiting() {
		var ids []bus.MessageID
		for _, o := range l.host.Outbox(machine) {
			ids = append(ids, o.ID)
		}
		_ = l.host.Abandon(machine, ids, projections.SenderRevoked) // The next try to connect repeats it.
	}
}

// broadcast wakes those who wait for a change. The caller holds mu.
func (l *Link) broadcast() {
	close(l.changed)
	l.changed = make(chan struct{})
}

// await returns true once done does, which it calls with mu held.
func (l *Link) await(ctx context.Context, done func() bool) bool {
	for {
		l.mu.Lock()
		met, changed := done(), l.changed
		l.mu.Unlock()
		if met {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// Started waits, in the first seconds of a run, until the machines that are there
// have been heard. Later it returns at once.
func (l *Link) Started(ctx context.Context) {
	ctx, cancel := context.WithDeadline(ctx, l.started.Add(startPatience))
	defer cancel()
	l.await(ctx, func() bool {
		for _, p := range l.peers {
			if l.conn != nil && (p.fetching || p.card.State == up && p.card.compatible() && !p.inReach) {
				return false
			}
		}
		return l.tried
	})
}

// Status describes the link.
func (l *Link) Status() bus.HubStatus {
	l.mu.Lock()
	defer l.mu.Unlock()
	status := l.status
	if l.conn != nil {
		status.Problem = l.conn.problem()
	}
	return status
}

// SetAcceptFrom changes the list that the others are shown. The host enforces it.
func (l *Link) SetAcceptFrom(list []bus.Machine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.status.AcceptFrom = list; l.conn != nil {
		l.conn.beatDue.raise()
	}
}

// Leave has Run say, when it ends, that the machine will not be back. It reports
// whether the hub is there to hear it.
func (l *Link) Leave() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leaving = true
	return l.conn != nil
}

// signal says that a chore is due. Raising it twice is raising it once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// every does a chore at intervals and whenever it is due, until ctx ends.
func every(ctx context.Context, interval time.Duration, due signal, chore func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-due:
		}
		chore()
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
