// Package claudetest runs the real Claude Code, at a pinned version, against a
// mock model in a throw-away home. Tests that use it carry the build tag "live".
//
//	rig := claudetest.New(t)
//	gate := rig.Gate()
//	rig.Model.Script(claudetest.Bash(gate.Command()), claudetest.Text("done"))
//	s := rig.Start(claudetest.Options{Name: "worker"})
//	s.Type("build it")
//	s.WaitStatus(claudesim.Busy) // run ccbus here, with rig.Box.Env()
//	gate.Open()
//	s.WaitTurns(1)
//
// Failures end the test, so call it from the test's own goroutine. It is not a
// stable API.
package claudetest

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
)

const (
	dummyToken = "sk-ant-oat01-not-a-real-token"
	dummyKey   = "sk-ant-api03-not-a-real-key-00000000000000000000"
	askCommand = "touch approved"
)

// Rig is a home with Claude Code set up in it. Its sessions share the model
// and the settings, and can message each other.
type Rig struct {
	Box       *sandbox.Sandbox
	Model     *Model
	Program   string // the client
	ConfigDir string
	Project   string // a trusted directory, where sessions run

	t testing.TB
}

// New sets up a rig in a sandbox of its own.
func New(t testing.TB) *Rig {
	t.Helper()
	return NewIn(t, livetest.Sandbox(t))
}

// NewIn sets up a rig in a sandbox that it shares, with another client perhaps.
func NewIn(t testing.TB, box *sandbox.Sandbox) *Rig {
	t.Helper()
	r := &Rig{Box: box, Model: NewModel(t), ConfigDir: box.Path(".claude"), Project: box.Path("proj"), t: t}
	r.Program = livetest.Install(t, livetest.Package{
		Name: "@anthropic-ai/claude-code", Version: claudesim.Version,
		Program: "@anthropic-ai/claude-code-" + livetest.Platform() + "/claude",
	})
	livetest.Must(t, os.MkdirAll(r.Project, 0o700))
	r.merge(box.Path(".claude.json"), Object{
		"hasCompletedOnboarding": true,
		"theme":                  "dark",
		"customApiKeyResponses":  Object{"approved": []string{dummyKey[len(dummyKey)-20:]}, "rejected": []string{}},
		"projects":               Object{r.Project: Object{"hasTrustDialogAccepted": true}},
	})
	r.Settings(Object{"permissions": Object{
		"allow": []string{"Bash", "mcp__ccbus"},
		"ask":   []string{"Bash(" + askCommand + ")"},
	}})
	return r
}

// Gate returns a closed gate, for Reply.After, Reply.Stall or Bash.
func (r *Rig) Gate() *livetest.Gate {
	r.t.Helper()
	return livetest.NewGate(r.t, r.Box)
}

// Settings sets top-level keys of settings.json and keeps the others. Running
// sessions notice in about a second. The first settings allow every shell command
// but that of NeedsApproval, and the tools of an MCP server named ccbus.
func (r *Rig) Settings(keys Object) {
	r.t.Helper()
	r.merge(filepath.Join(r.ConfigDir, "settings.json"), keys)
}

// Hook returns a value for the "hooks" setting that runs command on event.
func Hook(event, command string) Object {
	return Object{event: []Object{{"hooks": []Object{{"type": "command", "command": command}}}}}
}

func (r *Rig) merge(path string, keys Object) {
	r.t.Helper()
	all := Object{}
	if data, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		livetest.Must(r.t, errors.Join(err, json.Unmarshal(data, &all)))
	}
	maps.Copy(all, keys)
	data, err := json.Marshal(all)
	livetest.Must(r.t, err)
	livetest.Put(r.t, path, string(data))
}

// Options say how to run the client.
type Options struct {
	Name string   // default: the client derives one
	Args []string // more arguments
	Env  []string // more KEY=VALUE pairs, which win over the rig's
	// APIKey signs in with a key, not a subscription. The client then cannot
	// tell a usage limit from a throttle.
	APIKey bool
}

// Env returns the client's whole environment, with the client first on PATH.
// Give it to a program that starts the client itself.
//
// API retries are off, so that one failed reply fails the turn.
func (r *Rig) Env(opts Options) []string {
	credential := "CLAUDE_CODE_OAUTH_TOKEN=" + dummyToken
	if opts.APIKey {
		credential = "ANTHROPIC_API_KEY=" + dummyKey
	}
	return slices.Concat(r.Box.Env(), []string{
		"PATH=" + filepath.Dir(r.Program) + string(filepath.ListSeparator) + os.Getenv("PATH"),
		credential,
		"ANTHROPIC_BASE_URL=" + r.Model.URL,
		"CLAUDE_CODE_MAX_RETRIES=0",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1",
		"CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION=false",
		"DISABLE_AUTOUPDATER=1",
	}, livetest.ProxyEnv(r.Model.URL), opts.Env)
}

// Command prepares the client with no terminal: Command(opts, "-p", "hello"),
// or Command(opts, "agents", "--json"). It is killed when the test ends.
func (r *Rig) Command(opts Options, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.t.Context(), r.Program, append(args, opts.args()...)...)
	cmd.Dir, cmd.Env = r.Project, r.Env(opts)
	return cmd
}

func (opts Options) args() []string {
	if opts.Name == "" {
		return opts.Args
	}
	return append([]string{"--name", opts.Name}, opts.Args...)
}
