// Package codextest runs the real Codex, at a pinned version, against a mock model
// in a throw-away home. Tests that use it carry the build tag "live".
//
// Failures end the test, so call it from the test's own goroutine. It is not a
// stable API.
package codextest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
)

// settings let every command run. Codex asks for approval only when the model requests it.
const settings = `model = "mock-model"
model_provider = "mock"
approval_policy = "on-request"
sandbox_mode = %q
check_for_update_on_startup = false
analytics.enabled = false
features = { plugins = false, apps = false }
# A sandbox that is killed leaves empty folders in each that it may write.
sandbox_workspace_write.exclude_slash_tmp = true

[model_providers.mock]
name = "mock"
base_url = "%s/v1"
wire_api = "responses"
env_key = "MOCK_API_KEY"
request_max_retries = 0
stream_max_retries = 0

[projects.%q]
trust_level = "trusted"
`

// Rig is a home with Codex set up in it. Codex's daemon is ended with the test.
type Rig struct {
	Model *openaimock.Model

	// Dir is the config folder.
	Dir string

	t                testing.TB
	box              *sandbox.Sandbox
	program, project string
}

// New sets up a rig in a sandbox.
func New(t testing.TB, box *sandbox.Sandbox) *Rig {
	t.Helper()
	r := &Rig{Model: openaimock.New(t), t: t, box: box, Dir: box.Path(".codex"), project: box.Path("proj")}
	target := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH] +
		map[string]string{"linux": "-unknown-linux-musl", "darwin": "-apple-darwin"}[runtime.GOOS]
	r.program = livetest.Install(t, livetest.Package{
		Name: "@openai/codex", Version: codex.Version, Program: "@openai/codex-" + livetest.Platform() + "/vendor/" + target + "/bin/codex",
	})
	livetest.Put(t, filepath.Join(r.Dir, "app-server-daemon", "settings.json"), `{"updater":{"autoUpdateEnabled":false}}`)
	// `codex exec` runs only in a repository.
	git := exec.CommandContext(t.Context(), "git", "init", "--quiet", r.project)
	git.Env = box.Env()
	livetest.Must(t, git.Run())
	r.Sandbox("danger-full-access")
	t.Cleanup(r.KillDaemon)
	return r
}

// Sandbox writes the settings anew, with one of Codex's sandbox modes. NeedsApproval
// asks only under a mode that restricts commands.
func (r *Rig) Sandbox(mode string) {
	r.t.Helper()
	livetest.Put(r.t, filepath.Join(r.Dir, "config.toml"), fmt.Sprintf(settings, mode, r.Model.URL, r.project))
}

// Env returns what the client, and a ccbus that starts it, need besides the
// sandbox's environment.
func (r *Rig) Env() []string {
	return append(livetest.ProxyEnv(r.Model.URL), "CCBUS_CODEX_COMMAND="+r.program, "MOCK_API_KEY=dummy")
}

// KillDaemon ends this home's daemon, if it runs, as a crash does.
func (r *Rig) KillDaemon() {
	r.t.Helper()
	var daemon struct {
		PID             int
		ProcessIdentity struct{ StartTicks json.Number }
	}
	data, err := os.ReadFile(filepath.Join(r.Dir, "app-server-daemon", "daemon.pid"))
	if err != nil {
		return
	}
	livetest.Must(r.t, json.Unmarshal(data, &daemon))
	id := proc.ID{PID: daemon.PID, Start: daemon.ProcessIdentity.StartTicks.String()}
	if process, err := os.FindProcess(id.PID); err == nil && proc.Check(id).State != proc.Ended {
		livetest.Must(r.t, process.Kill())
		livetest.WaitFor(r.t, "Codex's daemon to end", func() bool { return proc.Check(id).State == proc.Ended })
	}
	// The socket itself and its lock are outside the sandbox.
	if socket, err := filepath.EvalSymlinks(filepath.Join(r.Dir, "app-server-control", "app-server-control.sock")); err == nil {
		livetest.Must(r.t, errors.Join(os.Remove(socket), os.RemoveAll(socket+".lock")))
	}
}

// Session is the client in a terminal.
type Session struct {
	*livetest.Terminal
	ID string

	rig       *Rig
	env, args []string
}

// Start runs the rig's one thread, with env as its whole environment, and waits for
// its prompt. With the argument --no-daemon the thread runs inside the client.
func (r *Rig) Start(env []string, args ...string) *Session {
	r.t.Helper()
	s := &Session{rig: r, env: env, args: args}
	s.start()
	livetest.WaitFor(r.t, "a thread", func() bool {
		locks, _ := filepath.Glob(filepath.Join(r.Dir, "thread-writer-locks", "*-*.lock"))
		if len(locks) > 0 {
			s.ID = strings.TrimSuffix(filepath.Base(locks[0]), ".lock")
		}
		return s.ID != ""
	})
	return s
}

// Resume runs the thread again, once its process has ended.
func (s *Session) Resume() {
	s.rig.t.Helper()
	s.start("resume", s.ID)
}

func (s *Session) start(args ...string) {
	r := s.rig
	r.t.Helper()
	s.Terminal = livetest.StartTerminal(r.t, r.box, r.project, s.env, append(append([]string{r.program}, args...), s.args...)...)
	s.WaitScreen("mock-model")
}

// Shell runs a command, and waits up to 30 seconds for it.
func Shell(command string) openaimock.Reply {
	return openaimock.Tool("", "exec_command", openaimock.Object{"cmd": command, "yield_time_ms": 30000})
}

// NeedsApproval asks to run a command outside the sandbox. The key y approves it.
func NeedsApproval(command string) openaimock.Reply {
	return openaimock.Tool("", "exec_command", openaimock.Object{"cmd": command, "sandbox_permissions": "require_escalated", "justification": "a test"})
}

// Subagent starts a subagent, and does not wait for it.
func Subagent(prompt string) openaimock.Reply {
	return openaimock.Tool("multi_agent_v1", "spawn_agent", openaimock.Object{"message": prompt})
}

// GoalMet ends the thread's goal, for which Codex would otherwise start turn after turn.
func GoalMet() openaimock.Reply {
	return openaimock.Tool("", "update_goal", openaimock.Object{"status": "complete"})
}

// BusTool calls a tool of the MCP server that `ccbus setup codex` registers.
func BusTool(name string, arguments openaimock.Object) openaimock.Reply {
	return openaimock.Tool("mcp__ccbus", name, arguments)
}

// UsageLimit refuses the request as a subscription's limit does. The terminal then
// shows a dialog.
func UsageLimit(resetsAt time.Time) openaimock.Reply {
	return openaimock.Failure(http.StatusTooManyRequests, openaimock.Object{"type": "usage_limit_reached", "resets_at": resetsAt.Unix()}, http.Header{
		"X-Codex-Primary-Used-Percent": {"100"}, "X-Codex-Primary-Window-Minutes": {"300"},
		"X-Codex-Primary-Reset-At": {strconv.FormatInt(resetsAt.Unix(), 10)},
	})
}
