// Package codexsim writes the files of a Codex thread, and plays Codex's daemon, for
// tests that need only Go. The test's own process holds the writer lock.
//
// It is not a stable API.
package codexsim

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/uuid"

	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/livetest"
	"github.com/ccbus/ccbus/adapters/sandbox"
)

// Thread is one thread. Fields of JSON are given without their braces, and texts
// must be ones that %q spells as JSON does.
type Thread struct {
	ID string
	// Path is the file that records go to.
	Path string

	t    testing.TB
	dir  string
	lock *flock.Flock

	mu   sync.Mutex
	turn string
}

// New returns a thread that has no file yet.
func New(t testing.TB, box *sandbox.Sandbox) *Thread {
	th := &Thread{ID: newID(), t: t, dir: box.Path(".codex")}
	th.Path = filepath.Join(th.dir, "sessions", "2026", "01", "02", "rollout-2026-01-02T03-04-05-"+th.ID+".jsonl")
	th.lock = flock.New(filepath.Join(th.dir, "thread-writer-locks", th.ID+".lock"))
	t.Cleanup(th.Kill)
	return th
}

// Start returns a thread that is loaded, and whose rollout has been begun.
func Start(t testing.TB, box *sandbox.Sandbox) *Thread {
	th := New(t, box)
	th.Load()
	th.Meta(codex.Version, `"source":"vscode"`)
	return th
}

func newID() string { return uuid.Must(uuid.NewV7()).String() }

// Load takes the writer lock on a new file, which is younger than all records so far.
func (th *Thread) Load() {
	th.t.Helper()
	time.Sleep(2 * time.Millisecond) // Records are stamped to the millisecond.
	livetest.Put(th.t, th.lock.Path(), "")
	livetest.Must(th.t, os.Chtimes(th.lock.Path(), time.Now(), time.Now()))
	livetest.Must(th.t, th.lock.Lock())
}

// Kill lets go of the lock and leaves its file.
func (th *Thread) Kill() { livetest.Must(th.t, th.lock.Unlock()) }

// Record appends a record.
func (th *Thread) Record(kind, fields string) {
	livetest.Append(th.t, th.Path, fmt.Sprintf(`{"timestamp":%q,"type":%q,"payload":{%s}}`+"\n", time.Now().UTC().Format(time.RFC3339Nano), kind, fields))
}

// Meta appends the record that opens a file.
func (th *Thread) Meta(version, fields string) {
	th.Record("session_meta", fmt.Sprintf(`"id":%q,"cwd":%q,"originator":"codex-tui","cli_version":%q,%s`, th.ID, filepath.Dir(th.dir), version, fields))
}

// Event appends an event of the latest task.
func (th *Thread) Event(kind, fields string) {
	th.Record("event_msg", fmt.Sprintf(`"type":%q,"turn_id":%q,%s`, kind, th.turnID(), fields))
}

func (th *Thread) turnID() string {
	th.mu.Lock()
	defer th.mu.Unlock()
	return th.turn
}

// Begin opens a task.
func (th *Thread) Begin(trigger string) {
	th.mu.Lock()
	th.turn = newID()
	th.mu.Unlock()
	th.Event("task_started", fmt.Sprintf(`"turn_attribution":{"turn_trigger":%q}`, trigger))
}

// Input adds an input to the open task.
func (th *Thread) Input(clientID, text string) {
	th.Event("item_completed", fmt.Sprintf(`"item":{"type":"UserMessage","id":%q,"client_id":%q,"content":[{"type":"text","text":%q}]}`, newID(), clientID, text))
}

// Type opens a turn with a typed prompt.
func (th *Thread) Type(text string) {
	th.Begin("user")
	th.Input("", text)
}

// Call adds a shell command that has no output yet.
func (th *Thread) Call(command string) {
	th.Record("response_item", fmt.Sprintf(`"type":"function_call","name":"exec_command","arguments":%q`, fmt.Sprintf(`{"cmd":%q}`, command)))
}

// Say adds the model's words.
func (th *Thread) Say(text string) {
	th.Event("item_completed", fmt.Sprintf(`"item":{"type":"AgentMessage","content":[{"type":"Text","text":%q}]}`, text))
}

// Reply completes the turn.
func (th *Thread) Reply(text string) {
	th.Say(text)
	th.Event("task_complete", fmt.Sprintf(`"last_agent_message":%q`, text))
}

// Fail ends the turn with an error, whose codex_error_info is given as JSON.
func (th *Thread) Fail(info string) {
	th.Event("task_complete", `"last_agent_message":null,"error":{"message":"it failed","codex_error_info":`+info+`}`)
}

// UsageLimit ends the turn at a limit.
func (th *Thread) UsageLimit(resetsAt time.Time) {
	th.Event("token_count", fmt.Sprintf(`"rate_limits":{"primary":{"used_percent":100,"resets_at":%d},"secondary":null}`, resetsAt.Unix()))
	th.Fail(`"usage_limit_exceeded"`)
}

// Interrupt ends the turn as Esc does.
func (th *Thread) Interrupt() { th.Event("turn_aborted", `"reason":"interrupted"`) }
