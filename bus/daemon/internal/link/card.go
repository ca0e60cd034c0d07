package link

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/projections"
)

// The protocol between members. A field that an older member may ignore needs no
// new number. A member that knows several speaks the other's.
const (
	protocol       = 1
	oldestProtocol = 1
)

// cardState is what a machine says of itself.
type cardState string

const (
	up      cardState = "up"
	stopped cardState = "stopped"
	left    cardState = "left"
)

// card is a machine's heartbeat. Its subject, signature and first five fields are
// the same in every protocol.
type card struct {
	Machine        bus.Machine `json:"machine"`
	State          cardState   `json:"state"`
	Version        string      `json:"version"`
	Protocol       int         `json:"protocol"`
	OldestProtocol int         `json:"oldestProtocol"`

	AcceptFrom []bus.Machine `json:"acceptFrom"`
	// Waiting counts its mail that each other machine has not confirmed.
	Waiting map[bus.Machine]int `json:"waiting,omitempty"`
	Waits   projections.Waits   `json:"waits,omitempty"`
	// Digest covers every session view that it has published before this card.
	Digest digest `json:"digest,string"`

	// Home, Instance and Connection name its store, its daemon's run, and its stay on the hub.
	Home       string `json:"home"`
	Instance   string `json:"instance"`
	Connection string `json:"connection"`
	greeting
}

// greeting is what a card says to particular machines.
type greeting struct {
	// Greets lists connections that it has just heard of. A card that holds the
	// reader's own cannot be a replay, so no clock is needed to trust it.
	Greets []string `json:"greets,omitempty"`
	// Asks lists machines that are to send a card now.
	Asks []bus.Machine `json:"asks,omitempty"`
	// Doubts lists machines whose views on the hub do not match their digest.
	Doubts []bus.Machine `json:"doubts,omitempty"`
}

func (k card) compatible() bool { return k.OldestProtocol <= protocol && k.Protocol >= oldestProtocol }

// voice puts what a machine publishes in one order.
type voice struct {
	sync.Mutex
	stamp hubwire.Stamp
	// digest covers the views that have been published.
	digest digest
}

// sign stamps a notice. The caller holds the voice until it has published it.
func (c *connection) sign(n hubwire.Announcement) *nats.Msg {
	c.voice.stamp = max(c.voice.stamp+1, hubwire.Stamp(time.Now().UnixMicro()))
	n.Stamp = c.voice.stamp
	return c.keys.Sign(n)
}

// beatPause merges the cards that many machines ask for at once.
const beatPause = 50 * time.Millisecond

func (c *connection) beat() {
	c.publishCard(up)
	sleep(c.ctx, beatPause)
}

func (c *connection) publishCard(state cardState) {
	k := card{
		Machine: c.name, State: state, Version: c.opts.Version, Protocol: protocol, OldestProtocol: oldestProtocol,
		Home: c.opts.Membership.Home, Instance: c.instance, Connection: c.id,
	}
	if state != left {
		k.Waiting, k.Waits = c.host.Waiting(), c.host.Waits()
	}
	c.mu.Lock()
	k.AcceptFrom, k.greeting, c.greeting = c.status.AcceptFrom, c.greeting, greeting{}
	c.mu.Unlock()

	c.voice.Lock()
	defer c.voice.Unlock()
	k.Digest = c.voice.digest
	body, _ := json.Marshal(k) // These types always encode.
	// It fails only on a connection that is ending.
	_ = c.nc.PublishMsg(c.sign(hubwire.Announcement{Subject: hubwire.HeartbeatSubject(c.name), Body: body}))
}

// sayGoodbye spares the others the wait for the lease to end.
func (c *connection) sayGoodbye() {
	c.mu.Lock()
	state := stopped
	if c.leaving {
		state = left
	}
	c.mu.Unlock()
	c.publishCard(state)
	_ = c.nc.FlushTimeout(time.Second)
}

func cardIn(n hubwire.Announcement) (card, bool) {
	var k card
	// A later protocol may give a field another type; those before it still decode.
	var mismatch *json.UnmarshalTypeError
	err := json.Unmarshal(n.Body, &k)
	return k, (err == nil || errors.As(err, &mismatch)) && k.State != ""
}

// lastCard returns a machine's card in the hub's stream, or the zero card.
func lastCard(ctx context.Context, nc *nats.Conn, name bus.Machine, keys hubwire.PublicKeys) (card, error) {
	for stored, err := range hubwire.Read(ctx, nc, hubwire.ViewsStream, hubwire.HeartbeatSubject(name)) {
		if err != nil {
			return card{}, err
		}
		if n, signed := keys.Verify(stored.Msg); signed {
			k, _ := cardIn(n)
			return k, nil
		}
	}
	return card{}, nil
}

var errSecondCopy = refusal{errors.New("another daemon is on the hub under this machine's name, with a copy of its store, so this one stays off it; " +
	"stop one and restart the other, or run `ccbus leave` here and join with a token of its own")}

// checkAlone asks whether another daemon is on the hub under this name. The server
// says at once when nobody listens; a connection that was cut silently still does.
func (c *connection) checkAlone() error {
	channel, subject := c.keys.Channel(c.public), hubwire.CallSubject(c.name, c.name)
	ctx, cancel := context.WithTimeout(c.ctx, probeTimeout)
	defer cancel()
	nonce := rand.Text()
	answer, err := c.nc.RequestMsgWithContext(ctx, channel.Encrypt(subject, []byte(nonce)))
	if err != nil {
		return context.Cause(c.ctx)
	}
	if body, ok := channel.Decrypt(answer); ok && string(body) == nonce {
		return errSecondCopy
	}
	return nil
}

const probeTimeout = 2 * time.Second

func (c *connection) answerProbe(msg *nats.Msg) {
	channel := c.keys.Channel(c.public)
	if nonce, ok := channel.Decrypt(msg); ok {
		_ = c.nc.PublishMsg(channel.Encrypt(msg.Reply, nonce)) // Its cards give it away too.
	}
}

// hearOwnCard catches two copies that both passed checkAlone. One of them connects
// again, and this time finds the other.
func (c *connection) hearOwnCard(k card) {
	if k.State == up && k.Instance < c.instance {
		c.end(errors.New("another daemon has spoken under this machine's name"))
	}
}

// hearCard takes a card that has just arrived. The caller holds mu.
func (c *connection) hearCard(p *peer, k card, stamp hubwire.Stamp) {
	if slices.Contains(k.Greets, c.id) && !slices.Contains(p.stay.proven, k.Connection) {
		p.stay.proven = append(p.stay.proven, k.Connection)
		p.stamp = stamp - 1
		c.courier(p).again()
	}
	if k.State == up && k.compatible() && (p.stay.greeted != k.Connection || slices.Contains(k.Asks, c.name) || slices.Contains(k.Doubts, c.name)) {
		p.stay.greeted = k.Connection
		c.greeting.Greets = with(c.greeting.Greets, k.Connection)
		c.beatDue.raise()
	}
	if stamp <= p.stamp {
		return
	}
	if slices.Contains(k.Doubts, c.name) {
		c.wantAudit()
	}
	known := p.card.Connection == k.Connection
	p.stamp, p.card, p.cardStamp, p.heard = stamp, k, stamp, time.Now()
	switch {
	case k.State == left:
		c.sweepDue.raise()
	case k.State != up || !k.compatible():
	case p.isLive():
		c.compare(p)
	case known:
		// Its greeting was lost.
		c.greeting.Asks = with(c.greeting.Asks, p.Name)
	}
	c.judge(p)
}

func with[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
