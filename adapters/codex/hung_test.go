package codex_test

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// hang plays a Codex daemon that accepts connections and never answers, and counts them.
func hang(t *testing.T, dir string) (net.Listener, *atomic.Int32) {
	socket := filepath.Join(dir, "app-server-control", "app-server-control.sock")
	livetest.Must(t, os.MkdirAll(filepath.Dir(socket), 0o700))
	listener, err := net.Listen("unix", socket)
	livetest.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var connections atomic.Int32
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			connections.Add(1)
			go func() {
				_, _ = io.Copy(io.Discard, conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener, &connections
}

func TestAHungDaemonIsNotWaitedForAgainUntilItAnswers(t *testing.T) {
	const threads, lists = 4, 5
	d, th, box := start(t)
	listener, connections := hang(t, th.QueueDir)
	for _, th := range []*codexsim.Thread{th, codexsim.Start(t, box), codexsim.Start(t, box), codexsim.Start(t, box)} {
		th.Type("push")
		th.Call("git push")
	}
	for range lists {
		if running, err := d.Client.List(t.Context(), bus.Filter{State: bus.Running}); len(running) != threads {
			t.Fatalf("listed %+v: %v", running, err)
		}
	}
	if n := connections.Load(); n >= threads*lists {
		t.Errorf("every list waited for the daemon on every thread: it had %d connections", n)
	}
	status, err := d.Client.Status(t.Context())
	livetest.Must(t, err)
	var problems []string
	for _, client := range status.Clients {
		problems = append(problems, client.Problems...)
	}
	if strings.Count(strings.Join(problems, "\n"), "Codex's daemon cannot be asked") != threads {
		t.Errorf("the problems are %q", problems)
	}

	livetest.Must(t, listener.Close())
	th.Serve(nil).Approving.Store(true)
	livetest.WaitFor(t, "the approval to show", func() bool { return d.Session(th.ID).ExecutionState == bus.Waiting })
}
