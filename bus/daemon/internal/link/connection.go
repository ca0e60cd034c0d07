package link

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
)

const (
	// storeTimeout is how long the hub may take to answer a request, as to store a message.
	storeTimeout = 3 * time.Second
	// window is how many messages are sent before their acks are awaited.
	window = 128
	// backlog is how many messages may wait to be handled. A message that is dropped
	// beyond that is noticed as missing, and read from the hub's streams.
	backlog = 8192
)

// connection is the state that lasts for one connection to the hub.
type connection struct {
	*Link
	id    string
	began time.Time
	nc    *nats.Conn
	js    jetstream.JetStream
	ctx   context.Context
	end   context.CancelCauseFunc
	// tasks are the goroutines that end with the connection.
	tasks sync.WaitGroup

	// heard takes the announcements and the calls. One channel keeps each machine's in order.
	heard chan *nats.Msg

	uplinkDue, sweepDue, fetchDue signal
	signer                        signer
	// published has, by subject, the session views that the other machines should have. Only upload uses it.
	published map[string]published
	// doubtsRaised is only used by sweep.
	doubtsRaised bool
	// receiving has packets handled one at a time, and guards the digests of those that are handled.
	receiving sync.Mutex
	handled   map[digest]bool

	// The rest is guarded by the link's mu. up waits to be published.
	up          changes
	auditWanted bool
	// rosterHeard means that the hub has given its roster, and revokedMailSwept that the stream has been cleared since the last revocation.
	rosterHeard, revokedMailSwept bool
	// echoed is the latest of this machine's stamps that has come back from the hub.
	echoed   hubwire.Stamp
	viewKey  hubwire.ViewKey
	problems map[activity]string
}

// activity names what can fail while the connection stands.
type activity string

const (
	beingAllowed activity = "using the hub"
	uploading    activity = "storing this machine's views"
	sweeping     activity = "reading the messages for this machine"
	fetching     activity = "reading the other machines' views"
)

// connect stays on the hub for as long as it can, and says why it could not go on.
// The requests that it serves run in calls, since they outlive the connection.
func (l *Link) connect(run context.Context, calls *sync.WaitGroup) error {
	c := &connection{
		Link: l, id: rand.Text(), began: time.Now(), problems: map[activity]string{}, published: map[string]published{}, handled: map[digest]bool{},
		uplinkDue: newSignal(), sweepDue: newSignal(), fetchDue: newSignal(), heard: make(chan *nats.Msg, backlog),
	}
	c.ctx, c.end = context.WithCancelCause(run)
	defer c.end(nil)
	var err error
	c.nc, err = l.dialNode(c.ctx, nats.ClosedHandler(c.closed), nats.ErrorHandler(c.failed))
	if err != nil {
		return err
	}
	defer c.nc.Close()
	if c.js, err = jetstream.New(c.nc, jetstream.WithPublishAsyncTimeout(storeTimeout), jetstream.WithDefaultTimeout(storeTimeout)); err != nil {
		return err
	}
	defer c.js.CleanupPublisher()
	if err := c.checkAlone(); err != nil {
		return err
	}

	packets := make(chan *nats.Msg, backlog)
	for subject, channel := range map[string]chan *nats.Msg{
		hubwire.HeartbeatSubject(l.name): c.heard, hubwire.Below(wire.SessionPrefix, l.name): c.heard, hubwire.Below(wire.ReceiptPrefix, l.name): c.heard,
		hubwire.RosterSubject: c.heard, hubwire.Below(hubwire.CallPrefix, l.name): c.heard, c.absencePrefix() + "*": c.heard,
		hubwire.Below(hubwire.MessagePrefix, l.name): packets,
	} {
		if _, err := c.nc.ChanSubscribe(subject, channel); err != nil {
			return err
		}
	}
	c.tasks.Go(func() { c.each(c.heard, func(msg *nats.Msg) { c.hear(run, calls, msg) }) })
	c.report(fetching, c.readMembers())

	c.enter()
	c.askAboutTasks()
	c.tasks.Go(func() { c.each(packets, c.hearPacket) })
	c.tasks.Go(c.upload)
	c.tasks.Go(c.followAddresses)
	c.tasks.Go(func() { every(c.ctx, beatEvery, nil, c.seekQuorum) })
	c.tasks.Go(func() { every(c.ctx, beatEvery, c.fetchDue, c.fetch) })
	c.tasks.Go(func() { every(c.ctx, beatEvery, c.sweepDue, c.sweep) })
	c.sweepDue.raise()

	<-c.ctx.Done()
	c.exit()
	c.tasks.Wait()
	if run.Err() != nil {
		c.sayGoodbye()
	}
	return context.Cause(c.ctx)
}

