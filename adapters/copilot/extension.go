package copilot

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/socket"
	"github.com/ccbus/ccbus/events"
)

// Extension is the source of the extension through which a session takes mail
// and shows its queue.
//
//go:embed extension.mjs
var Extension string

// extensionProtocol is the extension's PROTOCOL.
const extensionProtocol = 1

const callTimeout = 10 * time.Second

// extensionReport is what the extension reports about its session.
type extensionReport struct {
	Protocol int              `json:"protocol"`
	Session  events.SessionID `json:"session"`
	// Host is the client's process, and StartedAt is when it started the extension.
	Host      int         `json:"host"`
	StartedAt events.Time `json:"startedAt"`
	Socket    string      `json:"socket"`
	Token     string      `json:"token"`
	// At is when the rest last changed.
	At events.Time `json:"at"`
	// Problem says why the client could not be asked. The rest is then not known.
	Problem    string `json:"problem"`
	Processing bool   `json:"processing"`
	// Tasks counts the shells and subagents that run, and Agents the subagents.
	Tasks  int `json:"tasks"`
	Agents int `json:"agents"`
	// Detached counts the shells that Tasks leaves out. An extension that setup wrote earlier does not.
	Detached *int           `json:"detached"`
	Queue    []reportedItem `json:"queue"`
	Dialog   events.Wait    `json:"dialog"`
	// RecordedAt is the time of the last record that the transcript is about to hold.
	RecordedAt events.Time `json:"recordedAt"`

	// process is the extension's own.
	process proc.ID
}

type reportedItem struct {
	MessageID string `json:"messageId"`
	Source    string `json:"source"`
	Text      string `json:"text"`
}

// exact reports whether b is there, and knows the queue and the background work.
func (b *extensionReport) exact() bool {
	return b != nil && b.Protocol == extensionProtocol && b.Problem == ""
}

// obstacle says why no mail can pass through b, which may be nil.
func (b *extensionReport) obstacle() string {
	switch {
	case b == nil:
		return "the ccbus extension does not run in this session: run `ccbus setup copilot`, then restart or resume the session"
	case b.Protocol != extensionProtocol:
		return "the session runs the extension of another ccbus version: run `ccbus setup copilot`, then restart or resume the session"
	}
	return ""
}

// extensionOp is a request that the extension takes.
type extensionOp string

const (
	opSend    extensionOp = "send"
	opSteer   extensionOp = "steer"
	opRetract extensionOp = "retract"
)

type extensionRequest struct {
	Token string      `json:"token"`
	Op    extensionOp `json:"op"`
	Text  string      `json:"text"`
}

type extensionReply struct {
	OK bool `json:"ok"`
	// Refused: nothing was done. Error: something may have been.
	Refused string `json:"refused"`
	Error   string `json:"error"`
}

// call makes one request. Its error wraps ErrNotDelivered if that had no effect.
func (b *extensionReport) call(ctx context.Context, op extensionOp, text string) error {
	const maxReply = 64 << 10
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if why := b.obstacle(); why != "" {
		return fmt.Errorf("%w: %s", adapters.ErrNotDelivered, why)
	}
	// Node ends a line at U+2028 too.
	request, err := json.Marshal(extensionRequest{b.Token, op, text}, lenient, jsontext.EscapeForJS(true))
	if err != nil {
		return adapters.NotDelivered(err)
	}
	conn, err := socket.Dial(ctx, b.Socket)
	if err != nil {
		return fmt.Errorf("%w: reach the ccbus extension: %w", adapters.ErrNotDelivered, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	var reply extensionReply
	var line []byte
	if _, err = conn.Write(append(request, '\n')); err == nil {
		line, err = bufio.NewReader(io.LimitReader(conn, maxReply)).ReadBytes('\n')
	}
	if err == nil {
		err = json.Unmarshal(line, &reply, lenient)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the ccbus extension did not answer: %w", errors.Join(ctx.Err(), err))
	case reply.Refused != "":
		return fmt.Errorf("%w: %s", adapters.ErrNotDelivered, events.Preview(reply.Refused))
	case !reply.OK:
		return fmt.Errorf("the ccbus extension failed: %s", events.Preview(reply.Error))
	}
	return nil
}
