package codextest

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
)

// Account returns the rig with another config folder, below the sandbox's home.
func (r *Rig) Account(name string) *Rig {
	r.t.Helper()
	other := *r
	other.Dir = r.box.Path(name)
	other.Sandbox("danger-full-access")
	return &other
}

// Set puts a line at the top of the settings.
func (r *Rig) Set(line string) {
	r.t.Helper()
	path := filepath.Join(r.Dir, "config.toml")
	livetest.Put(r.t, path, line+"\n"+livetest.Read(r.t, path))
}

// Rollout returns the path of a thread's file.
func (r *Rig) Rollout(id string) string {
	r.t.Helper()
	paths, _ := filepath.Glob(filepath.Join(r.Dir, "sessions", "*", "*", "*", "*"+id+".jsonl"))
	if len(paths) != 1 {
		r.t.Fatalf("thread %s has the rollouts %q", id, paths)
	}
	return paths[0]
}

// Server is Codex as an editor runs it: an app server that hosts threads, and takes
// its calls on stdin. It costs less than a terminal, and is killed when the test ends.
type Server struct {
	t     testing.TB
	rig   *Rig
	cmd   *exec.Cmd
	stdin io.Writer
	calls int

	mu       sync.Mutex
	answers  map[int]answer
	finished int
}

type answer struct {
	ID            int
	Method        string
	Result, Error json.RawMessage
}

// Serve starts a server with env as its whole environment. wrapper is a command, such as unshare, to run the server under.
func (r *Rig) Serve(env []string, wrapper ...string) *Server {
	r.t.Helper()
	argv := slices.Concat(wrapper, []string{r.program, "app-server"})
	s := &Server{t: r.t, rig: r, cmd: exec.Command(argv[0], argv[1:]...), answers: map[int]answer{}}
	s.cmd.Dir, s.cmd.Env = r.project, slices.Concat(env, []string{"CODEX_HOME=" + r.Dir})
	stdin, inErr := s.cmd.StdinPipe()
	stdout, outErr := s.cmd.StdoutPipe()
	livetest.Must(r.t, errors.Join(inErr, outErr))
	livetest.Must(r.t, s.cmd.Start())
	s.stdin = stdin
	r.t.Cleanup(s.Kill)
	go s.listen(stdout)
	s.Call("initialize", openaimock.Object{
		"clientInfo": openaimock.Object{"name": "test", "version": "1"}, "capabilities": openaimock.Object{"experimentalApi": true},
	})
	fmt.Fprintln(stdin, `{"method":"initialized"}`)
	return s
}

func (s *Server) listen(stdout io.Reader) {
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, 32<<20)
	for lines.Scan() {
		var a answer
		if json.Unmarshal(lines.Bytes(), &a) != nil {
			continue
		}
		s.mu.Lock()
		switch a.Method {
		case "":
			s.answers[a.ID] = a
		case "turn/completed":
			s.finished++
		}
		s.mu.Unlock()
	}
}

// Kill ends the server as a crash does.
func (s *Server) Kill() { _, _ = s.cmd.Process.Kill(), s.cmd.Wait() } // It may have ended.

// Call requires a call to succeed, and returns its result.
func (s *Server) Call(method string, params openaimock.Object) json.RawMessage {
	s.t.Helper()
	a := s.call(method, params)
	if a.Error != nil {
		s.t.Fatalf("%s: %s", method, a.Error)
	}
	return a.Result
}

// Nudge has a thread look at its queue, as it does by itself every 10 seconds. An error is ignored, since the queue may just have emptied.
func (s *Server) Nudge(id string) {
	s.t.Helper()
	s.call("thread/queue/start", openaimock.Object{"threadId": id})
}

func (s *Server) call(method string, params openaimock.Object) (a answer) {
	s.t.Helper()
	s.calls++
	livetest.Must(s.t, json.NewEncoder(s.stdin).Encode(openaimock.Object{"id": s.calls, "method": method, "params": params}))
	livetest.Poll(s.t, 10*time.Millisecond, "the answer to "+method, func() (ok bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		a, ok = s.answers[s.calls]
		return ok
	})
	return a
}

