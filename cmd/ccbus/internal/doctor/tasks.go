package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

// checkTasks checks what tasks need, but only for a user who has a task, a profile, a named command or a repo.
func (r *report) checkTasks(ctx context.Context, settings config.Config, from catalog.Heritage, accounts []bus.Account, hasTasks bool) {
	if settings.Clients == nil || !hasTasks && len(settings.Agents)+len(settings.Commands)+len(settings.Repos) == 0 {
		return
	}
	env := from.ForCommand("")
	_, noTmux := ask(ctx, env, "tmux", "-V")
	r.checkAgents(settings, from, accounts, noTmux == nil && runtime.GOOS != "windows")
	r.checkGit(ctx, env)
	r.checkRepos(ctx, env, settings.Repos)
	if noTmux != nil && runtime.GOOS != "windows" {
		r.add(severityWarning, "tmux_missing", "This shell has no tmux that works, so workers are headless, and nobody can answer a worker's prompt.",
			"Install tmux, or give each profile args that let it work without asking.")
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Commands)) {
		r.checkCommand(ctx, env, name, settings.Commands[name])
	}
}

// The oldest git that has all that tasks use.
const gitMajor, gitMinor = 2, 33

func (r *report) checkGit(ctx context.Context, env adapters.Environment) {
	fix := fmt.Sprintf("Install git %d.%d or later.", gitMajor, gitMinor)
	said, err := ask(ctx, env, "git", "version")
	version := make([]int, 2)
	if err == nil {
		_, err = fmt.Sscanf(said, "git version %d.%d", &version[0], &version[1])
	}
	if err != nil {
		r.add(severityWarning, "git_missing", "This shell has no git that works, and a task needs it.", fix)
	} else if slices.Compare(version, []int{gitMajor, gitMinor}) < 0 {
		r.add(severityWarning, "git_old", fmt.Sprintf("This shell's git is %d.%d, which is too old for tasks.", version[0], version[1]), fix)
	}
}

// checkCommand does not repeat what the shell says, since that may quote a secret in the text.
func (r *report) checkCommand(ctx context.Context, env adapters.Environment, name, text string) {
	if strings.TrimSpace(text) == "" {
		r.add(severityWarning, "command_empty", "The named command "+name+" is empty.", "Give it shell text in config.yaml, or remove it.")
	} else if _, err := ask(ctx, env, "/bin/sh", "-n", "-c", "--", text); errors.As(err, new(*exec.ExitError)) {
		r.add(severityWarning, "command_syntax", "The named command "+name+" has a syntax error for sh.",
			"Correct it in config.yaml; `sh -n -c TEXT` says where. Text that has \" #\" needs quotes there, and text for another shell needs `bash -c`.")
	}
}

// ask returns what a program prints.
func ask(ctx context.Context, env adapters.Environment, program string, args ...string) (string, error) {
	path, err := env.LookPath(program)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env, cmd.WaitDelay = env, time.Second
	said, err := cmd.Output()
	return string(said), err
}
