package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

func setupWith(t *testing.T, settings string) (*cli, string) {
	t.Helper()
	c := newCLI(t, livetest.Sandbox(t))
	path := c.box.Path(".claude", "settings.json")
	livetest.Put(t, path, settings)
	return c, path
}

func TestSetupClaudeChangesOnlyWhatWasAgreedTo(t *testing.T) {
	t.Parallel()
	const before = "\uFEFF{\r\n\t\"model\": \"opus\"\r\n}\r\n"
	c, settings := setupWith(t, before)

	c.run(2, "setup", "claude")
	if shown := c.run(0, "setup", "claude", "--dry-run"); !strings.Contains(shown, " hook claude") || livetest.Read(t, settings) != before {
		t.Fatalf("a dry run showed\n%s\nand left\n%s", shown, livetest.Read(t, settings))
	}

	c.run(0, "setup", "claude", "--yes")
	if got := livetest.Read(t, settings); !strings.Contains(got, " hook claude") || strings.Contains(got, "crossSessionInbound") {
		t.Errorf("--yes gave\n%s", got)
	}
	if again := c.run(0, "setup", "claude", "--yes", "--json"); !strings.Contains(again, `"changes":[]`) {
		t.Errorf("a second run gave %s", again)
	}

	untapped := livetest.Read(t, settings) + livetest.Read(t, c.box.Path(".claude.json"))
	c.run(0, "setup", "claude", "--yes", "--statusline")
	c.run(0, "setup", "claude", "--yes", "--statusline", "--remove")
	if got := livetest.Read(t, settings) + livetest.Read(t, c.box.Path(".claude.json")); got != untapped {
		t.Errorf("--remove --statusline gave\n%s", got)
	}

	c.run(0, "setup", "claude", "--yes", "--accept-inbound", "--statusline")
	c.run(0, "setup", "claude", "--yes", "--remove")
	if got := livetest.Read(t, settings); strings.Contains(got, "hook") || !strings.Contains(got, `"crossSessionInbound": "accept"`) {
		t.Errorf("--remove gave\n%s", got)
	}
	c.run(0, "setup", "claude", "--yes", "--remove", "--accept-inbound")
	if got, servers := livetest.Read(t, settings), livetest.Read(t, c.box.Path(".claude.json")); got != before || servers != "{}\n" {
		t.Errorf("removal left %q and %q", got, servers)
	}
}

func TestSetupChangesNoFileWhenOneCannotBeParsed(t *testing.T) {
	t.Parallel()
	const broken = "{\n  \"model\": \"opus\",\n}\n"
	c, settings := setupWith(t, broken)
	o := c.start("setup", "claude", "--yes")()
	o.want(t, 1)
	if _, err := os.Stat(c.box.Path(".claude.json")); err == nil || livetest.Read(t, settings) != broken || !strings.Contains(o.stderr, settings) {
		t.Errorf("stat: %v, stderr: %s", err, o.stderr)
	}
}

func TestHookAdmitsEverythingWhenNoDaemonCanStart(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	livetest.Put(t, filepath.Join(c.box.BusHome, "config.yaml"), "ttl: nonsense\n")
	for _, stdin := range []string{`{"session_id":"s","prompt":"hello"}`, "", "{", "[1]"} {
		hook := c.command(c.path, "hook", "claude", "--no-such-flag")
		hook.Stdin = strings.NewReader(stdin)
		if o := c.launch(hook)(); o != (outcome{}) {
			t.Errorf("%q: %+v", stdin, o)
		}
	}
}

func TestSetupCopilotSaysWhatItTurnsOnAndCanBeUndone(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	settings, extension := c.box.Path(".copilot", "settings.json"), c.box.Path(".copilot", "extensions", "ccbus")
	const before = "{\n  // mine\n  \"theme\": \"dark\"\n}\n"
	livetest.Put(t, settings, before)

	c.run(2, "setup", "copilot")
	if shown := c.run(0, "setup", "copilot", "--dry-run"); !strings.Contains(shown, "experimental mode") || livetest.Read(t, settings) != before {
		t.Fatalf("a dry run showed\n%s", shown)
	}
	c.run(0, "setup", "copilot", "--yes")
	if got := livetest.Read(t, settings); !strings.Contains(got, "// mine") || !strings.Contains(got, `"experimental": true`) ||
		!strings.Contains(livetest.Read(t, filepath.Join(extension, "extension.mjs")), "joinSession") {
		t.Errorf("--yes gave\n%s", got)
	}
	if again := c.run(0, "setup", "copilot", "--yes", "--json"); !strings.Contains(again, `"changes":[]`) {
		t.Errorf("a second run gave %s", again)
	}
	c.run(0, "setup", "copilot", "--yes", "--remove")
	if _, err := os.Stat(extension); err == nil || strings.Contains(livetest.Read(t, c.box.Path(".copilot", "mcp-config.json")), "ccbus") {
		t.Error("--remove left the extension or the server")
	}
}
