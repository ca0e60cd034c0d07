package claudetest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// Session is the client in a terminal.
type Session struct {
	*livetest.Terminal
	rig   *Rig
	opts  Options
	entry claudesim.Entry
}

// Start opens a new session and waits until it takes messages.
func (r *Rig) Start(opts Options) *Session {
	r.t.Helper()
	s := &Session{rig: r, opts: opts}
	s.start()
	return s
}

// Resume starts a new process for the session, after Exit or Kill.
func (s *Session) Resume() {
	s.rig.t.Helper()
	s.start("--resume", s.ID())
}

func (s *Session) start(args ...string) {
	r := s.rig
	r.t.Helper()
	argv := slices.Concat([]string{r.Program, "--permission-mode", "manual"}, args, s.opts.args())
	s.Terminal = livetest.StartTerminal(r.t, r.Box, r.Project, r.Env(s.opts), argv...)
	s.entry = claudesim.Entry{}
	s.WaitScreen("❯")
	livetest.WaitFor(r.t, "the session to register as idle", func() bool {
		e := s.Entry()
		return e.Status == claudesim.Idle && e.Socket != ""
	})
}

// Exit types /exit and waits for the process to end. While a background task runs,
// the client asks for confirmation and does not end.
func (s *Session) Exit() {
	s.rig.t.Helper()
	s.Entry()
	s.Type("/exit")
	s.WaitExit()
}

// Interrupt presses Esc.
func (s *Session) Interrupt() { s.Keys("Escape") }

// Clear types /clear and waits for the new session id.
func (s *Session) Clear() {
	s.rig.t.Helper()
	old := s.ID()
	s.Type("/clear")
	livetest.WaitFor(s.rig.t, "a new session id", func() bool { return s.ID() != old })
}

// Park presses the left arrow, which sends the session to the background once no tool runs.
// Call the rig's Supervisor first.
func (s *Session) Park() { s.Keys("Left") }

// ResumeIn is Resume under another account, which must have a copy of the transcript.
func (s *Session) ResumeIn(account *Rig) {
	s.rig.t.Helper()
	id := s.ID()
	s.rig, s.opts.Env = account, append(slices.Clip(s.opts.Env), "CLAUDE_CONFIG_DIR="+account.ConfigDir)
	s.start("--resume", id)
}

// Account returns the rig with a second config folder, set up as the first is now.
func (r *Rig) Account(name string) *Rig {
	r.t.Helper()
	account := *r
	account.ConfigDir = r.Box.Path(name)
	for _, path := range []string{r.Box.Path(".claude.json"), filepath.Join(r.ConfigDir, "settings.json")} {
		livetest.Put(r.t, filepath.Join(account.ConfigDir, filepath.Base(path)), livetest.Read(r.t, path))
	}
	return &account
}

// EntryPath returns the path of the registry file.
func (s *Session) EntryPath() string { return claudesim.EntryPath(s.rig.ConfigDir, s.PID()) }

// Entry returns the registry entry, or the last one read if the file is gone
// or half written.
func (s *Session) Entry() claudesim.Entry {
	if entry, err := claudesim.ReadEntry(s.EntryPath()); err == nil {
		s.entry = entry
	}
	return s.entry
}

// ID returns the session id.
func (s *Session) ID() string { return s.Entry().SessionID }

// TranscriptPath returns the path of the transcript, which the first message creates.
func (s *Session) TranscriptPath() string {
	return claudesim.TranscriptPath(s.rig.ConfigDir, s.rig.Project, s.ID())
}

// Transcript returns what the client has flushed so far.
func (s *Session) Transcript() []byte {
	s.rig.t.Helper()
	return s.readFrom(s.TranscriptPath(), 0)
}

// Send writes a message straight to the inbox socket, and returns its id.
func (s *Session) Send(text string) string {
	s.rig.t.Helper()
	frame := claudesim.NewFrame(text)
	livetest.Must(s.rig.t, frame.Send(s.Entry().Socket))
	return frame.ID
}

// RoundTrip sends a message to an idle session and polls the transcript each
// millisecond for a clean end of turn. It returns how long that took: the floor
// for any acknowledgement. The client drops repeated text and long bursts.
func (s *Session) RoundTrip(text string) time.Duration {
	t, path := s.rig.t, s.TranscriptPath()
	t.Helper()
	offset, began := int64(len(s.Transcript())), time.Now()
	s.Send(text)
	livetest.Poll(t, time.Millisecond, "the turn to end", func() bool {
		lines := s.readFrom(path, offset)
		offset += int64(len(lines))
		return cleanEnds(lines) > 0
	})
	return time.Since(began)
}

// WaitStatus waits for a status in the registry, which runs ahead of the
// transcript and reads Idle for a moment between two turns.
func (s *Session) WaitStatus(status claudesim.Status) {
	s.rig.t.Helper()
	livetest.WaitFor(s.rig.t, "status "+string(status), func() bool { return s.Entry().Status == status })
}

// WaitTurns waits until the transcript has n turns in all that ended cleanly.
// A failed or interrupted turn does not count: use WaitTranscript.
func (s *Session) WaitTurns(n int) {
	s.rig.t.Helper()
	livetest.WaitFor(s.rig.t, fmt.Sprintf("%d clean turns", n), func() bool { return cleanEnds(s.Transcript()) >= n })
}

// WaitTranscript waits until the transcript's JSON holds text.
func (s *Session) WaitTranscript(text string) {
	s.rig.t.Helper()
	livetest.WaitFor(s.rig.t, strconv.Quote(text)+" in the transcript", func() bool {
		return bytes.Contains(s.Transcript(), []byte(text))
	})
}

// readFrom returns the whole lines after offset.
func (s *Session) readFrom(path string, offset int64) []byte {
	s.rig.t.Helper()
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	livetest.Must(s.rig.t, err)
	defer f.Close()
	data, err := io.ReadAll(io.NewSectionReader(f, offset, math.MaxInt64))
	livetest.Must(s.rig.t, err)
	return data[:bytes.LastIndexByte(data, '\n')+1]
}

// cleanEnds counts the turns that ended cleanly. It needs no parser: inside a JSON string the quotes would be escaped.
func cleanEnds(lines []byte) int { return bytes.Count(lines, []byte(`"subtype":"turn_duration"`)) }
