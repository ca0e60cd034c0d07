//go:build unix

package e2e

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// suspendDaemon stops the daemon as Ctrl-Z does, until resume is called or the test ends.
func (c *cli) suspendDaemon(pid int) (resume func()) {
	resume = sync.OnceFunc(func() { _ = syscall.Kill(pid, syscall.SIGCONT) })
	c.t.Cleanup(resume)
	livetest.Must(c.t, syscall.Kill(pid, syscall.SIGSTOP))
	livetest.WaitFor(c.t, "the daemon to be suspended", func() bool {
		state, _ := (&process.Process{Pid: int32(pid)}).Status()
		return slices.Contains(state, process.Stop)
	})
	return resume
}

func TestATimeoutEndsEveryCallToASuspendedDaemon(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	c.blocked("worker")
	c.blocked("other")
	client, brief := c.connect(), bus.Duration(time.Millisecond)
	first := query[bus.Receipt](c, "send", "worker", "first")
	resume := c.suspendDaemon(c.status().PID)

	commands := []struct {
		code int
		says string
		args []string
		wait func() outcome
	}{
		{code: 1, says: "the message was not sent", args: []string{"send", "worker", "hello", "--await-ack"}},
		{code: 1, says: "no receipt could be read", args: []string{"receipt", string(first.MessageID), "--await-ack"}},
		{code: 4, args: []string{"wait", "worker", "--until", "gone"}},
		{code: 4, args: []string{"claim", "db", "--session", "worker", "--wait"}},
		{code: 4, says: `"reason":"timeout"`, args: []string{"barrier", "other", "--json"}},
	}
	for i, command := range commands {
		commands[i].wait = c.start(append(command.args, "--timeout", "100ms")...)
	}
	// This client was connected before.
	limited, cancel := context.WithTimeout(t.Context(), livetest.Timeout)
	defer cancel()
	_, err := client.Send(limited, bus.Message{To: "worker", Body: "hello", AwaitAck: true, Timeout: brief})
	if !errors.Is(err, bus.ErrUnavailable) || !strings.Contains(err.Error(), "was not sent") {
		t.Errorf("a send gave %v", err)
	}
	short, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := client.Barrier(short, bus.BarrierRequest{Session: "other"}, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a barrier gave %v", err)
	}
	for _, command := range commands {
		got := command.wait()
		if got.code != command.code || !strings.Contains(got.stderr, "may be suspended") || !strings.Contains(got.stdout+got.stderr, command.says) {
			t.Errorf("%v gave %+v", command.args, got)
		}
	}

	resume()
	if receipts, claims := c.receipts("worker"), query[[]bus.Claim](c, "claims"); len(receipts) != 1 || len(claims) != 0 || c.show("other").IsSealed {
		t.Errorf("a request that was given up took effect: %+v, %+v, %+v", receipts, claims, c.show("other"))
	}
}
