package claudesim

import (
	"errors"
	"net"
	"time"

	"github.com/google/uuid"
)

// Frame is a message as it crosses an inbox socket.
type Frame struct {
	Type      string   `json:"type"`
	Version   int      `json:"msgV"`
	ID        string   `json:"msg_id,omitempty"`
	Priority  Priority `json:"priority,omitempty"`
	From      string   `json:"from,omitempty"`       // "uds:" and a socket's path, to get control frames
	SessionID string   `json:"session_id,omitempty"` // if set, any other session drops the frame
	Message   struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	} `json:"message"`
}

// NewFrame returns a message with a fresh id.
func NewFrame(text string) Frame {
	f := Frame{Type: "user", Version: 1, ID: uuid.NewString(), Priority: Next}
	f.Message.Role, f.Message.Content = "user", text
	return f
}

// Send writes the frame to an inbox socket. Success does not mean that the session accepted it.
func (f Frame) Send(socket string) error { return sendLine(socket, encode(f)) }

// DropReason says why the inbox dropped a message.
type DropReason string

// The reasons for a drop.
const (
	Duplicate   DropReason = "duplicate"
	RateLimited DropReason = "rate-limited"
	QueueFull   DropReason = "queue-full"
)

// controlFrame tells a sender what became of a message that was not simply queued.
type controlFrame struct {
	Type       string     `json:"type"`
	Action     string     `json:"action"`
	Status     string     `json:"status"`
	Detail     string     `json:"status_detail,omitempty"`
	From       string     `json:"from"`
	OriginalID string     `json:"orig_msg_id"`
	DropReason DropReason `json:"drop_reason,omitempty"`
	DroppedIDs []string   `json:"dropped_msg_ids,omitzero"`
	Version    int        `json:"msgV"`
	ID         string     `json:"msg_id"`
}

const (
	addressScheme = "uds:"
	socketTimeout = 30 * time.Second
)

func sendLine(socket string, line raw) error {
	conn, err := net.DialTimeout("unix", socket, socketTimeout)
	if err != nil {
		return err
	}
	if err = conn.SetDeadline(time.Now().Add(socketTimeout)); err == nil {
		_, err = conn.Write(line)
	}
	return errors.Join(err, conn.Close())
}
