// Package link is a member's side of a hub: it publishes this machine's views, mirrors those
// of the machines that it follows, and carries remote messages, receipts and requests between them.
// It is only transport. States, reasons and refusals come from package projections.
//
// A member subscribes to the subjects themselves, and reads the hub's streams only
// for what it has missed. Nothing counts on a position in a stream, so a hub that
// lost its store, or was rolled back, needs no special case: each new connection
// compares what the hub has with what it should have.
package link

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	mathrand "math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

const (
	// A machine is out of reach once it has been silent for three heartbeats.
	beatEvery = 5 * time.Second
	lease     = 3 * beatEvery

	minPause, maxPause = 100 * time.Millisecond, 2 * time.Second
	// refusedPause paces a machine that the hub turns away.
	refusedPause = 5 * time.Second
	// retryPause paces a task that failed while the connection stands.
	retryPause = time.Second
	// startPatience bounds the wait for the first connection.
	startPatience = 3 * time.Second
)

// Options configure a Link.
type Options struct {
	Paths      paths.Paths
	Membership Membership
	Host       Host
	// Replayable names the host's calls that are no verbs, and do no harm if they are served again at any later time.
	Replayable []string
	// HasJoined means that the link starts for a join, and not with the daemon.
	HasJoined bool
	// Version is shown to the other members.
	Version string
	Logger  *slog.Logger
}

// Link connects one machine to its hub.
type Link struct {
	Options
	name   bus.Machine
	keys   hubwire.Keys
	public hubwire.PublicKeys
	// instance tells this daemon from another that runs on a copy of the same store.
	instance                                     string
	started                                      time.Time
	beatDue, showDue, saveDue, tendDue, routeDue signal

	saidGoodbye atomic.Bool

	// showing is held while the host is told of changes, and guards the machines whose withdrawal has failed.
	showing     sync.Mutex
	unwithdrawn []bus.Machine

	mu sync.Mutex
	// changed is signalled when the link, or a peer's reach or views, change.
	changed sync.Cond
	conn    *connection
	hub     projections.HubLink
	// tried means that the first connection has read the hub, or has failed. ended means that Run has.
	tried, ended bool
	// goodbye is the state of the heartbeat that ends Run.
	goodbye      projections.HeartbeatState
	roster       hubwire.Roster
	signedRoster []byte
	// others are the names of the other members, sorted.
	others []bus.Machine
	// known has only the members that are followed or were dealt with just now. member gives any of them.
	known  map[bus.Machine]*peer
	needs  map[need]*tenure
	toShow toShow
	// unsaved means that the roster is newer than its file. saving means that files of the cache are being written.
	unsaved, saving bool
	calling         map[callKey]chan call
	serving         map[callKey]*served
	// nextNode is the URL that the next connection must use, if any.
	nextNode string

	ownTasks     ownTasks
	taskInterest taskInterest
}

// New returns a link that knows what the last run knew. Run connects it.
func New(opts Options) *Link {
	m := opts.Membership
	l := &Link{
		Options: opts, name: m.Name, keys: m.Secret.Keys(),
		instance: rand.Text(), started: time.Now(), beatDue: newSignal(), showDue: newSignal(), saveDue: newSignal(), tendDue: newSignal(),
		goodbye: projections.HeartbeatStopped,
		hub:     projections.HubLink{HubStatus: bus.HubStatus{Machine: m.Name, URLs: m.Address.URLs, AcceptFrom: m.AcceptFrom, TasksFrom: m.TasksFrom}, Version: opts.Version},
		// A run that was killed has left its views with the host.
		toShow: toShow{withdrawn: []bus.Machine{bus.Everyone}},
		known:  map[bus.Machine]*peer{}, needs: map[need]*tenure{}, calling: map[callKey]chan call{}, serving: map[callKey]*served{},
	}
	l.ownTasks = newOwnTasks()
	l.routeDue = newSignal()
	l.public, l.changed.L = l.keys.Public(), &l.mu
	l.hub.Disconnected(errors.New("it has not connected yet"), false, now())
	l.loadCache()
	return l
}

func now() bus.Time { return projections.TimeOf(events.At(time.Now())) }

