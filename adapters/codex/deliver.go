package codex

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// callTimeout allows for the start of a private app server.
const callTimeout = 30 * time.Second

func refused(err error) bool {
	_, is := errors.AsType[*refusal](err)
	return is
}

// Deliver implements [adapters.Adapter]. A steer that cannot join a turn is queued
// like other mail, so that it never overrides a pause.
func (a *Adapter) Deliver(ctx context.Context, letter events.Letter, stored events.Cursor) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	h, c, err := a.locate(letter.To, stored)
	if err != nil {
		return adapters.NotDelivered(err)
	}
	if h.writerOf(letter.To).State != lockHeld {
		return adapters.NotDelivered(errors.New("the thread has no process"))
	}
	server, hosts, err := a.connect(ctx, h, letter.To)
	if err != nil {
		return adapters.NotDelivered(err)
	}
	defer server.close()
	defer a.host.Touch(letter.To) // A commit can become visible after its last file event.

	message := params{Thread: letter.To, ClientID: "ccbus-" + string(letter.ID), Input: []content{{"text", adapters.Compose(letter)}}}
	if letter.Steer && hosts && c.Task != nil {
		steer := message
		steer.ExpectedTurn = c.Task.ID
		if _, err := server.call("turn/steer", steer); !refused(err) {
			return err
		}
	}
	if _, err = server.call("thread/queue/add", message); refused(err) {
		return adapters.NotDelivered(err)
	}
	return err
}

// connect reaches the daemon if that hosts the thread, and else starts a private server.
func (a *Adapter) connect(ctx context.Context, h *home, id events.SessionID) (s *server, hosts bool, err error) {
	if w := h.writerOf(id); w.State == lockHeld && !h.embedded(w) {
		if s, err = h.dialDaemon(ctx); err == nil {
			return s, true, nil
		}
	}
	s, err = startServer(ctx, a.headless(h, h.dir, "app-server").Cmd())
	return s, false, err
}

func (a *Adapter) headless(h *home, dir string, args ...string) adapters.Headless {
	return adapters.Headless{Command: a.opts.Command, Args: args, Dir: dir, Env: a.opts.Env, Set: []string{"CODEX_HOME=" + h.dir}}
}

// Retract implements [adapters.Adapter].
func (a *Adapter) Retract(ctx context.Context, id events.SessionID, message events.MessageID, stored events.Cursor) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	h, _, err := a.locate(id, stored)
	if err != nil {
		return err
	}
	errTaken := errors.New("the message is not in Codex's queue")
	_, rows, _ := h.sharedOf(id)
	i := slices.IndexFunc(rows, func(row queued) bool { return row.Input.ID == message })
	if i < 0 {
		return errTaken
	}
	server, _, err := a.connect(ctx, h, id)
	if err != nil {
		return err
	}
	defer server.close()
	r, err := server.call("thread/queue/delete", params{Thread: id, Row: rows[i].Row})
	if err == nil && !r.Deleted {
		return errTaken
	}
	return err
}

// Recall implements [adapters.Adapter].
func (a *Adapter) Recall(id events.SessionID, input events.Input, stored events.Cursor) (string, error) {
	h, _, err := a.locate(id, stored)
	if err != nil {
		return "", err
	}
	// The offset does not say which part it is in, and a rewrite moves it.
	for _, p := range h.partsOf(id) {
		if text, err := p.find(input.Digest); text != "" || err != nil {
			return text, err
		}
	}
	return "", fmt.Errorf("no rollout of thread %s holds the message: no turn took it, or the file was rewritten", id)
}

// find returns the text of the input that has a digest, or "".
func (p part) find(digest events.Digest) (string, error) {
	f, done, err := p.open(tail.Position{})
	if err != nil {
		return "", err
	}
	defer done()
	for line, ok := f.Next(); ok; line, ok = f.Next() {
		if r, err := parseRecord(line.Bytes); err == nil && r.kind == kindPrompt {
			if body := adapters.Unmarked(r.message().text()); events.DigestOf(body) == digest {
				return body, nil
			}
		}
	}
	return "", f.Err()
}

func (a *Adapter) locate(id events.SessionID, stored events.Cursor) (*home, cursor, error) {
	h := a.find(id)
	if h == nil {
		return nil, cursor{}, fmt.Errorf("no Codex folder holds thread %s", id)
	}
	c, err := decodeCursor(stored)
	return h, c, err
}
