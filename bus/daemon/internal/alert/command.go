package alert

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
)

const (
	// maxOutput is how much of a command's stderr is kept.
	maxOutput = 1000
	// pipeGrace is how long a command's children may hold its streams open after it has ended.
	pipeGrace = 250 * time.Millisecond
)

// run gives a command some input, and fails unless the command exits 0. If ctx ends first, the command and its children are killed.
func (s Sender) run(ctx context.Context, command []string, env adapters.Environment, input string) *Failure {
	var stderr ending
	cmd := adapters.Headless{Command: command[0], Args: command[1:], Env: env}.Cmd()
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = strings.NewReader(input), &stderr, pipeGrace
	proc.Detach(cmd)
	if err := cmd.Start(); errors.Is(err, exec.ErrNotFound) {
		return &Failure{Cause: "its program is not on the daemon's PATH"}
	} else if err != nil {
		return &Failure{Cause: "its program cannot be started: " + rootOf(err).Error()}
	}
	defer s.guard(cmd.Process.Pid)()
	killed := make(chan struct{})
	spare := context.AfterFunc(ctx, func() {
		killWithChildren(cmd.Process)
		close(killed)
	})
	var cause string
	switch err := cmd.Wait(); {
	case !spare():
		// Its exit status says nothing, since a script may exit 0 when its child is killed.
		<-killed
		cause = "it was stopped before it had ended"
	case cmd.ProcessState != nil && cmd.ProcessState.Success():
		return nil
	default:
		cause = "it ended with " + err.Error()
	}
	return &Failure{Cause: cause, Output: concealed(string(stderr), command[1:], env)}
}

// guard has a process ended with its children if the daemon is killed before release is called. An alert matters
// more than that, so it does nothing if the guard cannot be started, as while ccbus is being upgraded.
func (s Sender) guard(pid int) (release func()) {
	id, err := proc.Identify(pid)
	if err != nil || len(s.Guard) == 0 {
		return func() {}
	}
	cmd := adapters.Headless{Command: s.Guard[0], Args: s.Guard[1:], Env: s.Env.ForClient(nil, s.Marks)}.Cmd()
	proc.Detach(cmd)
	guard, err := proc.StartGuard(cmd)
	if err != nil {
		return func() {}
	}
	guard.Watch(id)
	return guard.Release
}

// rootOf leaves out the path that an error names.
func rootOf(err error) error {
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		return named.Err
	}
	if named, ok := errors.AsType[*exec.Error](err); ok {
		return named.Err
	}
	return err
}

// concealed returns a command's output on one line, without the URLs, the arguments and the variables that may be secrets.
func concealed(output string, arguments []string, env adapters.Environment) string {
	if len(output) == maxOutput {
		_, output, _ = strings.Cut(output, " ") // A word that was cut could not be recognised.
	}
	given := strings.Fields(strings.Join(arguments, " "))
	words := strings.Fields(env.Conceal(strings.ToValidUTF8(output, "")))
	for i, word := range words {
		if strings.Contains(word, "://") || slices.ContainsFunc(given, func(g string) bool { return len(g) >= 8 && strings.Contains(word, g) }) {
			words[i] = "…"
		}
	}
	return strings.Join(words, " ")
}

// ending keeps the last maxOutput bytes that are written to it.
type ending []byte

func (e *ending) Write(data []byte) (int, error) {
	all := slices.Concat(*e, data)
	*e = all[max(len(all)-maxOutput, 0):]
	return len(data), nil
}
