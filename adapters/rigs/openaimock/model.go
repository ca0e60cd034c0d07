// Package openaimock is a scripted model on loopback. It speaks the Chat Completions
// API, for Copilot CLI, and the Responses API, for Codex.
//
// It is not a stable API.
package openaimock

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// Model answers "ok" unless On or Route says otherwise. A client's side requests, such as
// for a title, use no scripted reply and are not logged. It is safe for concurrent use.
type Model struct {
	// URL is the server's root. The API is below /v1.
	URL string
	livetest.Replies[Reply]

	t        testing.TB
	answered atomic.Int64

	mu    sync.Mutex
	log   []string
	route func(conversation string) Reply
}

// New starts a model that runs until the test ends.
func New(t testing.TB) *Model {
	m := &Model{t: t}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", m.handler("bash", Reply.chat))
	mux.HandleFunc("POST /v1/responses", m.handler("exec_command", Reply.response))
	m.URL = livetest.Serve(t, mux)
	return m
}

// Route sets a function that answers each request for which On has no reply. It is called from the server's goroutines, one call at a time.
func (m *Model) Route(route func(conversation string) Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.route = route
}

// Requests returns the conversations that hold marker, as JSON.
func (m *Model) Requests(marker string) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.log), func(text string) bool { return !strings.Contains(text, marker) })
}

// WaitRequest waits for a conversation that holds marker. Its reply has been chosen
// by then, but perhaps not sent.
func (m *Model) WaitRequest(marker string) {
	m.t.Helper()
	livetest.WaitFor(m.t, strconv.Quote(marker)+" to reach the model", func() bool { return len(m.Requests(marker)) > 0 })
}

func (m *Model) next(conversation string) Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.log = append(m.log, conversation)
	if reply, ok := m.Take(conversation); ok {
		return reply
	}
	if m.route != nil {
		return m.route(conversation)
	}
	return Text("ok")
}

// handler serves one API. Only the agent's own requests offer the shell tool.
func (m *Model) handler(shellTool string, stream func(r Reply, n int64) []Object) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		var body struct{ Messages, Input json.RawMessage }
		data, err := io.ReadAll(req.Body)
		if err != nil || json.Unmarshal(data, &body) != nil {
			http.Error(w, "the request is not JSON", http.StatusBadRequest)
			return
		}
		reply := Text(`{"title":"A title"}`)
		if strings.Contains(string(data), `"name":"`+shellTool+`"`) {
			reply = m.next(string(body.Messages) + string(body.Input))
		}
		if !reply.gate.Pass(req.Context()) {
			return
		}
		if maps.Copy(w.Header(), reply.header); reply.status != 0 {
			reply.refuse(w)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range stream(reply, m.answered.Add(1)) {
			fmt.Fprintf(w, "data: %s\n\n", encode(event))
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
	}
}
