package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/ccbus/ccbus/adapters/proc"
)

// GuardCommand is the hidden command of ccbus that calls Guard.
const GuardCommand = "guard"

// RunGuarded is Run for a command that must not outlive this process. A second process, the guard, ends
// the command if this one is killed.
//
// On Linux it also ends the descendants whose parents have ended. They become this process's children,
// and are reaped while the command runs, so nothing else in the program may start a process meanwhile.
func RunGuarded(ctx context.Context, cmd *exec.Cmd) error {
	guard, err := startGuard()
	if err != nil {
		return fmt.Errorf("cannot start its guard: %w", err)
	}
	defer guard.Release()
	isOrphan := proc.AdoptOrphans()
	t := tree{isOrphan: func(pid int) bool { return pid != guard.PID() && isOrphan(pid) }}
	if err := t.start(ctx, cmd); err != nil {
		return err
	}
	defer proc.ReapOrphans(cmd.Process.Pid, guard.PID())()
	guard.Watch(t.alive...)
	return t.wait(ctx, cmd)
}

func startGuard() (*proc.Guard, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return proc.StartGuard(exec.Command(self, GuardCommand)) //nolint:noctx // It has to outlive this process.
}

// Guard reads a command's process from a pipe, and ends it and its descendants when the pipe closes.
// The system closes the pipe when the process that writes to it dies.
func Guard(pipe io.Reader) error {
	var t tree
	data, err := io.ReadAll(pipe)
	if err = errors.Join(err, json.Unmarshal(data, &t.alive)); err == nil {
		t.end()
	}
	return err
}
