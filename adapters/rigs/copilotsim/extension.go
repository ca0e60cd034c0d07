package copilotsim

import (
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// Request is what the extension is asked: to send, steer or retract.
type Request struct{ Token, Op, Text string }

// Extension is the extension of one process.
type Extension struct {
	session        *Session
	path, identity string
}

// Extend starts the extension of the latest process, which reports an idle session.
// It answers each request but a ping with what handle returns, as fields of JSON.
func (s *Session) Extend(handle func(Request) string) *Extension {
	s.t.Helper()
	const token = "not-a-secret"
	socket := filepath.Join(s.box.RuntimeDir, fmt.Sprint(s.child))
	listener, err := net.Listen("unix", socket)
	livetest.Must(s.t, err)
	ended := make(chan struct{})
	s.t.Cleanup(func() {
		_ = listener.Close()
		<-ended
	})
	go func() {
		defer close(ended)
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			var r Request
			if json.NewDecoder(conn).Decode(&r) == nil && r.Token == token {
				fmt.Fprintf(conn, "{%s}\n", s.answer(r, handle))
			}
			_ = conn.Close()
		}
	}()
	e := &Extension{s, filepath.Join(s.Folder, fmt.Sprintf("ccbus.%d.json", s.child)), fmt.Sprintf(
		`"protocol":1,"session":%q,"host":%d,"startedAt":%d,"socket":%q,"token":%q`, s.ID, s.PID, time.Now().UnixMilli(), socket, token)}
	e.Report(`"processing":false`)
	return e
}

func (s *Session) answer(r Request, handle func(Request) string) string {
	s.running.Lock()
	defer s.running.Unlock()
	if r.Op == "retract" && r.Text == "" {
		return `"refused":"the message is not in the session's queue"`
	}
	return handle(r)
}

// StopReading leaves the extension's requests unanswered until goOn is called, as a client does while it is stopped.
func (s *Session) StopReading() (goOn func()) {
	s.running.Lock()
	goOn = sync.OnceFunc(s.running.Unlock)
	s.t.Cleanup(goOn)
	return goOn
}

// Report replaces what the extension says of the session.
func (e *Extension) Report(fields string) {
	livetest.Put(e.session.t, e.path, fmt.Sprintf(`{%s,"at":%d,%s}`, e.identity, time.Now().UnixMilli(), fields))
}
