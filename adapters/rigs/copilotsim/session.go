// Package copilotsim writes the files of a Copilot CLI session, and plays ccbus's
// extension, for tests that need only Go and sh.
//
// It is not a stable API.
package copilotsim

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ccbus/ccbus/adapters/copilot"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
)

// Session is one simulated session. Its methods take JSON fields without the braces around
// them, and only texts that %q quotes the way JSON does.
type Session struct {
	ID string
	// Folder holds Path, the transcript.
	Folder, Path string
	// PID is that of the process that Run started last, and Kill ends it.
	PID  int
	Kill func()

	t   testing.TB
	box *sandbox.Sandbox
	// child stands in for the extension's process.
	child int
	// clock dates the session's records once a Terminal has shown the session.
	clock func() time.Time
	// running is held while the client is stopped.
	running sync.Mutex

	mu          sync.Mutex
	interaction string
	// head is the id of the process's last record, which the next record names as its parent.
	head  string
	calls int
}

// New returns a session of that client version, with no process.
func New(t testing.TB, box *sandbox.Sandbox, version string) *Session {
	s := withoutTranscript(t, box, time.Now())
	s.start(version)
	return s
}

// withoutTranscript makes the folder of a session that has no transcript yet.
func withoutTranscript(t testing.TB, box *sandbox.Sandbox, created time.Time) *Session {
	s := &Session{ID: uuid.NewString(), t: t, box: box}
	s.Folder = box.Path(".copilot", "session-state", s.ID)
	s.Path = filepath.Join(s.Folder, "events.jsonl")
	livetest.Put(t, filepath.Join(s.Folder, "workspace.yaml"),
		fmt.Sprintf("cwd: %q\nname: worker\nuser_named: true\ncreated_at: %s\n", box.Home, created.UTC().Format(time.RFC3339Nano)))
	return s
}

func (s *Session) start(version string) {
	s.Record("session.start", fmt.Sprintf(`"sessionId":%q,"copilotVersion":%q`, s.ID, version))
}

// Start returns a session that has a process.
func Start(t testing.TB, box *sandbox.Sandbox) *Session {
	s := New(t, box, copilot.Version)
	s.Run()
	return s
}

func now() string { return time.Now().UTC().Format(time.RFC3339Nano) }

// Run starts a process, and gives it a lock file. The process ends with the test.
func (s *Session) Run() {
	s.t.Helper()
	cmd := exec.Command("sh", "-c", `exec 3<&0; cat <&3 & echo $!; wait`)
	cmd.Env = s.box.Env()
	_, err := cmd.StdinPipe() // Wait closes it, which ends the child.
	livetest.Must(s.t, err)
	stdout, err := cmd.StdoutPipe()
	livetest.Must(s.t, err)
	livetest.Must(s.t, cmd.Start())
	s.PID, s.Kill = cmd.Process.Pid, sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	s.t.Cleanup(s.Kill)
	_, err = fmt.Fscan(stdout, &s.child)
	livetest.Must(s.t, err)
	livetest.Put(s.t, s.LockPath(), strconv.Itoa(s.PID))
}

// LockPath is the lock file of the latest process.
func (s *Session) LockPath() string {
	return filepath.Join(s.Folder, fmt.Sprintf("inuse.%d.lock", s.PID))
}

// Resume starts another process, and writes the session.resume record at once.
func (s *Session) Resume() {
	s.t.Helper()
	livetest.Must(s.t, os.Remove(s.LockPath()))
	s.Record("session.resume", `"alreadyInUse":false`)
	s.Run()
}

// List makes the session the only one in the list of open sessions, as of now.
func (s *Session) List(working bool) {
	livetest.Put(s.t, s.box.Path(".copilot", "open-sessions-state.json"),
		fmt.Sprintf(`{%q:{"schemaVersion":1,"openedAt":%[2]q,"refreshedAt":%[2]q,"working":%t}}`, s.ID, now(), working))
}

// Record appends a record of the main agent.
func (s *Session) Record(kind, fields string) { s.RecordOf("", kind, fields) }

// RecordOf appends a record of a subagent.
func (s *Session) RecordOf(agent, kind, fields string) {
	livetest.Append(s.t, s.Path, s.Line(agent, kind, fields)+"\n")
}

// Line returns the process's next record with no newline, for a test that damages it.
func (s *Session) Line(agent, kind, fields string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	parent := "null"
	if s.head != "" {
		parent = strconv.Quote(s.head)
	}
	if agent != "" {
		agent = fmt.Sprintf(`,"agentId":%q`, agent)
	}
	at := now()
	if s.clock != nil {
		at = s.clock().Format(time.RFC3339Nano)
	}
	s.head = uuid.NewString()
	return fmt.Sprintf(`{"type":%q,"data":{%s}%s,"id":%q,"timestamp":%q,"parentId":%s}`, kind, fields, agent, s.head, at, parent)
}

// Join starts a second process, which resumes the session while the first still has it open.
func (s *Session) Join() *Session {
	s.t.Helper()
	second := &Session{ID: s.ID, Folder: s.Folder, Path: s.Path, t: s.t, box: s.box, head: s.head}
	second.Record("session.resume", `"alreadyInUse":true`)
	second.Run()
	return second
}

// CopyTo copies the session's folder, and returns the session as it is there, with no process.
func (s *Session) CopyTo(folder string) *Session {
	s.t.Helper()
	livetest.Must(s.t, os.CopyFS(folder, os.DirFS(s.Folder)))
	return &Session{ID: s.ID, Folder: folder, Path: filepath.Join(folder, "events.jsonl"), PID: s.PID, t: s.t, box: s.box, head: s.head}
}

// inCall returns the fields that tie a record to the latest model call.
func (s *Session) inCall() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf(`"interactionId":%q,"turnId":"%d"`, s.interaction, s.calls)
}

// Type opens a turn with a prompt, and its first model call.
func (s *Session) Type(text string) {
	s.mu.Lock()
	s.interaction, s.calls = uuid.NewString(), 0
	s.mu.Unlock()
	s.message(text, "idle")
	s.Record("assistant.turn_start", s.inCall())
}

// Steer adds a message to the open turn.
func (s *Session) Steer(text string) { s.message(text, "steering") }

func (s *Session) message(text, delivery string) {
	s.Record("user.message", fmt.Sprintf(`"content":%q,"messageId":%q,"delivery":%q,%s`, text, uuid.NewString(), delivery, s.inCall()))
}

// Tool ends the model call with some text and a tool that gives result, and opens the next model call.
func (s *Session) Tool(result string) {
	s.Record("assistant.message", `"content":"one moment","toolRequests":[{}],`+s.inCall())
	s.Record("tool.execution_complete", fmt.Sprintf(`"result":{"content":%q}`, result))
	s.Record("assistant.turn_end", "")
	s.mu.Lock()
	s.calls++
	s.mu.Unlock()
	s.Record("assistant.turn_start", s.inCall())
}

// Reply completes the turn.
func (s *Session) Reply(text string) {
	s.Record("assistant.message", fmt.Sprintf(`"content":%q,"toolRequests":[],%s`, text, s.inCall()))
	s.Record("assistant.turn_end", "")
}

// Fail ends the turn with an error.
func (s *Session) Fail(errorType string, status int, message string) {
	s.Record("assistant.turn_end", "")
	s.Record("session.error", fmt.Sprintf(`"errorType":%q,"statusCode":%d,"message":%q`, errorType, status, message))
}
