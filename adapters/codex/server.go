package codex

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ccbus/ccbus/events"
)

const (
	// busName is the name under which the daemon connects.
	busName    = "ccbus"
	maxMessage = 32 << 20
	// exitGrace is how long a private server gets to close its databases before it is killed.
	exitGrace = 3 * time.Second
)

// server is a connection to a Codex app server, for one call at a time. Only a worker loads a thread on it,
// because Codex then sends that thread's approval prompts there.
type server struct {
	// write and read carry whole JSON messages. They fail once the connection's context has ended.
	write func(message []byte) error
	read  func() ([]byte, error)
	close func()
	calls int
	// declines has each request of the server answered with an error, since nobody could answer it.
	declines bool
}

// refusal is an error answer of the server, which means that the call had no effect.
type refusal struct {
	Message string `json:"message"`
}

func (r *refusal) Error() string { return "Codex refused: " + events.Preview(r.Message) }

// params is the union of the parameters of the calls that ccbus makes, but for those that load a thread.
type params struct {
	Thread       events.SessionID `json:"threadId,omitempty"`
	ClientID     string           `json:"clientUserMessageId,omitempty"`
	Input        []content        `json:"input,omitempty"`
	ExpectedTurn string           `json:"expectedTurnId,omitempty"`
	Row          string           `json:"queuedSubmissionId,omitempty"`
	Name         string           `json:"name,omitempty"`
	Folder       string           `json:"cwd,omitempty"`
	Command      []string         `json:"command,omitempty"`
	Sandbox      jsontext.Value   `json:"sandboxPolicy,omitzero"`
	Permissions  string           `json:"permissionProfile,omitempty"`
	Folders      []string         `json:"cwds,omitempty"`
	Reload       bool             `json:"forceReload,omitzero"`
	ClientInfo   jsontext.Value   `json:"clientInfo,omitzero"`
	Capabilities jsontext.Value   `json:"capabilities,omitzero"`
}

// result is the union of the fields that ccbus reads from the answers.
type result struct {
	Deleted bool `json:"deleted"`
	// List has an entry for each item of a queue, or for each folder's skills.
	List []struct {
		ClientID string `json:"clientUserMessageId"`
		Skills   []struct {
			Name string `json:"name"`
		} `json:"skills"`
	} `json:"data"`
	Thread struct {
		Status struct {
			Flags []string `json:"activeFlags"`
		} `json:"status"`
	} `json:"thread"`
}

// initialize makes the protocol's handshake under a name, and closes s if that fails.
func initialize(s *server, name string) (*server, error) {
	_, err := s.call("initialize", params{
		ClientInfo: jsontext.Value(`{"name":"` + name + `","version":"1"}`), Capabilities: jsontext.Value(`{"experimentalApi":true}`),
	})
	if err == nil {
		err = s.write([]byte(`{"method":"initialized"}`))
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *server) call(method string, p params) (result, error) { return call[result](s, method, p) }

// call makes a call whose answer is an R.
func call[R any, P params | threadSettings](s *server, method string, p P) (r R, err error) {
	s.calls++
	data, err := json.Marshal(struct {
		ID     int    `json:"id"`
		Method string `json:"method"`
		Params P      `json:"params"`
	}{s.calls, method, p}, lenient)
	if err == nil {
		err = s.write(data)
	}
	for err == nil {
		var m message
		// The server also sends notifications about all its threads, which are skipped.
		if m, err = s.next(); err != nil || m.Method != "" || string(m.ID) != strconv.Itoa(s.calls) {
			continue
		}
		if m.Error != nil {
			err = m.Error
		} else if err = json.Unmarshal(m.Result, &r, lenient); err == nil {
			return r, nil
		}
	}
	return r, fmt.Errorf("%s: %w", method, err)
}

// message is an answer, which has an ID, a notification, which has a Method, or a request, which has both.
type message struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Result jsontext.Value `json:"result"`
	Error  *refusal       `json:"error"`
}

// next reads a message. One that cannot be decoded is returned empty.
func (s *server) next() (m message, err error) {
	data, err := s.read()
	if err != nil || json.Unmarshal(data, &m, lenient) != nil {
		return message{}, err
	}
	if s.declines && m.Method != "" && m.ID != nil {
		err = s.write(fmt.Appendf(nil, `{"id":%s,"error":{"code":-32000,"message":%q}}`, m.ID, nobodyToAsk))
	}
	return m, err
}

// listen reads until the connection fails.
func (s *server) listen() (err error) {
	for err == nil {
		_, err = s.next()
	}
	return err
}

// isQueued reports whether the thread's stored queue is known to hold a message with the given client id.
func (s *server) isQueued(id events.SessionID, clientID string) bool {
	r, _ := s.call("thread/queue/list", params{Thread: id}) // If this fails, the caller's next call fails too.
	for _, item := range r.List {
		if item.ClientID == clientID {
			return true
		}
	}
	return false
}

// waitingFor says what a thread that this server runs is waiting for from a person, or returns "".
func (s *server) waitingFor(id events.SessionID) (events.WaitKind, error) {
	r, err := s.call("thread/read", params{Thread: id})
	switch flags := r.Thread.Status.Flags; {
	case slices.Contains(flags, "waitingOnApproval"):
		return events.WaitPermission, nil
	case slices.Contains(flags, "waitingOnUserInput"):
		return events.WaitQuestion, nil
	}
	return "", err
}

// dial opens a WebSocket to an app server, such as Codex's daemon.
func dial(ctx context.Context, socket, name string) (*server, error) {
	// The socket is a link, whose own path may be too long for an address.
	path, err := filepath.EvalSymlinks(socket)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		},
	}}
	conn, _, err := websocket.Dial(ctx, "ws://localhost/", &websocket.DialOptions{HTTPClient: client})
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(maxMessage)
	return initialize(&server{
		write: func(message []byte) error { return conn.Write(ctx, websocket.MessageText, message) },
		read: func() ([]byte, error) {
			_, message, err := conn.Read(ctx)
			return message, err
		},
		close: func() { _ = conn.CloseNow() },
	}, name)
}

// startServer starts a private `codex app-server`, which has one JSON message per line on its standard input and output.
// It loads no thread, and shares only the stored queue with other Codex processes. path is as for [adapters.Headless].
func (a *Adapter) startServer(ctx context.Context, h location, path string) (*server, error) {
	cmd := a.headless(h, h.dir, path, "app-server").Cmd()
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start Codex's app server (the setting codex.command names the program): %w", err)
	}
	release := context.AfterFunc(ctx, func() { _, _ = stdin.Close(), stdout.Close() })
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, maxMessage)
	return initialize(&server{
		write: func(message []byte) error {
			_, err := stdin.Write(append(message, '\n'))
			return err
		},
		read: func() ([]byte, error) {
			if lines.Scan() {
				return lines.Bytes(), nil
			}
			return nil, cmp.Or(lines.Err(), fmt.Errorf("%s ended without an answer", cmd))
		},
		close: func() {
			release()
			_ = stdin.Close()
			defer time.AfterFunc(exitGrace, func() { _ = cmd.Process.Kill() }).Stop()
			_ = cmd.Wait() // Only the server's answers matter, not its exit status.
		},
	}, busName)
}
