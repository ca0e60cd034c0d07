package taskgit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
)

// runner starts git for one effect or request.
type runner struct {
	ctx context.Context
	env adapters.Environment
	// stdin, if set, is an empty file.
	stdin *os.File
	// silence, if set, is how long git may write nothing.
	silence time.Duration
}

// elsewhere are the variables that would turn git to another repository, or change what a path means.
var elsewhere = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
	"GIT_NAMESPACE", "GIT_PREFIX", "GIT_QUARANTINE_PATH", "GIT_CONFIG", "GIT_CONFIG_PARAMETERS",
	"GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
}

// unattended keeps git from asking anything, and a mere look from taking a lock that the user's git would trip over.
var unattended = []string{
	"GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "GIT_EDITOR=:", "GIT_SEQUENCE_EDITOR=:", "GIT_OPTIONAL_LOCKS=0",
}

// overrides undo the settings that would hide a change or a conflict, or start work in the background.
var overrides = []string{
	"-c", "core.fsmonitor=", "-c", "core.ignoreStat=false", "-c", "core.quotePath=false", "-c", "rerere.enabled=false", "-c", "maintenance.auto=false",
}

// endGrace is how long git may take to end when asked to, and how long a hook's child may keep git's output open.
const endGrace = time.Second

// ask runs a git that runs no hook, and returns its output without the last line end.
func (r runner) ask(dir string, args ...string) (string, error) {
	var out bytes.Buffer
	err := r.run(dir, &out, args)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// askList is ask for output whose items each end with a NUL.
func (r runner) askList(dir string, args ...string) ([]string, error) {
	out, err := r.ask(dir, args...)
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 }), err
}

// find is ask for a git that exits with 1 if there is no answer. It then returns "".
func (r runner) find(dir string, args ...string) (string, error) {
	out, err := r.ask(dir, args...)
	if exitCode(err) == 1 {
		return "", nil
	}
	return out, err
}

// do runs a git whose output matters only if it fails.
func (r runner) do(dir string, args ...string) error { return r.run(dir, nil, args) }

func (r runner) run(dir string, stdout io.Writer, args []string) error {
	env := slices.DeleteFunc(r.env.With(unattended...), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(elsewhere, name)
	})
	program, err := env.LookPath("git")
	if err != nil {
		return lasting{errors.New("git is not in the PATH that the task was added with; install it there")}
	}
	var said lastWords
	ctx, stderr, stop := r.watch(&said)
	defer stop()
	cmd := exec.CommandContext(ctx, program, slices.Concat(overrides, args)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, stdout, stderr
	if stdout == nil {
		cmd.Stdout = stderr
	}
	cmd.Env, cmd.WaitDelay, cmd.Cancel = env, endGrace, func() error { return terminate(cmd) }
	if r.stdin != nil {
		cmd.Stdin = r.stdin
	}
	proc.Detach(cmd)
	err = cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if slices.Contains(args, "--progress") {
		said.kept = withoutProgress(said.kept)
	}
	failure := &gitError{command: commandOf(args), words: said.text(r.env), code: -1}
	if failure.hung = ctx.Err() != nil; failure.hung {
		if cmd.Process != nil {
			killRest(cmd)
		}
		why := "it has not ended in time"
		if cause := context.Cause(ctx); errors.Is(cause, errSilent) {
			why = cause.Error()
		}
		failure.words = strings.TrimSpace(why + "\n" + failure.words)
	} else if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		failure.code = exit.ExitCode()
	}
	if failure.words == "" {
		failure.words = fmt.Sprint(err)
	}
	return failure
}

// commandOf returns the first argument that is no option of git itself.
func commandOf(args []string) string {
	for i, arg := range args {
		if arg[0] != '-' && (i == 0 || args[i-1] != "-c") {
			return arg
		}
	}
	return ""
}

// doWithHooks is do in one of the task's worktrees. A relative core.hooksPath may name a folder that only the
// user's checkout has, since a tool has made it there and git ignores it. The hooks then come from that one.
func (j *job) doWithHooks(dir string, args ...string) error {
	_, options, err := j.hooks(dir)
	if err != nil {
		return err
	}
	return j.do(dir, append(options, args...)...)
}

// hooks returns the folder of the hooks for one of the task's worktrees, and the options that make git take them from there.
func (j *job) hooks(dir string) (folder string, options []string, err error) {
	switch folder, err = j.find(dir, "config", "--type=path", "--get", "core.hooksPath"); {
	case folder == "":
		return filepath.Join(j.common, "hooks"), nil, err
	case filepath.IsAbs(folder):
		return folder, nil, err
	case exists(filepath.Join(dir, folder)):
		return filepath.Join(dir, folder), nil, err
	}
	folder = filepath.Join(j.Repo, folder)
	return folder, []string{"-c", "core.hooksPath=" + folder}, err
}

// amongWorktrees runs a git that reads of every worktree. It stumbles over one that is just being made, and then waits its turn.
func (j *job) amongWorktrees(run func() error) error {
	err := run()
	if err != nil && strings.Contains(err.Error(), "worktrees/") {
		return j.inTurn(run)
	}
	return err
}
