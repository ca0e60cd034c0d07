package codex

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ccbus/ccbus/events"
)

// server is a connection to a Codex app server, for one call at a time. ccbus never resumes a thread on it,
// because Codex would then send that thread's approval prompts to ccbus.
type server struct {
	// write and read carry whole JSON messages. They fail once the connection's context has ended.
	write func(message []byte) error
	read  func() ([]byte, error)
	close func()
	calls int
}

// refusal is an error answer of the server, which means that the call had no effect.
type refusal struct {
	Message string `json:"message"`
}

func (r *refusal) Error() string { return "Codex refused: " + events.Preview(r.Message) }

// params is the union of the parameters of all the calls that ccbus makes.
type params struct {
	Thread       events.SessionID `json:"threadId,omitempty"`
	ClientID     string           `json:"clientUserMessageId,omitempty"`
	Input        []content        `json:"input,omitempty"`
	ExpectedTurn string           `json:"expectedTurnId,omitempty"`
	Row          string           `json:"queuedSubmissionId,omitempty"`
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

// initialize makes the protocol's handshake, and closes s if that fails.
func initialize(s *server) (*server, error) {
	_, err := s.call("initialize", params{
		ClientInfo: jsontext.Value(`{"name":"ccbus","version":"1"}`), Capabilities: jsontext.Value(`{"experimentalApi":true}`),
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

func (s *server) call(method string, p params) (result, error) {
	s.calls++
	data, err := json.Marshal(struct {
		ID     int    `json:"id"`
		Method string `json:"method"`
		Params params `json:"params"`
	}{s.calls, method, p}, lenient)
	if err == nil {
		err = s.write(data)
	}
	for err == nil {
		if data, err = s.read(); err != nil {
			break
		}
		var answer struct {
			ID     int      `json:"id"`
			Method string   `json:"method"`
			Result result   `json:"result"`
			Error  *refusal `json:"error"`
		}
		// The server also sends notifications about all its threads, which are skipped.
		if json.Unmarshal(data, &answer, lenient) != nil || answer.Method != "" || answer.ID != s.calls {
			continue
		}
		if answer.Error == nil {
			return answer.Result, nil
		}
		err = answer.Error
	}
	return result{}, fmt.Errorf("%s: %w", method, err)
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
