package codex

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/events"
)

// threadSettings are the parameters of thread/start and thread/resume. They name no folder, so that a thread gets the
// server's: Codex records a folder that is named here as trusted, if the sandbox may write to it.
type threadSettings struct {
	Thread       events.SessionID `json:"threadId,omitempty"`
	ExcludeTurns bool             `json:"excludeTurns,omitzero"`
	Ephemeral    bool             `json:"ephemeral,omitzero"`

	Model    string `json:"model,omitempty"`
	Provider string `json:"modelProvider,omitempty"`
	// Only one of Sandbox and Permissions, the name of a permission profile, may be set.
	Sandbox     sandboxMode    `json:"sandbox,omitempty"`
	Permissions string         `json:"permissions,omitempty"`
	Approval    jsontext.Value `json:"approvalPolicy,omitzero"`
	Reviewer    string         `json:"approvalsReviewer,omitempty"`
	Roots       []string       `json:"runtimeWorkspaceRoots"`
	Config      struct {
		Tools mcpServer `json:"mcp_servers.ccbus,omitzero"`
	} `json:"config,omitzero"`
}

// mcpServer is an entry of the setting mcp_servers, or what is added to one.
type mcpServer struct {
	Command   string            `json:"command,omitempty"`
	Args      []string          `json:"args,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	Variables []string          `json:"env_vars,omitempty"`
	Tools     []string          `json:"enabled_tools,omitempty"`
}

// loadedThread is the answer to thread/start and thread/resume, with the settings that are in effect.
type loadedThread struct {
	Thread struct {
		ID events.SessionID `json:"id"`
	} `json:"thread"`
	Model       string         `json:"model"`
	Provider    string         `json:"modelProvider"`
	Approval    jsontext.Value `json:"approvalPolicy"`
	Reviewer    string         `json:"approvalsReviewer"`
	Sandbox     jsontext.Value `json:"sandbox"`
	Permissions struct {
		ID string `json:"id"`
	} `json:"activePermissionProfile"`
}

func (t loadedThread) mode() sandboxMode {
	var sandbox struct {
		Type string `json:"type"`
	}
	_ = json.Unmarshal(t.Sandbox, &sandbox) // A shape that is not known grants nothing.
	switch sandbox.Type {
	case "workspaceWrite":
		return workspaceWrite
	case "dangerFullAccess", "externalSandbox":
		return fullAccess
	}
	return readOnly
}

// load starts or resumes the job's thread on a worker's server. It calls publish with the thread's id before anything
// shows the daemon that the thread can take a message.
func (s *server) load(job adapters.Job, wanted threadSettings, publish func(events.SessionID) error) (adapters.Hosted, error) {
	if err := s.requireSignIn(job); err != nil {
		return adapters.Hosted{}, err
	}
	var err error
	if wanted.Config.Tools, err = s.busTools(job); err != nil {
		return adapters.Hosted{}, err
	}
	if job.Resume {
		// A thread that never had a rollout cannot be resumed, and has nothing to lose.
		if hosted, err := s.resume(job, wanted, publish); !refused(err) || !strings.Contains(err.Error(), "no rollout found") {
			return hosted, err
		}
	}
	thread, err := s.start(wanted)
	if err != nil {
		return adapters.Hosted{}, err
	}
	hosted := adapters.Hosted{Session: thread.Thread.ID, CannotCommit: s.cannotCommit(thread)}
	if err := publish(hosted.Session); err != nil {
		return hosted, err
	}
	// A name makes Codex write the rollout, without which no terminal can open the thread.
	_, err = s.call("thread/name/set", params{Thread: hosted.Session, Name: cmp.Or(job.Name, "worker")})
	return hosted, err
}

func (s *server) start(wanted threadSettings) (loadedThread, error) {
	thread, err := call[loadedThread](s, "thread/start", wanted)
	if refused(err) {
		err = fmt.Errorf("%w: %w", adapters.ErrCannotWork, err)
	}
	return thread, err
}

// resume loads a thread with the settings that a new one would get, which a throw-away thread shows. Left to itself,
// Codex restores those that the thread had, whatever the arguments and config.toml say now.
func (s *server) resume(job adapters.Job, wanted threadSettings, publish func(events.SessionID) error) (adapters.Hosted, error) {
	sample := wanted
	sample.Ephemeral = true
	fresh, err := s.start(sample)
	if err == nil {
		_, err = s.call("thread/unsubscribe", params{Thread: fresh.Thread.ID})
	}
	if err == nil {
		err = publish(job.Session)
	}
	if err != nil {
		return adapters.Hosted{}, err
	}
	wanted.Thread, wanted.ExcludeTurns = job.Session, true
	wanted.Model, wanted.Provider, wanted.Approval, wanted.Reviewer = fresh.Model, fresh.Provider, fresh.Approval, fresh.Reviewer
	if wanted.Sandbox, wanted.Permissions = "", fresh.Permissions.ID; wanted.Permissions == "" {
		wanted.Sandbox = fresh.mode()
	}
	thread, err := call[loadedThread](s, "thread/resume", wanted)
	if err != nil {
		return adapters.Hosted{}, err
	}
	return adapters.Hosted{Session: job.Session, CannotCommit: s.cannotCommit(thread)}, nil
}

func (s *server) requireSignIn(job adapters.Job) error {
	answer, err := call[struct {
		Account  *struct{} `json:"account"`
		Required bool      `json:"requiresOpenaiAuth"`
	}](s, "account/read", params{})
	if err == nil && answer.Required && answer.Account == nil {
		return fmt.Errorf("%w: %s", adapters.ErrCannotWork, notSignedIn(job))
	}
	return nil // If the account cannot be read, the first turn shows whether it works.
}

func notSignedIn(job adapters.Job) string {
	return "Codex is not signed in; run `codex login` with CODEX_HOME=" + job.Account
}

// busTools returns what a worker adds to the settings' entry for ccbus's MCP server. If they have none, that is a
// server with the one tool by which an agent asks a question: from the sandbox, it is the only way to the bus.
func (s *server) busTools(job adapters.Job) (mcpServer, error) {
	answer, err := call[struct {
		Config struct {
			Servers map[string]struct {
				Command string `json:"command"`
			} `json:"mcp_servers"`
		} `json:"config"`
	}](s, "config/read", params{Folder: job.Dir})
	added := mcpServer{Env: map[string]string{adapters.WorkerVariable: "1"}}
	switch own, has := answer.Config.Servers["ccbus"]; {
	case own.Command != "":
		return added, nil
	case has || err != nil || job.Bus == "":
		return mcpServer{}, err
	}
	added.Command, added.Args, added.Variables, added.Tools = job.Bus, []string{"mcp"}, setup.FolderVariables, []string{"nack_message"}
	return added, nil
}

// writeToGit succeeds if a file can be made in the worktree's own git folder and in the repository's.
const writeToGit = `for which in --git-dir --git-common-dir; do
	dir=$(git rev-parse $which) && file=$(mktemp "$dir/ccbus.XXXXXX") && rm "$file" || exit
done`

// cannotCommit tries the thread's sandbox. Its writable folders do not tell, since Codex protects a git folder inside them.
func (s *server) cannotCommit(thread loadedThread) bool {
	if thread.mode() == fullAccess {
		return false
	}
	request := params{Command: []string{"sh", "-c", writeToGit}}
	if id := thread.Permissions.ID; id != "" && id[0] != ':' { // The names of Codex's own profiles begin with a colon.
		request.Permissions = id
	} else {
		request.Sandbox = thread.Sandbox
	}
	ran, err := call[struct {
		Status int `json:"exitCode"`
	}](s, "command/exec", request)
	return err != nil || ran.Status != 0
}
