package e2e

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// exhaustDescriptors keeps the daemon from opening anything, until mend is called.
func (c *cli) exhaustDescriptors() (mend func()) {
	pid := c.status().PID
	var limit unix.Rlimit
	livetest.Must(c.t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &limit))
	livetest.Must(c.t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}, nil))
	mend = func() { _ = unix.Prlimit(pid, unix.RLIMIT_NOFILE, &limit, nil) } // The test checks that it is the same daemon.
	c.t.Cleanup(mend)
	return mend
}

// finishing simulates a session whose turns each end when the test says so.
func (c *cli) finishing() (worker *claudesim.Session, finish chan<- struct{}) {
	next := make(chan struct{})
	return c.simulate(claudesim.Options{Name: "worker", Model: func(claudesim.Prompt) claudesim.Turn {
		return claudesim.Turn{claudesim.Think(claudesim.On(next)), claudesim.Reply("the reply")}
	}}), next
}

func (c *cli) wantOneAck(worker *claudesim.Session, id bus.MessageID) {
	c.t.Helper()
	var r bus.Receipt
	livetest.Poll(c.t, pollInterval, "the message to settle", func() bool {
		r = c.receipts(worker.ID())[0]
		return r.State.Final()
	})
	if r.MessageID != id || r.State != bus.Acked || r.Reply != "the reply" || r.Attempts != 1 || len(worker.Prompts()) != 1 {
		c.t.Errorf("the session has had %d prompts, and the receipt is %+v", len(worker.Prompts()), r)
	}
}

func isRunning(s bus.Session) bool {
	return s.ExecutionState == bus.Running && s.QueuedMessagesCount == 0
}

func TestADaemonWithNoDescriptorsSaysSoAndRecovers(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	worker, finish := c.finishing()
	sent := query[bus.Receipt](c, "send", "worker", "work")
	c.waitSession(worker.ID(), "the turn", isRunning)
	pid, client := c.status().PID, c.poller()

	mend := c.exhaustDescriptors()
	finish <- struct{}{}
	livetest.Must(t, worker.WaitStatus(t.Context(), claudesim.Idle))
	const cause = "too many open files"
	if _, err := bus.Connect(t.Context(), bus.Options{Home: c.box.BusHome, NoStart: true}); !errors.Is(err, bus.ErrUnavailable) || !strings.Contains(err.Error(), cause) {
		t.Errorf("a new connection fails with %v", err)
	}
	list, err := client.List(t.Context(), bus.Filter{})
	if err != nil || len(list) != 1 || list[0].ExecutionState != bus.Unknown || list[0].IsDrained || !strings.Contains(list[0].StateReason, cause) {
		t.Fatalf("the list is %+v: %v", list, err)
	}
	result, err := client.Barrier(t.Context(), bus.BarrierRequest{Session: "worker", Timeout: bus.Duration(time.Second)}, nil)
	if result.Reason != bus.BarrierTimeout || !strings.Contains(string(result.Detail), cause) {
		t.Errorf("the barrier ends with %+v: %v", result, err)
	}
	status, err := client.Status(t.Context())
	if err != nil || !strings.Contains(strings.Join(status.Clients[0].Problems, "\n"), cause) {
		t.Errorf("the status is %+v: %v", status, err)
	}

	mend()
	c.wantOneAck(worker, sent.MessageID)
	c.run(0, "barrier", "worker")
	if after := c.status(); after.PID != pid || len(after.Clients[0].Problems)+len(after.Store.Problems) > 0 {
		t.Errorf("the daemon was %d, and its status is %+v", pid, after)
	}
}

func TestEveryCommandNamesAFolderThatCannotBeRead(t *testing.T) {
	t.Parallel()
	box := livetest.Sandbox(t)
	link := box.Path("seen")
	c := newCLI(t, box, "CCBUS_CLAUDE_DIRS="+link)
	worker, finish := c.finishing()
	livetest.Must(t, os.Symlink(box.Path(".claude"), link))
	sent := query[bus.Receipt](c, "send", "worker", "work")
	c.waitSession(worker.ID(), "the turn", isRunning)

	// Unlike a file's mode, a loop of links stops root too.
	livetest.Must(t, errors.Join(os.Remove(link), os.Symlink(link, link)))
	finish <- struct{}{}
	merged := box.Path("merged")
	for _, args := range [][]string{{"ls"}, {"show", "worker"}, {"status"}, {"doctor"}, {"barrier", "worker", "--timeout", "1s", "--", "touch", merged}} {
		out := c.start(args...)()
		if text := strings.Join(strings.Fields(out.stdout+out.stderr), " "); !strings.Contains(text, "cannot be read") || !strings.Contains(text, "too many levels of symbolic links") {
			t.Errorf("%s says:\n%s%s", args[0], out.stdout, out.stderr)
		}
	}
	if _, err := os.Stat(merged); err == nil {
		t.Error("the barrier has run its command")
	}

	livetest.Must(t, errors.Join(os.Remove(link), os.Symlink(box.Path(".claude"), link)))
	c.wantOneAck(worker, sent.MessageID)
	c.run(0, "barrier", "worker")
}
