package copilotsim

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/ccbus/ccbus/adapters/copilot"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// Terminal is an interactive process, which can have several sessions open and shows one.
// It writes the list of open sessions, so a sandbox has room for one terminal.
type Terminal struct {
	// Quiet keeps the terminal from writing a log, as a higher log level does.
	Quiet bool

	first *Session
	front *Session
	log   string
	open  map[string]listed
	// clock dates everything that the terminal writes, and moves on with each step.
	clock time.Time
}

type listed struct {
	Schema      int       `json:"schemaVersion"`
	OpenedAt    time.Time `json:"openedAt"`
	RefreshedAt time.Time `json:"refreshedAt"`
}

// Terminal makes the session's latest process an interactive one, which shows nothing yet.
func (s *Session) Terminal() *Terminal {
	name := fmt.Sprintf("process-%d-%d.log", time.Now().UnixMilli(), s.PID)
	return &Terminal{first: s, log: s.box.Path(".copilot", "logs", name), open: map[string]listed{}}
}

// Stall dates the next step d later. The test does not wait.
func (t *Terminal) Stall(d time.Duration) { t.clock = t.tick().Add(d) }

func (t *Terminal) tick() time.Time {
	if t.clock = t.clock.Add(2 * time.Millisecond); t.clock.Before(time.Now()) {
		t.clock = time.Now().Add(2 * time.Millisecond)
	}
	return t.clock.UTC()
}

func (t *Terminal) note(phrase string, s *Session) {
	if !t.Quiet {
		livetest.Append(s.t, t.log, fmt.Sprintf("%s [INFO] %s %s\n", t.tick().Format(time.RFC3339Nano), phrase, s.ID))
	}
}

func (t *Terminal) list() {
	rows, err := json.Marshal(t.open)
	livetest.Must(t.first.t, err)
	livetest.Put(t.first.t, t.first.box.Path(".copilot", "open-sessions-state.json"), string(rows))
}

// Show brings a session to the front, or with nil leaves none there, as an exit does.
func (t *Terminal) Show(s *Session) {
	if t.front != nil {
		t.note("Unregistering foreground session:", t.front)
	}
	if t.front = s; s == nil {
		return
	}
	s.clock = t.tick
	t.note("Registering foreground session:", s)
	if _, open := t.open[s.ID]; !open {
		at := t.tick()
		t.open[s.ID] = listed{1, at, at}
		t.list()
	}
}

// New shows a new session and leaves the last one open, as /new does. Until Begin, the new session has no transcript.
func (t *Terminal) New() *Session {
	s := withoutTranscript(t.first.t, t.first.box, t.tick())
	s.PID, s.Kill = t.first.PID, t.first.Kill
	livetest.Put(s.t, s.LockPath(), fmt.Sprint(s.PID))
	t.Show(s)
	return s
}

// Begin gives a session its first prompt, and a reply.
func (t *Terminal) Begin(s *Session, prompt string) {
	s.start(copilot.Version)
	s.Type(prompt)
	s.Reply("ok")
}

// Close closes a session. /clear is New, and then Close of the session that was shown.
func (t *Terminal) Close(s *Session) {
	t.note("Closing session", s)
	livetest.Must(s.t, os.Remove(s.LockPath()))
	if _, err := os.Stat(s.Path); err == nil {
		s.Record("session.shutdown", "")
	}
	delete(t.open, s.ID)
	t.list()
}
