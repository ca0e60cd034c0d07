package link

import (
	"encoding/json"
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
	// auditEvery renews what would age out of the hub, and withdraws what is no longer kept.
	auditEvery = 6 * time.Hour
	// receiptsFor is how long a settled receipt is kept on the hub, within its stream's age.
	receiptsFor = 7 * 24 * time.Hour
)

// uplink is what waits to go up.
type uplink struct {
	news
	audit bool
	// echoed is the latest of its own stamps that has come back from the hub.
	echoed hubwire.Stamp
}

// Publish sends changes of this machine's views to the hub, without their text. It
// never blocks, and what it cannot send now the next connection finds.
func (l *Link) Publish(sessions []bus.Session, receipts []bus.Receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.conn
	if c == nil {
		return
	}
	if len(c.up.sessions)+len(c.up.receipts) > backlog {
		c.up.news, c.up.audit = news{}, true
	}
	c.up.sessions, c.up.receipts = append(c.up.sessions, sessions...), append(c.up.receipts, receipts...)
	c.uplinkDue.raise()
}

// wantAudit has the hub's copy of this machine's views checked. The caller holds mu.
func (c *connection) wantAudit() {
	c.up.audit = true
	c.uplinkDue.raise()
}

// wellFormed reports whether a receipt is its owner's, with ids that fit a subject.
func wellFormed(r bus.Receipt, owner bus.Machine) bool {
	return r.Machine == owner && events.SubjectSafe(r.SessionID) && events.SubjectSafe(r.MessageID) && r.State != ""
}

func sessionNotice(s bus.Session) hubwire.Announcement {
	body, _ := json.Marshal(projections.PublicSession(s)) // A view always encodes.
	return hubwire.Announcement{Subject: wire.SessionSubject(s.Machine, s.SessionID), Body: body}
}

func receiptNotice(r bus.Receipt) hubwire.Announcement {
	body, _ := json.Marshal(projections.PublicReceipt(r)) // A view always encodes.
	return hubwire.Announcement{Subject: wire.ReceiptSubject(r.Machine, r.SessionID, r.MessageID), Body: body}
}

// uploader publishes this machine's views over one connection.
type uploader struct {
	*connection
	// told is, by subject, the session views that the other machines should have.
	told map[string]told
}

type told struct {
	revision uint64
	digest   digest
}

func (c *connection) upload() {
	u := uploader{connection: c, told: map[string]told{}}
	// The first card need not wait for the upload: a machine that lacks a view sees
	// that from the digest.
	sessions, _ := c.host.Views(time.Now())
	for _, s := range sessions {
		u.tell(nil, sessionNotice(s), s.Revision)
	}
	c.beatDue.raise()
	c.tasks.Go(func() { every(c.ctx, beatEvery, c.beatDue, c.beat) })

	var audited time.Time
	auditDue := true
	c.uplinkDue.raise()
	every(c.ctx, retryPause, c.uplinkDue, func() {
		c.mu.Lock()
		changes := c.up.news
		auditDue = auditDue || c.up.audit || time.Since(audited) > auditEvery
		c.up.news, c.up.audit = news{}, false
		c.mu.Unlock()

		if err := u.send(changes); err != nil {
			auditDue = true
			c.report(uploading, err)
		}
		if auditDue && time.Since(audited) >= retryPause {
			err := u.audit()
			audited, auditDue = time.Now(), err != nil
			c.report(uploading, err)
			c.beatDue.raise()
		}
	})
}

// tell makes a session's view part of the digest, and publishes it unless b is nil.
func (u *uploader) tell(b *batch, n hubwire.Announcement, revision uint64) {
	before := u.told[n.Subject].digest
	if delete(u.told, n.Subject); !n.Forgotten {
		u.told[n.Subject] = told{revision, digestOf(n.Body)}
	}
	u.publish(b, n, u.told[n.Subject].digest-before)
}

