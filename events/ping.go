package events

// PingAnswered says that a session's process has answered on its socket, and so was running.
type PingAnswered struct{}

// PingFailed says that a session's process gave no answer, so that messages may lie unread in its socket.
type PingFailed struct {
	// Detail says why it could not be asked. It is empty if the process was asked, and was silent.
	Detail string `msgpack:"d,omitempty" json:"detail,omitempty"`
}

func (PingAnswered) kind() Kind { return "ping_answered" }
func (PingFailed) kind() Kind   { return "ping_failed" }

func init() { register(PingAnswered{}, PingFailed{}) }
