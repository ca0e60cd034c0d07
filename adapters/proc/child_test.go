package proc

import (
	"io"
	"os"
	"os/exec"
	"testing"

	"go.uber.org/goleak"
)

const childVariable = "PROC_TEST_CHILD"

// beforeReading is what a child does first.
var beforeReading = func() {}

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		beforeReading()
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	goleak.VerifyTestMain(m)
}

// child is a process that runs until its input is closed.
type child struct {
	id    ID
	cmd   *exec.Cmd
	stdin io.Closer
}

func startChild(t *testing.T, args ...string) *child {
	t.Helper()
	c := &child{cmd: exec.Command(os.Args[0], args...)}
	c.cmd.Env = []string{childVariable + "=1", "GORACE=atexit_sleep_ms=0"}
	Detach(c.cmd)
	var err error
	if c.stdin, err = c.cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := c.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.reap)
	if c.id, err = Identify(c.cmd.Process.Pid); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *child) exit() { _ = c.stdin.Close() }

func (c *child) reap() {
	c.exit()
	_ = c.cmd.Wait()
}
