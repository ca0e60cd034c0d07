package proc

import (
	"encoding/json"
	"io"
	"os/exec"
)

// Guard is a process that ends others if this one is killed. It reads a JSON list of their
// ids from its stdin, and acts when the system closes that pipe.
type Guard struct {
	cmd  *exec.Cmd
	pipe io.Writer
}

// StartGuard starts a command that does a guard's work.
func StartGuard(cmd *exec.Cmd) (*Guard, error) {
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &Guard{cmd, pipe}, cmd.Start()
}

// PID is that of the guard itself.
func (g *Guard) PID() int { return g.cmd.Process.Pid }

// Watch names the processes to end. It may be called once.
func (g *Guard) Watch(ids ...ID) {
	_ = json.NewEncoder(g.pipe).Encode(ids) // It fails only if someone has killed the guard.
}

// Release ends the guard, and leaves those processes as they are.
func (g *Guard) Release() {
	_ = g.cmd.Process.Kill()
	_ = g.cmd.Wait() // It can only say that the guard was killed.
}
