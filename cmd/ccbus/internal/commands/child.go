package commands

import (
	"context"
	"os/exec"
	"syscall"
	"time"

	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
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
func child(ctx context.Context, a *cli.App, command []string) *exec.Cmd {
	a.Stderr.ClearStatus()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = a.Stdout.Raw, a.Stderr.Raw
	cmd.WaitDelay = childGrace
	cmd.Cancel = func() error {
		if cmd.Process.Signal(syscall.SIGTERM) != nil {
			return cmd.Process.Kill() // Windows has nothing gentler.
		}
		return nil
	}
	return cmd
}
