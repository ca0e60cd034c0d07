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

// Extension is the source of the extension through which a session takes bus messages and shows its queue.
//
//go:embed extension.mjs
var Extension string

// extensionProtocol must equal PROTOCOL in extension.mjs.
const extensionProtocol = 1

const callTimeout = 10 * time.Second

// extensionReport is what the extension writes about its session, to ccbus.PID.json in the session's folder.
type extensionReport struct {
	Protocol int              `json:"protocol"`
	Session  events.SessionID `json:"session"`
	// Host is the pid of the client's process, and StartedAt is when the extension started.
	Host      int         `json:"host"`
	StartedAt events.Time `json:"startedAt"`
	Socket    string      `json:"socket"`
	Token     string      `json:"token"`
	// Held: the extension keeps this headless session open between turns, as a task's worker.
	Held bool `json:"held"`
	// At is when the fields below last changed.
	At events.Time `json:"at"`
	// Problem says why the extension could not ask the client. Processing, the counts and Queue are then not known.
	Problem    string `json:"problem"`
	Processing bool   `json:"processing"`
	// Tasks counts the running shells and subagents, and Agents the subagents among them.
	Tasks  int `json:"tasks"`
	Agents int `json:"agents"`
	// Detached counts the detached shells, which Tasks leaves out. It is nil if an older extension wrote the report.
	Detached *int `json:"detached"`
	Queue    []struct {
		MessageID string `json:"messageId"`
		Source    string `json:"source"`
		Text      string `json:"text"`
	} `json:"queue"`
	Dialog events.Wait `json:"dialog"`
	// SignedOut: a turn could not begin for want of an account, and there is still none. The client records nothing of that turn.
	SignedOut bool `json:"signedOut"`
	// RecordedAt is the time of the latest record that the client has made, which may not be on disk yet.
	RecordedAt events.Time `json:"recordedAt"`
	Quota      quotaReport `json:"quota"`

	// process is the extension's own process, and client is its parent, whose pid is Host.
	process proc.ID
	client  processState
}

// exact reports whether there is a report, and it gives the queue and the background work. r may be nil.
func (r *extensionReport) exact() bool {
	return r != nil && r.Protocol == extensionProtocol && r.Problem == ""
}

// obstacle says why the extension can take no message, or is empty. r may be nil.
func (r *extensionReport) obstacle() string {
	switch {
	case r == nil:
		return "the ccbus extension does not run in this session: if its terminal asks whether you trust the folder, answer that; " +
			"otherwise run `ccbus setup copilot`, then restart or resume the session"
	case r.SignedOut:
		return "Copilot CLI is not signed in: run /login in the session's terminal"
	case r.Protocol != extensionProtocol:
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

// extensionReply is the extension's answer to a request.
type extensionReply struct {
	OK bool `json:"ok"`
	// Refused says why the request had no effect. After an Error, it may have had one.
	Refused string `json:"refused"`
	Error   string `json:"error"`
}

// err returns the failure that the reply reports. It wraps [adapters.ErrNotDelivered] if the request had no effect.
func (r extensionReply) err() error {
	switch {
	case r.Refused != "":
		return fmt.Errorf("%w: %s", adapters.ErrNotDelivered, events.Preview(r.Refused))
	case !r.OK:
		return fmt.Errorf("the ccbus extension failed: %s", events.Preview(r.Error))
	}
	return nil
}

// ping waits for the client to answer. The extension is a process of its own, and may run while the client is stopped.
// So it is told to retract a message that does not exist, for which it must ask the client for its queue.
func (r *extensionReport) ping(ctx context.Context) error {
	_, err := r.call(ctx, opRetract, "")
	return err
}

// call makes one request of the extension, and fails if no reply comes. The error wraps
// [adapters.ErrNotDelivered] if the request certainly had no effect.
func (r *extensionReport) call(ctx context.Context, op extensionOp, text string) (reply extensionReply, err error) {
	const maxReply = 64 << 10
	if why := r.obstacle(); why != "" {
		return reply, fmt.Errorf("%w: %s", adapters.ErrNotDelivered, why)
	}
	// Node's readline also ends a line at U+2028, so that character is escaped.
	request, err := json.Marshal(struct {
		Token string      `json:"token"`
		Op    extensionOp `json:"op"`
		Text  string      `json:"text"`
	}{r.Token, op, text}, lenient, jsontext.EscapeForJS(true))
	if err != nil {
		return reply, adapters.NotDelivered(err)
	}
	conn, err := socket.Dial(ctx, r.Socket)
	if err != nil {
		return reply, fmt.Errorf("%w: reach the ccbus extension: %w", adapters.ErrNotDelivered, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	var line []byte
	if err = socket.WriteLines(conn, append(request, '\n')); err == nil {
		line, err = bufio.NewReader(io.LimitReader(conn, maxReply)).ReadBytes('\n')
	}
	if err == nil {
		err = json.Unmarshal(line, &reply, lenient)
	}
	switch {
	case errors.Is(err, socket.ErrCut):
		return reply, adapters.NotDelivered(err)
	case err != nil && ctx.Err() != nil:
		return reply, errors.New("the session's process does not answer, and may be stopped")
	case err != nil:
		return reply, fmt.Errorf("the ccbus extension did not answer: %w", err)
	}
	return reply, nil
}
