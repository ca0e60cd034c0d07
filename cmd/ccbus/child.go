package main

import (
	"context"
	"os/exec"
	"syscall"
	"time"
)

// childGrace is how long a user's command has to end, once ccbus is told to.
const childGrace = 10 * time.Second

// checkCommand finds a mistyped command before the wait for its moment, not after.
func checkCommand(command []string) error {
	_, err := exec.LookPath(command[0])
	return err
}

// child prepares a user's command, which no shell sees. When ctx ends it is asked
// to end too, and still waited for.
func (a *app) child(ctx context.Context, command []string) *exec.Cmd {
	a.stderr.ClearStatus()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = a.stdout.Raw, a.stderr.Raw
	cmd.WaitDelay = childGrace
	cmd.Cancel = func() error {
		if cmd.Process.Signal(syscall.SIGTERM) != nil {
			return cmd.Process.Kill() // Windows has nothing gentler.
		}
		return nil
	}
	return cmd
}
