package claudetest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// Model is a mock Messages API on loopback. A request gets the first of: the
// Route's reply, a reply set with On, the next one of the Script, the Default.
// The client's side requests, such as for a title, use none of these and are
// not logged. Its methods are safe for concurrent use.
type Model struct {
	URL string
	livetest.Replies[Reply]

	t        testing.TB
	answered atomic.Int64

	mu       sync.Mutex
	route    func(Request) (Reply, bool)
	script   []Reply
	fallback Reply
	log      []Request
}

// Request is one call of the model in a conversation.
type Request struct {
	At        time.Time
	SessionID string
	Text      string // the whole conversation's text and tool results
	Latest    string // the part of Text since the model last spoke
	Status    int    // of the reply chosen for it
}

// NewModel starts a model that answers "ok", until the test ends.
func NewModel(t testing.TB) *Model {
	m := &Model{t: t, fallback: Text("ok")}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", m.serve)
	mux.HandleFunc("POST /v1/messages/count_tokens", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, Object{"input_tokens": 100})
	})
	m.URL = livetest.Serve(t, mux)
	return m
}

// Script adds replies for the next requests of any session, one each.
func (m *Model) Script(replies ...Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script = append(m.script, replies...)
}

// Route sets a function that sees each request first, and may answer it. It is
// called from the server's goroutines.
func (m *Model) Route(route func(Request) (reply Reply, ok bool)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.route = route
}

// Default sets the reply when nothing else applies: a limit that lasts, say.
func (m *Model) Default(reply Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fallback = reply
}

// Requests returns the requests whose Text holds marker; all of them for "".
func (m *Model) Requests(marker string) []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.log), func(r Request) bool { return !strings.Contains(r.Text, marker) })
}

// WaitRequest waits for the first request whose Text holds marker. Its reply
// has been chosen by then, but perhaps not sent.
func (m *Model) WaitRequest(marker string) Request {
	m.t.Helper()
	livetest.WaitFor(m.t, strconv.Quote(marker)+" to reach the model", func() bool { return len(m.Requests(marker)) > 0 })
	return m.Requests(marker)[0]
}

func (m *Model) serve(w http.ResponseWriter, req *http.Request) {
	var body requestBody
	if err := json.NewDecoder(req.Body).Decode(&body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	reply := Text("mock")
	if len(body.Tools) > 0 {
		r := Request{At: time.Now(), SessionID: req.Header.Get("X-Claude-Code-Session-Id")}
		r.Text, r.Latest = body.text()
		reply = m.answer(r)
	}
	reply.write(w, req, body, int(m.answered.Add(1)))
}

func (m *Model) answer(r Request) (reply Reply) {
	m.mu.Lock()
	route, routed := m.route, false
	m.mu.Unlock()
	if route != nil {
		reply, routed = route(r)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !routed {
		reply = m.next(r)
	}
	r.Status = cmp.Or(reply.status, http.StatusOK)
	m.log = append(m.log, r)
	return reply
}

func (m *Model) next(r Request) (reply Reply) {
	if marked, ok := m.Take(r.Text); ok {
		return marked
	}
	if len(m.script) == 0 {
		return m.fallback
	}
	reply, m.script = m.script[0], m.script[1:]
	return reply
}

type requestBody struct {
	Model    string
	Stream   bool
	Tools    []struct{}
	Messages []struct {
		Role    string
		Content content
	}
}

func (b requestBody) text() (all, latest string) {
	var text strings.Builder
	spoke := 0
	for _, m := range b.Messages {
		text.WriteString(string(m.Content) + "\n")
		if m.Role == "assistant" {
			spoke = text.Len()
		}
	}
	return text.String(), text.String()[spoke:]
}

// content is the text of a message, which is a string or a list of blocks.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var blocks []struct{ Text, Content content }
	if err := json.Unmarshal(data, &blocks); err != nil {
		return err
	}
	texts := make([]string, len(blocks))
	for i, b := range blocks {
		texts[i] = string(b.Text + b.Content)
	}
	*c = content(strings.Join(texts, "\n"))
	return nil
}
