package adapters

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// Program finds the job's program. It resolves no link, since a client's update deletes the file that its link led to.
// The error wraps [ErrCannotWork], and has the fix.
func (j Job) Program() (string, error) {
	path, err := j.Env.LookPath(j.Command)
	if err != nil {
		return "", fmt.Errorf("%w: %w; install it, or give its path as the profile's command", ErrCannotWork, err)
	}
	return path, nil
}

// Cmd prepares the job's program with exactly these arguments, in the job's folder and environment and on this
// process's standard streams. When ctx ends, the program is asked to exit.
func (j Job) Cmd(ctx context.Context, args ...string) (*exec.Cmd, error) {
	path, err := j.Program()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(j.Dir); err != nil {
		return nil, fmt.Errorf("the worktree cannot be entered: %w", err)
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Env = j.Dir, j.Env.pairs()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error {
		if runtime.GOOS == "windows" {
			return cmd.Process.Kill()
		}
		return cmd.Process.Signal(syscall.SIGTERM)
	}
	return cmd, nil
}

// Start starts what [Job.Cmd] prepared. The error wraps [ErrCannotWork] if the file is no program that this machine can run.
func Start(cmd *exec.Cmd) error {
	err := cmd.Start()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOEXEC) {
		return fmt.Errorf("%w: %w", ErrCannotWork, err)
	}
	return err
}

// Run runs the job's program as the host of the job's session, and returns as [Wait] does. Without a terminal, its
// input is an empty pipe that stays open while this process lives, and its output, which quotes the conversation, is dropped.
func (j Job) Run(ctx context.Context, args ...string) error {
	cmd, err := j.Cmd(ctx, args...)
	if err != nil {
		return err
	}
	if !j.Terminal {
		cmd.Stdin, cmd.Stdout = nil, nil
		if _, err := cmd.StdinPipe(); err != nil {
			return err
		}
	}
	if err := Start(cmd); err != nil {
		return err
	}
	j.Hosting(Hosted{Session: j.Session})
	return Wait(ctx, cmd)
}

// Wait returns when a started program has ended. An end after ctx's was asked for, and is no failure.
func Wait(ctx context.Context, cmd *exec.Cmd) error {
	if err := cmd.Wait(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("%s: %w", cmd.Path, err)
	}
	return nil
}
