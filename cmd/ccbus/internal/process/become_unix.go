//go:build unix

package process

import (
	"context"
	"os/exec"
	"syscall"
)

// Become has cmd take this process's place, with its pid, streams and signals, so that the two end
// together. It returns only if cmd cannot be started.
func Become(ctx context.Context, cmd *exec.Cmd) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return syscall.Exec(cmd.Path, cmd.Args, cmd.Environ())
}
