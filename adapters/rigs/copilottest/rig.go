// Package copilottest runs the real Copilot CLI, at a pinned version, against a mock
// model in a throw-away home. Tests that use it carry the build tag "live".
//
// Failures end the test, so call it from the test's own goroutine. It is not a
// stable API.
package copilottest

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/google/uuid"

	"github.com/ccbus/ccbus/adapters/copilot"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
)

// Rig is a home with Copilot CLI set up in it, but not ccbus's extension.
type Rig struct {
	Model *openaimock.Model

	t                testing.TB
	box              *sandbox.Sandbox
	program, project string
}

// unpacked keeps several first runs from unpacking the client at once.
var unpacked sync.Once

// New sets up a rig in a sandbox.
func New(t testing.TB, box *sandbox.Sandbox) *Rig {
	t.Helper()
	r := &Rig{Model: openaimock.New(t), t: t, box: box, project: box.Path("proj")}
	r.program = livetest.Install(t, livetest.Package{
		Name: "@github/copilot", Version: copilot.Version, Program: "@github/copilot-" + livetest.Platform() + "/copilot",
	})
	livetest.Must(t, os.MkdirAll(r.project, 0o700))
	livetest.Put(t, box.Path(".copilot", "config.json"), fmt.Sprintf(`{"trustedFolders":[%q]}`, r.project))
	livetest.Put(t, box.Path(".copilot", "settings.json"), `{"banner":"never"}`)
	unpacked.Do(func() {
		cmd := exec.CommandContext(t.Context(), r.program, "--help")
		cmd.Env = append(box.Env(), r.Env()...)
		livetest.Must(t, cmd.Run())
	})
	return r
}

// Env returns what the client, and a ccbus that starts it, need besides the
// sandbox's environment.
func (r *Rig) Env() []string {
	return append(livetest.ProxyEnv(r.Model.URL),
		"CCBUS_COPILOT_COMMAND="+r.program, "XDG_CACHE_HOME="+filepath.Join(filepath.Dir(r.program), "cache"),
		"COPILOT_OFFLINE=true", "COPILOT_AUTO_UPDATE=false", "COPILOT_MODEL=gpt-4.1",
		"COPILOT_PROVIDER_BASE_URL="+r.Model.URL+"/v1", "COPILOT_PROVIDER_API_KEY=dummy",
	)
}

// Session is the client in a terminal. It may use every tool without asking.
type Session struct {
	*livetest.Terminal
	ID string

	rig *Rig
	env []string
}

// Start runs a new session, with env as its whole environment, and waits for its prompt.
func (r *Rig) Start(env []string) *Session {
	r.t.Helper()
	s := &Session{ID: uuid.NewString(), rig: r, env: env}
	s.start("--session-id=" + s.ID)
	return s
}

// Resume runs the session again, once its process has ended.
func (s *Session) Resume() {
	s.rig.t.Helper()
	s.start("--resume=" + s.ID)
}

func (s *Session) start(which string) {
	r := s.rig
	r.t.Helper()
	s.Terminal = livetest.StartTerminal(r.t, r.box, r.project, s.env, r.program, which, "--allow-all-tools", "--allow-all-paths")
	s.WaitScreen("commands")
}

// Headless prepares a run of one prompt with no terminal, in a new session. It is
// killed when the test ends.
func (r *Rig) Headless(env []string, prompt string) (cmd *exec.Cmd, id string) {
	id = uuid.NewString()
	return r.headless(env, "--session-id="+id, prompt), id
}

// HeadlessResume is Headless for a session that exists, even one that is open elsewhere.
func (r *Rig) HeadlessResume(env []string, id, prompt string) *exec.Cmd {
	return r.headless(env, "--resume="+id, prompt)
}

func (r *Rig) headless(env []string, which, prompt string) *exec.Cmd {
	cmd := exec.CommandContext(r.t.Context(), r.program, which, "-p", prompt)
	cmd.Dir, cmd.Env = r.project, env
	return cmd
}

// Shell runs a command, and waits for it.
func Shell(command string) openaimock.Reply {
	return openaimock.Tool("", "bash", openaimock.Object{"command": command, "description": "a test", "initial_wait": 300})
}

// BackgroundShell leaves a command running, whose end wakes the session.
func BackgroundShell(command string) openaimock.Reply {
	return openaimock.Tool("", "bash", openaimock.Object{"command": command, "description": "a test", "mode": "async"})
}

// DetachedShell is BackgroundShell for a command that may outlive the client.
func DetachedShell(command string) openaimock.Reply {
	return openaimock.Tool("", "bash", openaimock.Object{"command": command, "description": "a test", "mode": "async", "detach": true})
}

// BusTool calls a tool of the MCP server that `ccbus setup copilot` registers.
func BusTool(name string, arguments openaimock.Object) openaimock.Reply {
	return openaimock.Tool("", "ccbus-"+name, arguments)
}

// OutOfQuota refuses the request as a spent allowance does.
func OutOfQuota() openaimock.Reply {
	return openaimock.Failure(http.StatusPaymentRequired, openaimock.Object{"code": "quota_exceeded", "message": "mock: nothing is left"}, nil)
}