// Run keeps the machine connected until ctx ends, and then tells the others that it stops.
func (l *Link) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer l.saveCache()
	defer l.showChanges()
	defer l.finish()
	defer tasks.Wait()
	l.showDue.raise()
	l.tendDue.raise()
	tasks.Go(func() { every(ctx, beatEvery, l.showDue, l.showChanges) })
	tasks.Go(func() { every(ctx, time.Second, l.tendDue, l.tend) })
	tasks.Go(func() { l.serveSubscribers(ctx) })
	tasks.Go(func() { l.keepCache(ctx) })
	tasks.Go(func() { l.keepRoutes(ctx) })
	tasks.Go(func() { l.keepTasks(ctx) })
	tasks.Go(func() { l.serveTaskSubscribers(ctx) })

	for pause := minPause; ctx.Err() == nil; pause = min(2*pause, maxPause) {
		began := time.Now()
		err := l.connect(ctx, &tasks)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > lease {
			pause = minPause
		}
		if revoked := l.setDown(err); revoked {
			all := l.outboxIDs(func(bus.Machine, Outgoing) bool { return true })
			_ = l.abandon(all, projections.SenderRevoked) // The next try to connect repeats it.
			_ = l.Host.LoseTasks(projections.LoseTasks{Cause: projections.TaskSenderLeft})
		}
		if errors.Is(err, projections.ErrSecondCopy) {
			// Taking over later would accept messages again that the first copy has had.
			<-ctx.Done()
			return
		}
		wait := pause
		if errors.As(err, new(projections.HubRefusal)) && pause == maxPause {
			wait = refusedPause
		}
		sleep(ctx, wait/2+mathrand.N(wait/2))
	}
}

// finish ends the waits for other machines. A machine that leaves has no later run to withdraw their views.
func (l *Link) finish() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended = true; l.goodbye == projections.HeartbeatLeft {
		l.toShow = toShow{withdrawn: []bus.Machine{bus.Everyone}}
	}
	l.changed.Broadcast()
}

// setDown records why a connection has failed, and reports whether the roster lists this machine as revoked.
func (l *Link) setDown(cause error) (revoked bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if string(l.hub.Problem) != cause.Error() {
		l.Logger.Warn("the hub is out of reach", "cause", cause)
	}
	revoked, l.tried = isRevoked(l.roster, l.public.Login), true
	l.hub.Disconnected(cause, revoked, now())
	l.changed.Broadcast()
	return revoked
}

// await calls done, with mu held, now and after each change. It returns true once done does, and false if ctx ends first.
func (l *Link) await(ctx context.Context, done func() bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer context.AfterFunc(ctx, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.changed.Broadcast()
	})()
	for !done() {
		if ctx.Err() != nil {
			return false
		}
		l.changed.Wait()
	}
	return true
}

// Started waits, in the first seconds of a run, until the hub has been reached or
// found out of reach. Later it returns at once.
func (l *Link) Started(ctx context.Context) {
	ctx, cancel := context.WithDeadline(ctx, l.started.Add(startPatience))
	defer cancel()
	l.await(ctx, func() bool { return l.tried })
}

// Status describes the link.
func (l *Link) Status() bus.HubStatus {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hub.HubStatus
}

// SetTrust changes the lists of accepted and granted machines that the others are shown. The host enforces them.
func (l *Link) SetTrust(t projections.Trust) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hub.AcceptFrom, l.hub.TasksFrom = t.AcceptFrom, t.TasksFrom
	if l.beatDue.raise(); l.conn != nil {
		l.conn.uplinkDue.raise()
	}
}

// WaitsChanged has the other machines told of the host's waits. It never blocks.
func (l *Link) WaitsChanged() { l.beatDue.raise() }

// Leave has Run say, when it ends, that the machine will not be back.
func (l *Link) Leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.goodbye = projections.HeartbeatLeft
}

// SaidGoodbye reports, once Run has ended, whether the hub has confirmed that it heard the last heartbeat.
func (l *Link) SaidGoodbye() bool { return l.saidGoodbye.Load() }

// signal says that a task is due. Raising it again before the task runs has no effect.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// every runs a task at intervals and whenever it is due, until ctx ends.
func every(ctx context.Context, interval time.Duration, due signal, task func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-due:
		}
		task()
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