// publish sends n unless b is nil, and moves the digest in the same step.
func (u *uploader) publish(b *batch, n hubwire.Announcement, change digest) {
	if b != nil {
		defer b.pace()
	}
	u.voice.Lock()
	defer u.voice.Unlock()
	if u.voice.digest += change; b != nil {
		b.add(u.sign(n))
	}
}

func (u *uploader) send(changes news) error {
	b := &batch{c: u.connection}
	for _, r := range changes.receipts {
		u.publish(b, receiptNotice(r), 0)
	}
	for _, s := range changes.sessions {
		if n := sessionNotice(s); s.Revision > u.told[n.Subject].revision {
			u.tell(b, n, s.Revision)
		}
	}
	return b.wait()
}

// held returns what a stream has of this machine's, by subject, leaving out what
// it has not signed.
func (u *uploader) held(stream, prefix string) (map[string]hubwire.Announcement, error) {
	held := map[string]hubwire.Announcement{}
	for stored, err := range hubwire.Read(u.ctx, u.nc, stream, hubwire.Below(prefix, u.name)) {
		if err != nil {
			return nil, err
		}
		if n, signed := u.public.Verify(stored.Msg); signed {
			held[n.Subject] = n
		}
	}
	return held, nil
}

// audit publishes whatever the hub lacks, has wrong or will soon drop.
func (u *uploader) audit() error {
	heldSessions, err := u.held(hubwire.ViewsStream, wire.SessionPrefix)
	if err != nil {
		return err
	}
	heldReceipts, err := u.held(hubwire.ReceiptsStream, wire.ReceiptPrefix)
	if err != nil {
		return err
	}
	sessions, receipts := u.host.Views(time.Now().Add(-receiptsFor))
	aged := hubwire.Stamp(time.Now().Add(-hubwire.ViewsMaxAge / 2).UnixMicro())
	b := &batch{c: u.connection}
	kept := map[string]bool{}
	for _, s := range sessions {
		n := sessionNotice(s)
		kept[n.Subject] = true
		if held, d := heldSessions[n.Subject], digestOf(n.Body); digestOf(held.Body) != d || held.Forgotten || held.Stamp < aged || u.told[n.Subject].digest != d {
			u.tell(b, n, s.Revision)
		}
	}
	for subject, n := range heldSessions {
		var s bus.Session
		if !kept[subject] && !n.Forgotten && json.Unmarshal(n.Body, &s) == nil {
			u.tell(b, farewell(s), 0)
		}
	}
	for subject := range u.told {
		if !kept[subject] {
			u.tell(nil, hubwire.Announcement{Subject: subject, Forgotten: true}, 0)
		}
	}
	for _, r := range receipts {
		if n := receiptNotice(r); string(heldReceipts[n.Subject].Body) != string(n.Body) {
			u.publish(b, n, 0)
		}
	}
	return b.wait()
}

// farewell is the last view of a session that the machine no longer keeps.
func farewell(s bus.Session) hubwire.Announcement {
	if s.Revision++; s.ExecutionState != bus.Gone {
		s.ExecutionState, s.StateReason = bus.Unknown, "its machine no longer has a record of it"
		s.IsRunning, s.IsProcessing, s.WaitingFor, s.IsDrained = nil, nil, nil, false
	}
	n := sessionNotice(s)
	n.Forgotten = true
	return n
}

// hearOwn watches this machine's own subjects. What it did not just publish there
// was steered in, and has displaced the real view in the hub's stream.
func (c *connection) hearOwn(msg *nats.Msg) {
	n, signed := c.public.Verify(msg)
	if k, valid := cardIn(n); signed && valid && strings.HasPrefix(n.Subject, hubwire.HeartbeatPrefix) {
		c.hearOwnCard(k)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !signed || n.Stamp <= c.up.echoed {
		c.wantAudit()
	} else {
		c.up.echoed = n.Stamp
	}
}
