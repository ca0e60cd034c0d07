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
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
)

// Thread is one simulated thread. Its methods take JSON fields without the braces around
// them, and only texts that %q quotes the way JSON does.
type Thread struct {
	ID string
	// Path is the file that records go to.
	Path string
	// QueueDir is the folder of its stored queue.
	QueueDir string
	// Clock is added to the time of each record.
	Clock time.Duration

	t    testing.TB
	dir  string
	lock *flock.Flock
	// legacy is set for the older format, in which messages and replies do not name their task.
	legacy bool

	mu      sync.Mutex
	turn    string
	ordinal int
}

// New returns a thread that has no file yet.
func New(t testing.TB, box *sandbox.Sandbox) *Thread {
	return newThread(t, newID(), box.Path(".codex"))
}

func newThread(t testing.TB, id, dir string) *Thread {
	th := &Thread{ID: id, QueueDir: dir, t: t, dir: dir}
	th.Path = filepath.Join(th.dir, "sessions", "2026", "01", "02", "rollout-2026-01-02T03-04-05-"+th.ID+".jsonl")
	th.lock = flock.New(filepath.Join(th.dir, "thread-writer-locks", th.ID+".lock"))
	t.Cleanup(th.Kill)
	return th
}

// Legacy makes the thread write in the legacy history mode, as older versions do.
func (th *Thread) Legacy() *Thread {
	th.legacy = true
	return th
}

// Beside returns a second writer of the same file, which holds no lock.
func (th *Thread) Beside() *Thread {
	other := newThread(th.t, th.ID, th.dir)
	other.Path, other.legacy, other.ordinal = th.Path, th.legacy, th.ordinal
	return other
}

// CopyTo copies the rollout to another config folder, and returns the thread as it is there, not loaded.
func (th *Thread) CopyTo(dir string) *Thread {
	th.t.Helper()
	other := newThread(th.t, th.ID, dir)
	other.legacy, other.ordinal = th.legacy, th.ordinal
	livetest.Put(th.t, other.Path, livetest.Read(th.t, th.Path))
	return other
}

// Start returns a thread that is loaded, and whose rollout has been begun.
func Start(t testing.TB, box *sandbox.Sandbox) *Thread {
	th := New(t, box)
	th.Load()
	th.Meta(codex.Version, `"source":"vscode","history_mode":"paginated"`)
	return th
}

func newID() string { return uuid.Must(uuid.NewV7()).String() }

// Load takes the writer lock, on a new lock file that is dated after all records so far.
// Like Codex, Load makes the queue's database first.
func (th *Thread) Load() {
	th.t.Helper()
	livetest.Must(th.t, th.openQueue().Close())
	time.Sleep(2 * time.Millisecond) // Records are stamped to the millisecond.
	livetest.Put(th.t, th.lock.Path(), "")
	livetest.Must(th.t, os.Chtimes(th.lock.Path(), time.Now(), time.Now()))
	livetest.Must(th.t, th.lock.Lock())
}

// Kill releases the writer lock and leaves the lock file, as a killed process does.
func (th *Thread) Kill() { livetest.Must(th.t, th.lock.Unlock()) }

// Record appends a record.
func (th *Thread) Record(kind, fields string) {
	th.mu.Lock()
	defer th.mu.Unlock()
	ordinal := fmt.Sprintf(`"ordinal":%d,`, th.ordinal)
	if th.ordinal++; th.legacy {
		ordinal = ""
	}
	at := th.now().UTC().Format("2006-01-02T15:04:05.000Z")
	livetest.Append(th.t, th.Path, fmt.Sprintf(`{"timestamp":%q,%s"type":%q,"payload":{%s}}`+"\n", at, ordinal, kind, fields))
}

func (th *Thread) now() time.Time { return time.Now().Add(th.Clock) }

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

func (th *Thread) enter(turn string) {
	th.mu.Lock()
	defer th.mu.Unlock()
	th.turn = turn
}

// Begin opens a task.
func (th *Thread) Begin(trigger string) {
	th.enter(newID())
	th.Event("task_started", fmt.Sprintf(`"turn_attribution":{"turn_id":%[1]q,"turn_trigger":%[2]q,"root_turn_id":%[1]q},"root_turn_id":%[1]q,"started_at":%[3]d`,
		th.turnID(), trigger, th.now().Unix()))
	th.Record("turn_context", fmt.Sprintf(`"turn_id":%q,"cwd":%q,"model":"mock-model"`, th.turnID(), filepath.Dir(th.dir)))
	th.Record("event_msg", fmt.Sprintf(`"type":"thread_settings_applied","thread_id":%q,"thread_settings":{"model":"mock-model"}`, th.ID))
}

// Item adds an item to the open task.
func (th *Thread) Item(kind, fields string) {
	th.Record("event_msg", fmt.Sprintf(`"type":"item_completed","thread_id":%q,"turn_id":%q,"item":{"type":%q,"id":%q,%s}`, th.ID, th.turnID(), kind, newID(), fields))
}

// response adds a response_item, which is Codex's record of text sent to or by the model.
func (th *Thread) response(fields string) {
	if !th.legacy {
		fields += fmt.Sprintf(`,"internal_chat_message_metadata_passthrough":{"turn_id":%q}`, th.turnID())
	}
	th.Record("response_item", fields)
}

// Message adds a user's message to the open task.
func (th *Thread) Message(clientID, text string) {
	th.response(fmt.Sprintf(`"type":"message","role":"user","content":[{"type":"input_text","text":%q}]`, text))
	if th.legacy {
		th.Record("event_msg", fmt.Sprintf(`"type":"user_message","client_id":%q,"message":%q`, clientID, text))
		return
	}
	th.Item("UserMessage", fmt.Sprintf(`"client_id":%q,"content":[{"type":"text","text":%q}]`, clientID, text))
}

// Type opens a turn with a typed prompt.
func (th *Thread) Type(text string) {
	th.Begin("user")
	th.Message("", text)
}

// Call adds a shell command that has no output yet.
func (th *Thread) Call(command string) {
	th.response(fmt.Sprintf(`"type":"function_call","name":"exec_command","arguments":%q`, fmt.Sprintf(`{"cmd":%q}`, command)))
}

// Say adds the model's words.
func (th *Thread) Say(text string) {
	if th.legacy {
		th.Record("event_msg", fmt.Sprintf(`"type":"agent_message","message":%q`, text))
	} else {
		th.Item("AgentMessage", fmt.Sprintf(`"content":[{"type":"Text","text":%q}]`, text))
	}
	th.response(fmt.Sprintf(`"type":"message","role":"assistant","content":[{"type":"output_text","text":%q}]`, text))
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

// Response adds the record that ends a response of the model. Its tokens follow in a token_count.
func (th *Thread) Response() {
	th.Record("token_usage_record", fmt.Sprintf(`"thread_id":%q,"turn_id":%q`, th.ID, th.turnID()))
}
