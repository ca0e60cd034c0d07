// Package process runs a user's command so that all that it has started can be ended with it.
//
// The command stays in ccbus's process group, so that it can prompt on the terminal and gets
// Ctrl-C and Ctrl-Z from there. Its descendants are therefore found by their parents.
package process

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"time"

	system "github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/proc"
)

const (
	// grace is how long the processes have between SIGTERM and being killed.
	grace = 10 * time.Second
	// killWithin bounds the wait for a process that cannot be killed, such as another user's.
	killWithin = 2 * time.Second
	poll       = 25 * time.Millisecond
)

// Run runs cmd. If ctx ends first, cmd and its descendants get SIGTERM, and are killed
// after 10 seconds. Run then returns once they have all ended.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	var t tree
	if err := t.start(ctx, cmd); err != nil {
		return err
	}
	return t.wait(ctx, cmd)
}

func (t *tree) start(ctx context.Context, cmd *exec.Cmd) error {
	err := ctx.Err()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		t.add(cmd.Process.Pid)
	}
	return err
}

func (t *tree) wait(ctx context.Context, cmd *exec.Cmd) error {
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	select {
	case err := <-exited:
		if err != nil {
			// Ctrl-C reaches the command too, which may end of it before this process has heard of it.
			time.Sleep(poll)
		}
		if ctx.Err() != nil {
			t.end()
		}
		return err
	case <-ctx.Done():
		t.end()
		_ = cmd.Process.Kill() // It has ended, unless the system hides its processes.
		return <-exited
	}
}

// tree is a command and its descendants. They are known by their start times, so no reused pid is signalled.
type tree struct {
	alive []proc.ID
	// isOrphan says whether a child of this process came from the command. It may be nil.
	isOrphan func(pid int) bool
}

func (t *tree) has(pid int) bool {
	return slices.ContainsFunc(t.alive, func(id proc.ID) bool { return id.PID == pid })
}

func (t *tree) add(pid int) {
	if id, err := proc.Identify(pid); err == nil && proc.Check(id).State == proc.Alive {
		t.alive = append(t.alive, id)
	}
}

// update drops the processes that have ended, adds those that have been started, and returns those that are left.
func (t *tree) update() ([]proc.ID, error) {
	t.alive = slices.DeleteFunc(t.alive, func(id proc.ID) bool { return proc.Check(id).State != proc.Alive })
	pids, _ := system.Pids() // Without a list, the processes that are known still end.
	for _, each := range pids {
		pid := int(each)
		line := append([]int{pid}, proc.Ancestors(pid)...)
		self := slices.Index(line, os.Getpid())
		if adopted := self > 0 && t.isOrphan != nil && t.isOrphan(line[self-1]); !t.has(pid) && (adopted || slices.ContainsFunc(line, t.has)) {
			t.add(pid)
		}
	}
	return t.alive, nil
}

func (t *tree) end() {
	ctx, cancel := context.WithTimeout(context.Background(), grace+killWithin)
	defer cancel()
	_ = proc.End(ctx, grace, t.update) // What is left then cannot be killed.
}
