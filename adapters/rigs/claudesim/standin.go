package claudesim

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

// standIn is a real process that lends a session its identity. It does nothing
// but read a pipe, so it ends when the simulator does, however that ends.
type standIn struct {
	Identity
	cmd *exec.Cmd // nil for the simulator's own process
}

func ownProcess() (*standIn, error) {
	id, err := identify(os.Getpid())
	return &standIn{Identity: id}, err
}

func startStandIn(env []string) (*standIn, error) {
	cmd := exec.Command("cat")
	if runtime.GOOS == "windows" {
		cmd = exec.Command("findstr", "x")
	}
	cmd.Env = env
	_, err := cmd.StdinPipe() // cmd holds it open until Wait
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start a stand-in process: %w", err)
	}
	p := &standIn{cmd: cmd}
	if p.Identity, err = identify(cmd.Process.Pid); err != nil {
		err = errors.Join(fmt.Errorf("identify the stand-in process: %w", err), p.kill())
		p.reap()
		return nil, err
	}
	return p, nil
}

// kill leaves the process a zombie.
func (p *standIn) kill() error {
	if p.cmd == nil {
		return nil
	}
	if err := p.cmd.Process.Kill(); err != nil {
		return err
	}
	return awaitDeath(p.PID)
}

// reap is safe to call twice. Wait's error only says that the process was killed.
func (p *standIn) reap() {
	if p.cmd != nil {
		_ = p.cmd.Wait()
	}
}
