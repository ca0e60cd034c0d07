package copilot

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Deliver implements [adapters.Adapter].
func (a *Adapter) Deliver(ctx context.Context, delivery events.Delivery, stored events.Cursor) error {
	op := opSend
	if delivery.Steer {
		op = opSteer
	}
	r, err := a.extensionOf(delivery.To, stored)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := r.call(ctx, op, adapters.Compose(delivery))
	return cmp.Or(err, reply.err())
}

// Retract implements [adapters.Retractor]. A steer cannot be taken back. A client that does not answer
// a ping is not asked, since it would carry out the request when it goes on, after its failure was reported.
func (a *Adapter) Retract(ctx context.Context, id events.SessionID, message events.MessageID, stored events.Cursor) error {
	r, err := a.extensionOf(id, stored)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := r.ping(ctx); err != nil {
		return err
	}
	reply, err := r.call(ctx, opRetract, string(message))
	return cmp.Or(err, reply.err())
}

// Ping implements [adapters.Pinger].
func (a *Adapter) Ping(ctx context.Context, id events.SessionID, stored events.Cursor) error {
	r, err := a.extensionOf(id, stored)
	if err != nil {
		return err
	}
	return r.ping(ctx)
}

// extensionOf returns the report of the extension of the process that the cursor follows, or nil if it has none.
func (a *Adapter) extensionOf(id events.SessionID, stored events.Cursor) (*extensionReport, error) {
	h, c, err := a.locate(id, stored)
	if err == nil && c.Host == nil {
		err = errors.New("the session has no process")
	}
	if err != nil {
		return nil, adapters.NotDelivered(err)
	}
	look := new(tail.Look)
	e := h.gather(look, id, &c.hostState)
	if err := look.Err(); err != nil {
		return nil, adapters.NotDelivered(err)
	}
	return e.report(c.Host.Process.PID), nil
}

// Recall implements [adapters.Adapter].
func (a *Adapter) Recall(id events.SessionID, message events.Message, stored events.Cursor) (string, error) {
	h, _, err := a.locate(id, stored)
	if err != nil {
		return "", err
	}
	path := h.transcript(id)
	if line, err := tail.LineAt(path, message.Offset); err == nil {
		if text, ok := textOf(line, message.Digest); ok {
			return text, nil
		}
	}
	// The client rewrites the file when a prompt is taken back, which moves the later records.
	file, err := tail.Open(path, tail.Position{})
	if err != nil {
		return "", err
	}
	defer file.Close()
	for line := range file.All {
		if text, ok := textOf(line.Bytes, message.Digest); ok {
			return text, nil
		}
	}
	return "", cmp.Or(file.Err(), fmt.Errorf("%s does not hold the message: no turn took it, or its turn was erased", path))
}

func textOf(line []byte, digest events.Digest) (string, bool) {
	for p := range fragments(line, noResults) {
		if body := adapters.Unmarked(p.prompt()); p.whole && p.Type == userMessage && events.DigestOf(body) == digest {
			return body, true
		}
	}
	return "", false
}

func (a *Adapter) locate(id events.SessionID, stored events.Cursor) (*home, *cursor, error) {
	look := new(tail.Look)
	h := a.find(look, id, false)
	if err := look.Err(); err != nil {
		return nil, nil, err
	}
	if h == nil {
		return nil, nil, fmt.Errorf("no Copilot CLI folder holds session %s", id)
	}
	c, err := driver.Decode[cursor](stored)
	return h, &c, err
}
