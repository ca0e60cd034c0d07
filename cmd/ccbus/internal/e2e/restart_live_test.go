//go:build live

package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestDocsDurableConsumerInJavaScript(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	livetest.Must(t, os.MkdirAll(c.box.Path("node_modules", "@nats-io"), 0o700))
	for name, version := range map[string]string{"@nats-io/transport-node": "3.5.0", "@nats-io/jetstream": "3.4.0"} {
		manifest := livetest.Install(t, livetest.Package{Name: name, Version: version, Program: name + "/package.json"})
		livetest.Must(t, os.Symlink(filepath.Dir(manifest), c.box.Path("node_modules", name)))
	}
	livetest.Must(t, os.WriteFile(c.box.Path("main.mjs"), []byte(docsSnippet(t, "nats.md", "A consumer that outlives the daemon", "js")), 0o600))
	printed, err := os.Create(c.box.Path("printed"))
	livetest.Must(t, err)
	defer printed.Close()
	startNode := func() (kill func()) {
		node := c.command("node", "main.mjs")
		node.Stdout, node.Stderr = printed, t.Output()
		livetest.Must(t, node.Start())
		kill = func() { _, _ = node.Process.Kill(), node.Wait() } // It may have been killed before.
		t.Cleanup(kill)
		return kill
	}
	prints := func(lines ...string) {
		t.Helper()
		for _, line := range lines {
			livetest.WaitFor(t, line, func() bool { return strings.Contains(livetest.Read(t, printed.Name()), line+"\n") })
		}
	}
	send := func(code int, key string, flags ...string) {
		t.Helper()
		c.run(code, append([]string{"send", "worker", key, "--as", "nightly", "--id", key, "--no-retry"}, flags...)...)
	}

	worker := c.replier("worker", "done")
	killNode := startNode()
	c.run(0, "send", "worker", "not ours", "--id", "foreign", "--await-ack")
	send(0, "first", "--await-ack")
	prints("first acked")

	// A turn ends and a message waits while the daemon is dead. Only the example can start the next daemon.
	finish := make(chan struct{})
	worker.Script(claudesim.Turn{claudesim.Tool(claudesim.On(finish))})
	send(0, "running")
	send(0, "waiting")
	livetest.Must(t, worker.WaitPrompts(t.Context(), 3))
	daemon, err := os.FindProcess(c.status().PID)
	livetest.Must(t, err)
	livetest.Must(t, daemon.Kill())
	close(finish)
	prints("running acked", "waiting acked")

	// Both die, and the port is taken.
	killNode()
	worker.Script(claudesim.Turn{claudesim.ServerError()})
	send(3, "unheard", "--await-ack")
	address := strings.TrimPrefix(query[bus.Env](c, "env").NatsURL, "nats://")
	c.killDaemon()
	squatter, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	livetest.Must(t, err)
	defer squatter.Close()
	startNode()
	prints("unheard nacked")

	// A job that has moved has not failed.
	c.blocked("busy")
	c.run(0, "send", "busy", "first in line")
	c.run(0, "send", "busy", "moved", "--as", "nightly", "--id", "moved")
	c.run(0, "move", "moved", "--to", "worker")
	prints("moved acked")

	c.run(0, "forget", "first")
	send(0, "rewritten", "--await-ack")
	prints("rewritten acked")
	if all := livetest.Read(t, printed.Name()); strings.Contains(all, "foreign") || strings.Contains(all, "moved nacked") {
		t.Errorf("it printed %s", all)
	}
}

func TestLiveATypedPromptIsReadAgainWhole(t *testing.T) {
	r := newClaudeRig(t)
	text := strings.Repeat(`a "long" prompt with é, `, 15) + "and its end"
	r.worker().Type(text)
	var receipts []bus.Receipt
	livetest.WaitFor(t, "the prompt's ack", func() bool {
		receipts = r.pollReceipts("worker")
		return len(receipts) == 1 && receipts[0].State == bus.Acked
	})
	if body := r.run(0, "receipt", string(receipts[0].MessageID), "--body"); body != text {
		t.Errorf("the text is %q", body)
	}
}

func TestDocsAfterARestart(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	c.blocked("api")
	got := c.launch(c.command("sh", "-ec", docsSnippet(t, "orchestrating.md", "After a restart", "sh")))().want(t, 0)
	if strings.Count(got, "nightly/endpoint") != 2 || !strings.Contains(got, "none") {
		t.Errorf("the snippet printed\n%s", got)
	}
}
