package claude

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

const id events.SessionID = "11111111-1111-4111-8111-111111111111"

// rig is an adapter on files that a test writes, with the projections' state of what it reports. A test moves the rig's
// clock ahead instead of waiting for a quiet period.
type rig struct {
	*claudesim.Transcript
	t       *testing.T
	box     *sandbox.Sandbox
	adapter *Adapter
	state   *projections.State
	logged  []byte
	ahead   time.Duration
	last    time.Time
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{Transcript: claudesim.NewTranscript(string(id), "/p"), t: t, box: livetest.Sandbox(t), state: projections.New("here")}
	r.last = time.Now().Add(-time.Minute)
	r.restart()
	t.Cleanup(func() { r.adapter.Close() })
	return r
}

// restart replaces the adapter, as a restart of the daemon does. Only the cursors remain.
func (r *rig) restart() {
	if r.adapter != nil {
		r.adapter.Close()
	}
	r.adapter = New(adapters.Options{Dirs: []string{r.box.Path(".claude"), r.box.Path("work")}, DesktopDirs: []string{r.box.Path("Claude*")}})
	r.adapter.Open(livetest.DeafHost{})
}

// at returns the time for the next record.
func (r *rig) at() time.Time {
	r.last = r.last.Add(10 * time.Millisecond)
	return r.last
}

func (r *rig) path() string { return claudesim.TranscriptPath(r.box.Path(".claude"), "/p", string(id)) }

func (r *rig) put(path, content string) {
	r.t.Helper()
	livetest.Must(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	livetest.Must(r.t, os.WriteFile(path, []byte(content), 0o600))
}

// write appends the records made so far, and then text.
func (r *rig) write(text ...string) {
	before, _ := os.ReadFile(r.path())
	r.put(r.path(), string(before)+string(r.Take())+strings.Join(text, ""))
}

// turn makes the records of a turn that completes, and returns them.
func (r *rig) turn(prompt string) string {
	r.Prompt(r.at(), claudesim.Typed(prompt))
	r.Reply(r.at(), "ok")
	r.EndTurn(r.at())
	return string(r.Take())
}

// line returns a record with the fields that all records have, and more. fields is JSON without its braces.
func (r *rig) line(version, kind, fields string) string {
	at := r.at()
	return fmt.Sprintf(`{"type":%q,"uuid":"u%d","timestamp":%q,"version":%q,%s}`+"\n", kind, at.UnixMilli(), at.UTC().Format(time.RFC3339Nano), version, fields)
}

// process starts a process and registers it as the session's. fields adds to or overrides its entry.
func (r *rig) process(fields map[string]any) (entryPath string, kill func()) {
	r.t.Helper()
	cmd := exec.Command("cat")
	_, err := cmd.StdinPipe()
	livetest.Must(r.t, err)
	livetest.Must(r.t, cmd.Start())
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	r.t.Cleanup(kill)
	identity, err := proc.Identify(cmd.Process.Pid)
	livetest.Must(r.t, err)
	entry := map[string]any{
		"pid": identity.PID, "procStart": identity.Start, "pidDomain": identity.Domain, "sessionId": id, "cwd": "/p", "startedAt": r.at().UnixMilli(),
		"version": claudesim.Version, "entrypoint": "cli", "status": "idle", "messagingSocketPath": r.box.Path("inbox.sock"),
	}
	entryPath = claudesim.EntryPath(r.box.Path(".claude"), identity.PID)
	data, _ := json.Marshal(entry)
	r.put(entryPath, string(data))
	r.change(entryPath, fields)
	return entryPath, kill
}

func (r *rig) change(path string, fields map[string]any) {
	r.t.Helper()
	var entry map[string]any
	_, err := readJSON(path, &entry)
	livetest.Must(r.t, err)
	for key, value := range fields {
		entry[key] = value
	}
	data, _ := json.Marshal(entry)
	r.put(path, string(data))
}

// look moves the clock ahead, observes all sessions, and returns the view of the session id.
func (r *rig) look(later time.Duration) bus.Session {
	r.t.Helper()
	r.ahead += later
	ids := []events.SessionID{id}
	for _, s := range r.adapter.Survey(adapters.All, new(tail.Look)) {
		ids = append(ids, s.ID)
	}
	for _, each := range ids {
		r.observe(each)
	}
	view, _ := r.state.Session(id)
	return view
}

// observe reads one session to its end.
func (r *rig) observe(each events.SessionID) {
	r.t.Helper()
	for more := true; more; {
		_, cursor := r.state.Cursor(each)
		now := events.At(time.Now().Add(r.ahead))
		o, err := r.adapter.Observe(each, cursor, now)
		livetest.Must(r.t, err)
		if more = o.More || o.Again == now; len(o.Events) > 0 || o.More {
			r.commit(events.Frame{Session: each, At: now, Client: events.Claude, Cursor: o.Cursor, Events: o.Events})
		}
	}
}

func (r *rig) commit(frame events.Frame) {
	frame.Seq = r.state.Seq(frame.Session) + 1
	data, err := frame.Encode()
	livetest.Must(r.t, err)
	r.logged = append(r.logged, data...)
	_, err = r.state.Apply(frame)
	livetest.Must(r.t, err)
}

// want requires the receipts, each as "preview state" or "preview state reason".
func (r *rig) want(receipts ...string) {
	r.t.Helper()
	var got []string
	for _, each := range r.state.Receipts(id) {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%.20s %s %s", each.Preview, each.State, each.Reason)))
	}
	if strings.Join(got, ", ") != strings.Join(receipts, ", ") {
		r.t.Errorf("the receipts are %q, want %q", got, receipts)
	}
}

func (r *rig) wantState(view bus.Session, state bus.ExecutionState, reason string) {
	r.t.Helper()
	if view.ExecutionState != state || !strings.Contains(view.StateReason, reason) {
		r.t.Errorf("the session is %s (%s), want %s (%s)", view.ExecutionState, view.StateReason, state, reason)
	}
}

func (r *rig) damage() events.Damage {
	if list := r.state.Health().Damage; len(list) > 0 {
		return events.Damage(list[0])
	}
	return events.Damage{}
}