// Thread makes a call that loads a thread, and returns the thread's id.
func (s *Server) Thread(method string, params openaimock.Object) string {
	s.t.Helper()
	var result struct{ Thread struct{ ID string } }
	livetest.Must(s.t, json.Unmarshal(s.Call(method, params), &result))
	return result.Thread.ID
}

// Start begins a thread with one completed turn, without which it has no rollout.
func (s *Server) Start() string {
	s.t.Helper()
	id := s.Thread("thread/start", openaimock.Object{"cwd": s.rig.project})
	s.Run(id, "hello")
	return id
}

// Resume loads a thread.
func (s *Server) Resume(id string) {
	s.t.Helper()
	s.Call("thread/resume", openaimock.Object{"threadId": id})
}

// Prompt starts a turn, and returns its id without waiting for it.
func (s *Server) Prompt(id, text string) string {
	s.t.Helper()
	var result struct{ Turn struct{ ID string } }
	input := []openaimock.Object{{"type": "text", "text": text}}
	livetest.Must(s.t, json.Unmarshal(s.Call("turn/start", openaimock.Object{"threadId": id, "input": input}), &result))
	return result.Turn.ID
}

// Run starts a turn and waits for its end.
func (s *Server) Run(id, text string) {
	s.t.Helper()
	s.UntilTurnEnds(func() { s.Prompt(id, text) })
}

// UntilTurnEnds calls start, and waits until one more turn has ended.
func (s *Server) UntilTurnEnds(start func()) {
	s.t.Helper()
	finished := func() int {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.finished
	}
	before := finished()
	start()
	livetest.WaitFor(s.t, "the end of a turn", func() bool { return finished() > before })
}

// Interrupt starts a turn that the gate holds up, and stops it as Esc does.
func (s *Server) Interrupt(id string, model *openaimock.Model, gate *livetest.Gate) {
	s.t.Helper()
	model.On("stop-me", openaimock.Text("never").After(gate))
	turn := s.Prompt(id, "stop-me")
	model.WaitRequest("stop-me")
	s.UntilTurnEnds(func() { s.Call("turn/interrupt", openaimock.Object{"threadId": id, "turnId": turn}) })
}

// Import has Codex import a conversation of Claude Code's that ends in a prompt with
// no reply, and returns the new thread's id.
func (s *Server) Import(prompt string) (id string) {
	s.t.Helper()
	const session = "11111111-1111-4111-8111-111111111111"
	path := s.rig.box.Path(".claude", "projects", "p", session+".jsonl")
	for _, m := range [][2]string{{"user", "first"}, {"assistant", "answered"}, {"user", prompt}} {
		livetest.Append(s.t, path, fmt.Sprintf(`{"type":%[1]q,"cwd":%[3]q,"timestamp":%[4]q,"sessionId":%[5]q,"message":{"role":%[1]q,"content":%[2]q}}`+"\n",
			m[0], m[1], s.rig.project, time.Now().UTC().Format(time.RFC3339), session))
	}
	var found struct{ Items json.RawMessage }
	livetest.Must(s.t, json.Unmarshal(s.Call("externalAgentConfig/detect", openaimock.Object{"includeHome": true}), &found))
	s.Call("externalAgentConfig/import", openaimock.Object{"migrationItems": found.Items})
	livetest.WaitFor(s.t, "the imported thread", func() bool {
		paths, _ := filepath.Glob(filepath.Join(s.rig.Dir, "sessions", "*", "*", "*", "*.jsonl"))
		for _, path := range paths {
			if _, rest, ok := strings.Cut(livetest.Read(s.t, path), prompt); ok && strings.Contains(rest, "task_complete") {
				id = strings.TrimSuffix(path, ".jsonl")[len(path)-len(session+".jsonl"):]
			}
		}
		return id != ""
	})
	return id
}
