package link

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

const (
	// auditEvery is how often views are renewed that would age out of the hub, and forgotten ones withdrawn.
	auditEvery = 6 * time.Hour
	// receiptsFor is how long a settled receipt is kept on the hub, within its stream's age.
	receiptsFor = 7 * 24 * time.Hour
)

// Publish sends changes of this machine's sessions and public receipts to the hub. It
// never blocks, and the next connection finds what it cannot send now.
func (l *Link) Publish(sessions []bus.Session, receipts []bus.Receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.conn
	if c == nil {
		return
	}
	if len(c.up.sessions)+len(c.up.receipts) > backlog {
		c.up, c.auditWanted = changes{}, true
	}
	c.up.sessions, c.up.receipts = append(c.up.sessions, sessions...), append(c.up.receipts, receipts...)
	c.uplinkDue.raise()
}

// wantAudit has the hub's copy of this machine's views checked. The caller holds mu.
func (c *connection) wantAudit() {
	c.auditWanted = true
	c.uplinkDue.raise()
}

// wellFormed reports whether a receipt is its owner's, with ids that fit a subject.
func wellFormed(r bus.Receipt, owner bus.Machine) bool {
	return r.Machine == owner && events.SubjectSafe(r.SessionID) && events.SubjectSafe(r.MessageID) && r.State != ""
}

func announce[T any](subject string, value T) hubwire.Announcement {
	body, _ := json.Marshal(value) // Views and heartbeats always encode.
	return hubwire.Announcement{Subject: subject, Body: body}
}

func announceReceipt(r bus.Receipt) hubwire.Announcement {
	return announce(wire.ReceiptSubject(r.Machine, r.SessionID, r.MessageID), r)
}

type published struct {
	revision uint64
	digest   digest
}

// upload publishes this machine's views and heartbeats until the connection ends.
func (c *connection) upload() {
	// The first heartbeat need not wait for the upload: a machine that lacks a view sees
	// that from the digest.
	sessions, _ := c.Host.Views(time.Now())
	for _, s := range sessions {
		c.publishSession(nil, c.announceSession(s), s.Revision)
	}
	c.signer.Lock()
	c.signer.ready = true
	c.signer.Unlock()
	c.beatDue.raise()
	c.tasks.Go(func() { every(c.ctx, beatEvery, c.beatDue, c.beat) })

	var audited time.Time
	auditDue := true
	c.uplinkDue.raise()
	every(c.ctx, retryPause, c.uplinkDue, func() {
		c.mu.Lock()
		due := c.up
		auditDue = auditDue || c.auditWanted || time.Since(audited) > auditEvery
		c.up, c.auditWanted = changes{}, false
		c.mu.Unlock()

		if c.renewViewKey() {
			audited, auditDue = time.Time{}, true
		}
		if err := c.publishChanges(due); err != nil {
			auditDue = true
			c.report(uploading, err)
		}
		if auditDue && time.Since(audited) >= retryPause {
			err := c.audit()
			audited, auditDue = time.Now(), err != nil
			c.report(uploading, err)
			c.beatDue.raise()
		}
	})
}

// publishSession makes a session's view part of the digest, and publishes it unless b is nil.
func (c *connection) publishSession(b *batch, n hubwire.Announcement, revision uint64) {
	before := c.published[n.Subject].digest
	if delete(c.published, n.Subject); !n.Forgotten {
		c.published[n.Subject] = published{revision, digestOf(n.Body)}
	}
	c.signer.Lock()
	c.signer.sessions = len(c.published)
	c.signer.Unlock()
	c.publish(b, n, c.published[n.Subject].digest-before)
}

// publish sends n unless b is nil, and moves the digest in the same step.
func (c *connection) publish(b *batch, n hubwire.Announcement, change digest) {
	if b != nil {
		defer b.pace()
	}
	c.signer.Lock()
	defer c.signer.Unlock()
	if c.signer.digest += change; b != nil {
		b.add(c.sign(n))
	}
}

func (c *connection) publishChanges(due changes) error {
	b := &batch{c: c}
	for _, r := range due.receipts {
		c.publish(b, announceReceipt(r), 0)
	}
	for _, s := range due.sessions {
		if n := c.announceSession(s); s.Revision > c.published[n.Subject].revision {
			c.publishSession(b, n, s.Revision)
		}
	}
	return b.wait()
}

// audit publishes whatever the hub lacks, has wrong or will soon drop.
func (c *connection) audit() error {
	heldSessions, err := readSigned(c.ctx, c.nc, hubwire.ViewsStream, hubwire.Below(wire.SessionPrefix, c.name), c.public)
	if err != nil {
		return err
	}
	heldReceipts, err := readSigned(c.ctx, c.nc, hubwire.ReceiptsStream, hubwire.Below(wire.ReceiptPrefix, c.name), c.public)
	if err != nil {
		return err
	}
	sessions, receipts := c.Host.Views(time.Now().Add(-receiptsFor))
	aged := hubwire.Stamp(time.Now().Add(-hubwire.ViewsMaxAge / 2).UnixMicro())
	b := &batch{c: c}
	kept := map[string]bool{}
	for _, s := range sessions {
		n := c.announceSession(s)
		kept[n.Subject] = true
		if held, d := heldSessions[n.Subject], digestOf(n.Body); digestOf(held.Body) != d || held.Forgotten || held.Stamp < aged || c.published[n.Subject].digest != d {
			c.publishSession(b, n, s.Revision)
		}
	}
	for subject, n := range heldSessions {
		var s bus.Session
		if !kept[subject] && !n.Forgotten && json.Unmarshal(n.Body, &s) == nil {
			last := c.announceSession(projections.Forgotten(s))
			last.Forgotten = true
			c.publishSession(b, last, 0)
		}
	}
	for subject := range c.published {
		if !kept[subject] {
			c.publishSession(nil, hubwire.Announcement{Subject: subject, Forgotten: true}, 0)
		}
	}
	for _, r := range receipts {
		if n := announceReceipt(r); string(heldReceipts[n.Subject].Body) != string(n.Body) {
			c.publish(b, n, 0)
		}
	}
	return b.wait()
}

// hearOwn watches this machine's own subjects. A message there that it has not just published
// was steered in through a reply subject, and has displaced the real view in the hub's stream.
func (c *connection) hearOwn(msg *nats.Msg) {
	n, signed := c.public.Verify(msg)
	// If two copies of a store have both passed checkAlone, one of them connects again, and then finds the other.
	if signed && strings.HasPrefix(n.Subject, hubwire.HeartbeatPrefix) {
		if h, valid := heartbeatIn(n); valid && h.State == projections.HeartbeatUp && h.Instance < c.instance {
			c.end(errors.New("another daemon has spoken under this machine's name"))
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !signed || n.Stamp <= c.echoed {
		c.wantAudit()
	} else {
		c.echoed = n.Stamp
	}
}
