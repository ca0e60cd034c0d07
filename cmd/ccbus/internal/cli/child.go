package cli

import (
	"context"
	"os/exec"
	"syscall"
	"time"
)

// childGrace is how long a user's command has between SIGTERM and being killed.
const childGrace = 10 * time.Second

// FindProgram checks that a user's command, if there is one, can be run. A mistyped
// name then fails at once, and not after a long wait.
func FindProgram(command []string) error {
	if len(command) == 0 {
		return nil
	}
	_, err := exec.LookPath(command[0])
	return err
}

// Child prepares a user's command, which no shell sees. When ctx ends, the command
// gets SIGTERM and is still waited for.
func (a *App) Child(ctx context.Context, command []string) *exec.Cmd {
	a.Stderr.ClearStatus()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = a.Stdout.Raw, a.Stderr.Raw
	cmd.WaitDelay = childGrace
	cmd.Cancel = func() error {
		if cmd.Process.Signal(syscall.SIGTERM) != nil {
			return cmd.Process.Kill() // Windows cannot send SIGTERM.
		}
		return nil
	}
	return cmd
}
