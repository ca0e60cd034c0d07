//go:build live

package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// The hub advertises a name, and the observers dial a loopback address that only Linux has.
func TestDocsObserversOfAHubAddressedByIP(t *testing.T) {
	t.Parallel()
	nats := livetest.InstallGo(t, "github.com/nats-io/natscli/nats", "v0.5.0")
	manifest := livetest.Install(t, livetest.Package{Name: "@nats-io/transport-node", Version: "3.5.0", Program: "@nats-io/transport-node/package.json"})
	c := newCLI(t, livetest.Sandbox(t), "PATH="+filepath.Dir(nats)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	livetest.Must(t, os.Symlink(strings.TrimSuffix(manifest, "/@nats-io/transport-node/package.json"), c.box.Path("node_modules")))
	_, port, _ := net.SplitHostPort(livetest.FreeAddress())
	address := "127.0.0.2:" + port
	node := c.service("hub", c.path, "hub", "serve", "--listen", address, "--advertise", "hub.invalid:7411")
	node.start()
	livetest.WaitFor(t, "the hub to listen", func() bool { return strings.Contains(node.logged(), "is serving the hub") })
	member := newCLI(t, livetest.Sandbox(t))
	member.run(0, "join", c.run(0, "hub", "invite", "laptop"), "--url", "tls://"+address)

	ours := strings.NewReplacer("hub.example.com:7411", address, "203.0.113.7:7411", address, "'ccbus.receipt.>'", "'ccbus.member.*' --count 1")
	got := c.launch(c.command("sh", "-ec", ours.Replace(docsSnippet(t, "machines.md", "Subscribing on the hub", "sh"))))().want(t, 0)
	if !strings.Contains(got, "ccbus-hub") || !strings.Contains(got, `"machine":"laptop"`) {
		t.Errorf("the commands printed:\n%s", got)
	}
	script := ours.Replace(docsSnippet(t, "machines.md", "A hub addressed by IP", "js"))
	for _, script := range []string{script, strings.Replace(script, `, servername: "ccbus-hub"`, "", 1)} {
		livetest.Put(t, c.box.Path("main.mjs"), script)
		if got := c.launch(c.command("node", "main.mjs"))().want(t, 0); got != "laptop up\n" {
			t.Errorf("%s\nprinted %q", script, got)
		}
	}
}
