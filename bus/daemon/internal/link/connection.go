package link

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
)

const (
	// storeTimeout is how long the hub may take to say that it has stored a message.
	storeTimeout = 3 * time.Second
	// window is how many messages are sent before their acks are awaited.
	window = 128
	// backlog is how many messages may wait to be handled. What is dropped beyond it
	// is noticed, and read from the hub's streams.
	backlog = 8192
)

// connection is one stay on the hub. Nothing in it outlives the stay.
type connection struct {
	*Link
	id  string
	nc  *nats.Conn
	js  jetstream.JetStream
	ctx context.Context
	end context.CancelCauseFunc
	// tasks are the goroutines that end with the connection.
	tasks sync.WaitGroup

	beatDue, uplinkDue, sweepDue, fetchDue signal
	voice                                  voice
	inbox                                  inbox

	// The rest is guarded by the link's mu.
	up       uplink
	greeting greeting
	problems map[chore]string
}

// chore names what can fail while the connection stands.
type chore string

const (
	beingAllowed chore = "using the hub"
	uploading    chore = "storing this machine's views"
	sweeping     chore = "reading this machine's mail"
	fetching     chore = "reading the other machines' views"
)

// connect stays on the hub for as long as it can, and says why it could not go on.
// Requests that it serves belong to calls, since they outlive it.
func (l *Link) connect(run context.Context, calls *sync.WaitGroup) error {
	c := &connection{
		Link: l, id: rand.Text(), problems: map[chore]string{},
		beatDue: newSignal(), uplinkDue: newSignal(), sweepDue: newSignal(), fetchDue: newSignal(),
	}
	c.ctx, c.end = context.WithCancelCause(run)
	defer c.end(nil)
	var err error
	c.nc, err = l.opts.Membership.dial(c.ctx, nats.ClosedHandler(c.lost), nats.ErrorHandler(c.complained))
	if err != nil {
		return err
	}
	defer c.nc.Close()
	if c.js, err = jetstream.New(c.nc, jetstream.WithPublishAsyncTimeout(storeTimeout)); err != nil {
		return err
	}
	defer c.js.CleanupPublisher()
	if err := c.checkAlone(); err != nil {
		return err
	}

	// The views share one channel, which keeps each machine's messages in order.
	notices, mail, requests := make(chan *nats.Msg, backlog), make(chan *nats.Msg, backlog), make(chan *nats.Msg, backlog)
	for subject, channel := range map[string]chan *nats.Msg{
		hubwire.RosterSubject: notices, hubwire.HeartbeatPrefix + "*": notices, wire.SessionPrefix + ">": notices, wire.ReceiptPrefix + ">": notices,
		hubwire.Below(hubwire.MessagePrefix, l.name): mail, hubwire.Below(hubwire.CallPrefix, l.name): requests,
	} {
		if _, err := c.nc.ChanSubscribe(subject, channel); err != nil {
			return err
		}
	}
	c.tasks.Go(func() { c.each(requests, func(msg *nats.Msg) { c.hearCall(run, calls, msg) }) })
	c.report(fetching, c.readMembers())

	c.enter()
	c.tasks.Go(func() { c.each(notices, c.hearNotice) })
	c.tasks.Go(func() { c.each(mail, c.hearMail) })
	c.tasks.Go(c.upload)
	c.tasks.Go(func() { every(c.ctx, beatEvery, c.fetchDue, c.fetch) })
	c.tasks.Go(func() { every(c.ctx, beatEvery, c.sweepDue, c.sweep) })
	c.tasks.Go(func() { every(c.ctx, time.Second, nil, c.expire) })
	c.sweepDue.raise()
	for machine := range l.host.Waiting() {
		l.OutboxChanged(machine)
	}

	<-c.ctx.Done()
	c.exit()
	c.tasks.Wait()
	if run.Err() != nil {
		c.sayGoodbye()
	}
	return context.Cause(c.ctx)
}

func (c *connection) lost(nc *nats.Conn) {
	if err := nc.LastError(); err != nil {
		c.end(fmt.Errorf("the connection was lost: %w", err))
	}
	c.end(errors.New("the connection was lost"))
}

func (c *connection) complained(_ *nats.Conn, _ *nats.Subscription, err error) {
	if errors.Is(err, nats.ErrPermissionViolation) {
		c.report(beingAllowed, fmt.Errorf("%w; it needs the permissions that `ccbus hub invite` printed", err))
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

// enter makes this the link's connection, unless it has ended already.
func (c *connection) enter() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return
	}
	c.conn, c.tried, c.barred = c, true, false
	c.status.Link, c.status.Since, c.status.Problem = bus.LinkUp, now(), ""
	c.log.Info("joined the hub", "url", c.nc.ConnectedUrlRedacted(), "machine", c.name)
	for _, p := range c.peers {
		if p.stay.fetchWanted = p.card.compatible() && p.card.Digest != p.digest; p.stay.fetchWanted {
			p.fetching = true
			c.fetchDue.raise()
		}
		if len(p.owed) > 0 {
			c.courier(p).due.raise()
		}
	}
	c.broadcast()
}

// exit ends what the link knows through this connection.
func (c *connection) exit() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn == c {
		c.status.Link, c.status.Since, c.status.Problem = bus.LinkDown, now(), "the connection was lost"
	}
	c.conn = nil
	for _, p := range c.peers {
		p.stay, p.fetching = stay{}, false
		c.judge(p)
	}
	c.broadcast()
}

// report records how a chore went.
func (c *connection) report(what chore, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil:
		delete(c.problems, what)
	case c.ctx.Err() == nil && c.problems[what] == "":
		c.log.Warn("the hub fails", "at", string(what), "cause", err)
		fallthrough
	default:
		c.problems[what] = fmt.Sprintf("%s: %v", what, err)
	}
}

// problem is one of the failures that stand. The caller holds mu.
func (c *connection) problem() bus.Text {
	if text, denied := c.problems[beingAllowed]; denied || len(c.problems) == 0 {
		return bus.Text(text)
	}
	return bus.Text(slices.Min(slices.Collect(maps.Values(c.problems))))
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

// pace waits when a window is full. After a failure it no longer does, so that a
// hub without a leader costs one time-out.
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
			if !isRepeat(err) {
				b.err = err
			}
		}
	}
	b.acks = nil
	return b.err
}

// isRepeat recognises the answer of a mail stream that holds that subject already.
func isRepeat(err error) bool {
	var refused *jetstream.APIError
	return errors.As(err, &refused) && refused.Description == "maximum messages per subject exceeded"
}
