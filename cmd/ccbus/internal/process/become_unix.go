//go:build unix

package process

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
)

// A command line with -- may end in Become, which must run on the main thread. Linux
// shows a process as a zombie for a moment if another of its threads replaces it.
func init() {
	if slices.Contains(os.Args, "--") {
		runtime.LockOSThread()
	}
}

// Become has cmd take this process's place, with its pid, streams and signals, so that the two end
// together. It must be called from the main goroutine, and returns only if cmd cannot be started.
func Become(ctx context.Context, cmd *exec.Cmd) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return syscall.Exec(cmd.Path, cmd.Args, cmd.Environ())
}
