package process

import (
	"context"
	"os"
	"os/exec"
)

// Become runs cmd so that it and this process end together, and exits with its exit code.
// It returns only if cmd cannot be started.
func Become(ctx context.Context, cmd *exec.Cmd) error {
	err := RunGuarded(ctx, cmd)
	if cmd.ProcessState != nil {
		os.Exit(cmd.ProcessState.ExitCode())
	}
	return err
}