var errLost = errors.New("the connection was lost")

func (c *connection) closed(nc *nats.Conn) {
	if err := nc.LastError(); err != nil {
		c.end(fmt.Errorf("%w: %w", errLost, err))
	}
	c.end(errLost)
}

func (c *connection) failed(_ *nats.Conn, _ *nats.Subscription, err error) {
	if errors.Is(err, nats.ErrPermissionViolation) {
		fix := "upgrade ccbus on the hub"
		if c.Membership.Address.Team {
			fix = "it needs the permissions that `ccbus hub attach` prints"
		}
		c.report(beingAllowed, fmt.Errorf("%w; %s", err, fix))
	}
}

func (c *connection) each(messages <-chan *nats.Msg, handle func(*nats.Msg)) {
	for {
		select {
		case <-c.ctx.Done():
			return
		case msg := <-messages:
			handle(msg)
		}
	}
}

func (c *connection) hear(run context.Context, calls *sync.WaitGroup, msg *nats.Msg) {
	switch {
	case strings.HasPrefix(msg.Subject, hubwire.CallPrefix):
		c.hearCall(run, calls, msg)
	case strings.HasPrefix(msg.Subject, c.absencePrefix()):
		c.hearAbsence(msg)
	case msg.Subject == hubwire.RosterSubject:
		c.hearRoster(msg.Data)
	case hubwire.Author(msg.Subject) == c.name:
		c.hearOwn(msg)
	default:
		c.hearAnnouncement(msg)
	}
}

// enter makes this the link's connection, unless it has ended already.
func (c *connection) enter() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.viewKey = c.currentViewKey(); c.ctx.Err() != nil {
		return
	}
	c.conn, c.tried = c, true
	c.hub.Connected(now())
	c.showProblem()
	c.Logger.Info("joined the hub", "url", c.nc.ConnectedUrlRedacted(), "machine", c.name)
	for _, p := range c.known {
		c.listenTo(p, true)
		c.copier(p).due.raise()
	}
	c.tendDue.raise()
	c.changed.Broadcast()
}

// exit drops what the link knows only through this connection.
func (c *connection) exit() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn == c {
		c.hub.Disconnected(errLost, false, now())
	}
	c.conn = nil
	for _, p := range c.known {
		p.contact, p.subscriptions, p.copier = contact{}, nil, nil
		c.updateReach(p)
	}
	c.changed.Broadcast()
}

// report records whether an activity fails.
func (c *connection) report(what activity, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.record(what, err)
}

// record is report for a caller that holds mu.
func (c *connection) record(what activity, err error) {
	defer c.showProblem()
	if err == nil {
		delete(c.problems, what)
		return
	}
	if c.ctx.Err() == nil && c.problems[what] == "" {
		c.Logger.Warn("the hub fails", "at", string(what), "cause", err)
	}
	c.problems[what] = fmt.Sprintf("%s: %v", what, err)
}

// showProblem puts one of the standing failures in the link's status. A denied permission
// comes first, since it causes the others. The caller holds mu.
func (c *connection) showProblem() {
	if c.conn == c {
		c.hub.Problem = bus.Text(cmp.Or(c.problems[beingAllowed], cmp.Or(slices.Sorted(maps.Values(c.problems))...)))
	}
}

// batch is messages on their way into the hub's streams. Members that are
// connected hear them even if they are not stored.
type batch struct {
	c    *connection
	acks []jetstream.PubAckFuture
	err  error
}

func (b *batch) add(msg *nats.Msg) {
	ack, err := b.c.js.PublishMsgAsync(msg, jetstream.WithRetryAttempts(0))
	if err != nil {
		b.err = err
		return
	}
	b.acks = append(b.acks, ack)
}

// pace waits when a window is full. After a failure it no longer waits, so that a
// hub without a leader costs only one time-out.
func (b *batch) pace() {
	if len(b.acks) >= window && b.err == nil {
		_ = b.wait()
	}
}

// wait returns nil if the hub has all that was added.
func (b *batch) wait() error {
	for _, ack := range b.acks {
		select {
		case <-ack.Ok():
		case <-b.c.ctx.Done():
			b.err = context.Cause(b.c.ctx)
		case err := <-ack.Err():
			// A message stream gives this answer if it holds the subject already.
			if refused, ok := errors.AsType[*jetstream.APIError](err); !ok || refused.Description != "maximum messages per subject exceeded" {
				b.err = err
			}
		}
	}
	b.acks = nil
	return b.err
}
