package claude

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/layers"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Foresee implements [adapters.Worker]. The main checkout's settings stand in for the worktree's.
func (*Adapter) Foresee(job adapters.Job) []string {
	_, missing := job.Program()
	list := adapters.Obstacles(missing, checkArgs(job))
	look := new(tail.Look)
	stack := layers.Read(look, layers.Process{
		ConfigDir: job.Account, ManagedDir: layers.ManagedDir(), Cwd: cmp.Or(job.Repo, job.Account), Launch: layers.ParseLaunch(look, job.Args, job.Repo),
	})
	if gate, fix := stack.Gate(stack.StartMode()); gate != events.GateOpen {
		list = append(list, fmt.Sprintf("Claude Code will %s the task's instruction: %s", gate, fix))
	}
	if stack.StartMode() == layers.Bypassing && os.Geteuid() == 0 && job.Env.Get("IS_SANDBOX") != "1" && job.Env.Get("CLAUDE_CODE_BUBBLEWRAP") == "" {
		list = append(list, "Claude Code refuses to bypass permissions as root; run ccbus as another user, or give the profile another permission mode")
	}
	// A program of another name may stand in for the client, and ask nothing.
	if job.Terminal && strings.HasPrefix(filepath.Base(job.Command), Declaration.Command) {
		list = append(list, dialogs(job, stack)...)
	}
	return list
}

// Distrust implements [adapters.Worker].
func (*Adapter) Distrust(job adapters.Job) string {
	if a, err := readAnswers(job); err == nil && a.trusts(job) {
		return ""
	}
	return fmt.Sprintf("run `%s` in %s once, and say yes", job.Invocation(Declaration), job.Repo)
}

// answers are the parts of the client's state file that say which of its first questions have been answered.
type answers struct {
	Onboarded bool `json:"hasCompletedOnboarding"`
	Bypass    bool `json:"bypassPermissionsModeAccepted"`
	// Keys holds the ends of the API keys that the user was asked about.
	Keys struct {
		Approved, Rejected []string
	} `json:"customApiKeyResponses"`
	Projects map[string]projectAnswers `json:"projects"`
}

type projectAnswers struct {
	Trusted bool `json:"hasTrustDialogAccepted"`
}

// keyEnd is how much of an API key the state file keeps.
const keyEnd = 20

// readAnswers reads the state file, which lies beside the default config folder, but inside one that the variable names.
func readAnswers(job adapters.Job) (a answers, err error) {
	dir := cmp.Or(inAccount(job.Env, job.Account).Get(configDirVariable), filepath.Dir(job.Account))
	data, err := os.ReadFile(filepath.Join(dir, ".claude.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return a, nil
	}
	return a, cmp.Or(err, json.Unmarshal(data, &a))
}

// trusts reports whether the worktree is trusted, itself or by its main checkout. Trust in a folder above them does not count.
// In a sandbox that says so, the client trusts every folder.
func (a *answers) trusts(job adapters.Job) bool {
	for dir, project := range a.Projects {
		if project.Trusted && (dir == job.Dir || tail.SameFile(dir, job.Repo)) {
			return true
		}
	}
	return job.Env.Get("CLAUDE_CODE_SANDBOXED") != ""
}

// dialogs describes the questions that the client will ask in a terminal before its session begins.
func dialogs(job adapters.Job, stack *layers.Stack) (list []string) {
	a, err := readAnswers(job)
	if err != nil || job.Env.Get("IS_DEMO") != "" {
		return nil
	}
	run := job.Invocation(Declaration)
	if !a.Onboarded {
		list = append(list, fmt.Sprintf("Claude Code has not been set up in %s; run `%s` once, and sign in", job.Account, run))
	}
	if job.Repo != "" && !a.trusts(job) {
		list = append(list, fmt.Sprintf("Claude Code will ask whether you trust %s; run `%s` there once, and say yes", job.Repo, run))
	}
	key := job.Env.Get("ANTHROPIC_API_KEY")
	if key != "" && !slices.Contains(slices.Concat(a.Keys.Approved, a.Keys.Rejected), key[max(0, len(key)-keyEnd):]) {
		list = append(list, fmt.Sprintf("Claude Code will ask whether to use ANTHROPIC_API_KEY; run `%s` once with that variable, and answer", run))
	}
	if stack.StartMode() == layers.Bypassing && !a.Bypass && !stack.SkipsBypassWarning() {
		list = append(list, fmt.Sprintf("Claude Code will warn about bypassing permissions; run `%s --dangerously-skip-permissions` once, and accept", run))
	}
	return list
}
