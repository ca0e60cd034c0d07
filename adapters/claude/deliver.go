package claude

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/socket"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

const writeTimeout = 10 * time.Second

// frame is one line on an inbox socket: a message, or a report of what became of a message.
type frame struct {
	Type     string           `json:"type"`
	Version  int              `json:"msgV,omitempty"`
	ID       events.MessageID `json:"msg_id,omitempty"`
	Priority string           `json:"priority,omitempty"`
	From     string           `json:"from,omitempty"`
	Session  events.SessionID `json:"session_id,omitempty"`
	Message  frameMessage     `json:"message,omitzero"`
	Token    string           `json:"token,omitempty"`

	Status     string             `json:"status,omitempty"`
	Detail     string             `json:"status_detail,omitempty"`
	DropReason string             `json:"drop_reason,omitempty"`
	Original   events.MessageID   `json:"orig_msg_id,omitempty"`
	Dropped    []events.MessageID `json:"dropped_msg_ids,omitempty"`
}

type frameMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Deliver implements [adapters.Adapter]. It writes to the session's inbox. The message states no
// permission mode for its sender, so the receiver's own settings decide whether it is held.
func (a *Adapter) Deliver(ctx context.Context, delivery events.Delivery, stored events.Cursor) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	conn, frames, err := a.prepare(ctx, delivery, stored)
	if err != nil {
		return adapters.NotDelivered(err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var lines bytes.Buffer
	enc := json.NewEncoder(&lines)
	enc.SetEscapeHTML(false)
	for _, f := range frames {
		_ = enc.Encode(f) // Plain structs always encode.
	}
	if err = socket.WriteLines(conn, lines.Bytes()); errors.Is(err, socket.ErrCut) {
		return adapters.NotDelivered(err)
	}
	return err
}

// Ping implements [adapters.Pinger]. The client writes nothing on its inbox, but closes a connection that has ended.
func (a *Adapter) Ping(ctx context.Context, id events.SessionID, stored events.Cursor) error {
	h, err := a.receiver(id, stored)
	if err != nil {
		return err
	}
	return socket.Knock(ctx, h.Socket)
}

// receiver returns the process whose inbox takes a session's messages.
func (a *Adapter) receiver(id events.SessionID, stored events.Cursor) (*host, error) {
	c, err := driver.Decode[cursor](stored)
	if err != nil {
		return nil, err
	}
	h, err := a.hostOf(id, c)
	if err != nil {
		return nil, err
	}
	if h == nil || h.State != proc.Alive || h.Socket == "" {
		return nil, errors.New("the session has no live process with an inbox")
	}
	return h, nil
}

// hostOf returns the process that speaks for a session now, or nil.
func (a *Adapter) hostOf(id events.SessionID, c cursor) (*host, error) {
	a.registry.scan(false)
	o := observation{Adapter: a, Visit: a.Begin(id, nil, 0), cursor: c}
	o.findHosts()
	a.registry.restore(o.taken)
	return o.host(), o.Look.Err()
}

func (a *Adapter) prepare(ctx context.Context, delivery events.Delivery, stored events.Cursor) (net.Conn, []frame, error) {
	h, err := a.receiver(delivery.To, stored)
	if err != nil {
		return nil, nil, err
	}
	var frames []frame
	if socket.IsPipe(h.Socket) {
		token, err := peerToken(h.entry)
		if err != nil {
			return nil, nil, err
		}
		frames = append(frames, frame{Type: "auth", Token: token})
	}
	// If the reply socket cannot be opened, Report says so, and the transcript still shows the turn.
	from := a.replySockets.noteDelivery(delivery, h.Socket)
	// "later" waits for a turn of its own, and "next" joins the running one.
	priority := "later"
	if delivery.Steer {
		priority = "next"
	}
	text := envelope.Envelope{From: from, Name: adapters.SenderName(delivery.From), Body: adapters.Compose(delivery)}
	frames = append(frames, frame{
		Type: "user", Version: 1, ID: delivery.ID, Priority: priority, From: from, Session: delivery.To,
		Message: frameMessage{"user", text.String()},
	})
	conn, err := socket.Dial(ctx, h.Socket)
	return conn, frames, err
}

// peerToken reads the key that a process leaves for its peers, which a named pipe
// requires. It is not the token that the session gives its own children.
func peerToken(e entry) (string, error) {
	var key struct {
		Token string `json:"peerToken"`
	}
	path := filepath.Join(filepath.Dir(e.Path), fmt.Sprintf("%d.%x.key", e.PID, sha256.Sum256([]byte(strings.ToLower(e.Socket)))))
	if _, err := readJSON(path, &key); err != nil || key.Token == "" {
		return "", fmt.Errorf("the session's pipe needs the peer token in %s, which cannot be read", path)
	}
	return key.Token, nil
}

// Recall implements [adapters.Adapter]. It tries the message's offset, and then searches all of the session's files.
func (a *Adapter) Recall(id events.SessionID, msg events.Message, stored events.Cursor) (string, error) {
	c, err := driver.Decode[cursor](stored)
	if err != nil {
		return "", err
	}
	look := new(tail.Look)
	files := a.transcripts.all(look, look, id, c.Path, false)
	path := a.transcripts.choose(look, id, files, c.Path, nil).path
	if path == "" {
		return "", cmp.Or(look.Err(), errors.New("its transcript has been deleted"))
	}
	var found string
	search := func(r *record.Record, _ int64) bool {
		for _, text := range track.Texts(r) {
			if events.DigestOf(text) == msg.Digest {
				found = text
			}
		}
		return found == ""
	}
	// If the offset cannot be read, the search fails too, and gives the cause.
	if r, _ := recordAt(path, msg.Offset); msg.Digest != 0 && (r == nil || search(r, 0)) {
		for _, file := range files {
			if found == "" {
				eachRecord(look, file.path, search)
			}
		}
	}
	if strings.TrimSpace(found) == "" {
		return "", cmp.Or(look.Err(), errors.New("its transcript does not hold its whole text"))
	}
	return found, nil
}
