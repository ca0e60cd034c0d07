//go:build live

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// snippetInNode runs a snippet beside one npm package, and requires that it prints the ack.
func snippetInNode(t *testing.T, name, version, code string) {
	t.Helper()
	manifest := livetest.Install(t, livetest.Package{Name: name, Version: version, Program: name + "/package.json"})
	c := newCLI(t, livetest.Sandbox(t))
	c.replier("worker", "12 pass")
	livetest.Must(t, os.Symlink(strings.TrimSuffix(manifest, filepath.FromSlash("/"+name+"/package.json")), c.box.Path("node_modules")))
	livetest.Must(t, os.WriteFile(c.box.Path("main.mjs"), []byte(code), 0o600))
	if got := c.launch(c.command("node", "main.mjs"))().want(t, 0); got != "acked 12 pass\n" {
		t.Errorf("the snippet printed %q", got)
	}
}

func TestDocsNATSInJavaScript(t *testing.T) {
	t.Parallel()
	snippetInNode(t, "@nats-io/transport-node", "3.5.0", docsSnippet(t, "nats.md", "From JavaScript", "js"))
}

func TestDocsMCPInJavaScript(t *testing.T) {
	t.Parallel()
	snippetInNode(t, "@modelcontextprotocol/sdk", "1.32.3", docsSnippet(t, "orchestrating.md", "From an agent: MCP", "js"))
}

func TestDocsNATSCommandLine(t *testing.T) {
	t.Parallel()
	nats := livetest.InstallGo(t, "github.com/nats-io/natscli/nats", "v0.5.0")
	c := newCLI(t, livetest.Sandbox(t), "PATH="+filepath.Dir(nats)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	c.replier("worker", "12 pass")
	run := func(heading string) string {
		script := docsSnippet(t, "nats.md", "Connect", "sh") + docsSnippet(t, "nats.md", heading, "sh")
		return c.launch(c.command("sh", "-ec", script))().want(t, 0)
	}

	if receipt := decode[bus.Receipt](t, run("Call a verb")); receipt.State != bus.Acked || receipt.Reply != "12 pass" {
		t.Errorf("receipt: %+v", receipt)
	}
	for heading, want := range map[string]string{
		"Discovery":                   "ccbus.api.v1.send",
		"Current state, then changes": `"name":"worker"`,
		"Miss no receipt":             `"state":"acked"`,
	} {
		if got := run(heading); !strings.Contains(got, want) {
			t.Errorf("%s printed no %s:\n%s", heading, want, got)
		}
	}
}

func TestDocsShellOrchestrator(t *testing.T) {
	t.Parallel()
	box := livetest.Sandbox(t)
	c := newCLI(t, box, "PATH="+box.TempDir+string(filepath.ListSeparator)+os.Getenv("PATH"))
	livetest.Must(t, os.WriteFile(filepath.Join(box.TempDir, "gh"), []byte("#!/bin/sh\necho \"$1 $2 $3\" >>merged\n"), 0o700))
	c.replier("api", "READY_FOR_MERGE")
	c.replier("web", "READY_FOR_MERGE")
	c.launch(c.command("sh", "-c", docsSnippet(t, "orchestrating.md", "From a shell", "sh")))().want(t, 0)
	if got := livetest.Read(t, box.Path("merged")); got != "pr merge api\npr merge web\n" {
		t.Errorf("gh was called with %q", got)
	}
}
