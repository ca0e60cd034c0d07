package livetest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// Serve runs a server on loopback until the test ends, and returns its URL.
func Serve(t testing.TB, handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// ProxyEnv returns the variables that make a mock server a client's proxy, so that
// a request for any other host stops at loopback.
func ProxyEnv(url string) []string { return []string{"HTTPS_PROXY=" + url, "NO_PROXY=127.0.0.1"} }

// Replies holds the scripted replies of a mock model. It is safe for concurrent use.
type Replies[R any] struct {
	mu      sync.Mutex
	waiting []markedReply[R]
}

type markedReply[R any] struct {
	marker string
	reply  R
}

// On adds replies for the next requests whose conversation holds marker, one each.
// This is how to script several sessions, or turns whose order is not known.
func (r *Replies[R]) On(marker string, replies ...R) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, reply := range replies {
		r.waiting = append(r.waiting, markedReply[R]{marker, reply})
	}
}

// Take removes and returns the oldest reply whose marker is in the conversation.
func (r *Replies[R]) Take(conversation string) (reply R, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, w := range r.waiting {
		if strings.Contains(conversation, w.marker) {
			r.waiting = append(r.waiting[:i], r.waiting[i+1:]...)
			return w.reply, true
		}
	}
	return reply, false
}
