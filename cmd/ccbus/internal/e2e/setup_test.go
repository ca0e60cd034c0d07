package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

func setupRead(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	livetest.Must(t, err)
	return string(data)
}

func setupWith(t *testing.T, settings string) (*cli, string) {
	t.Helper()
	c := newCLI(t, livetest.Sandbox(t))
	path := c.box.Path(".claude", "settings.json")
	livetest.Must(t, os.Mkdir(filepath.Dir(path), 0o700))
	livetest.Must(t, os.WriteFile(path, []byte(settings), 0o600))
	return c, path
}

func TestSetupClaudeChangesOnlyWhatWasAgreedTo(t *testing.T) {
	const before = "\uFEFF{\r\n\t\"model\": \"opus\"\r\n}\r\n"
	c, settings := setupWith(t, before)

	c.run(2, "setup", "claude")
	if shown := c.run(0, "setup", "claude", "--dry-run"); !strings.Contains(shown, " hook claude") || setupRead(t, settings) != before {
		t.Fatalf("a dry run showed\n%s\nand left\n%s", shown, setupRead(t, settings))
	}

	c.run(0, "setup", "claude", "--yes")
	if got := setupRead(t, settings); !strings.Contains(got, " hook claude") || strings.Contains(got, "crossSessionInbound") {
		t.Errorf("--yes gave\n%s", got)
	}
	if again := c.run(0, "setup", "claude", "--yes", "--json"); !strings.Contains(again, `"changes":[]`) {
		t.Errorf("a second run gave %s", again)
	}

	c.run(0, "setup", "claude", "--yes", "--accept-inbound")
	c.run(0, "setup", "claude", "--yes", "--remove")
	if got := setupRead(t, settings); strings.Contains(got, "hook") || !strings.Contains(got, `"crossSessionInbound": "accept"`) {
		t.Errorf("--remove gave\n%s", got)
	}
	c.run(0, "setup", "claude", "--yes", "--remove", "--accept-inbound")
	if got, servers := setupRead(t, settings), setupRead(t, c.box.Path(".claude.json")); got != before || servers != "{}\n" {
		t.Errorf("removal left %q and %q", got, servers)
	}
}

func TestSetupChangesNoFileWhenOneCannotBeParsed(t *testing.T) {
	const broken = "{\n  \"model\": \"opus\",\n}\n"
	c, settings := setupWith(t, broken)
	o := c.start("setup", "claude", "--yes")()
	o.want(t, 1)
	if _, err := os.Stat(c.box.Path(".claude.json")); err == nil || setupRead(t, settings) != broken || !strings.Contains(o.stderr, settings) {
		t.Errorf("stat: %v, stderr: %s", err, o.stderr)
	}
}

func TestHookAdmitsEverythingAndStartsNoDaemon(t *testing.T) {
	c := newCLI(t, livetest.Sandbox(t), "CCBUS_TTL=nonsense")
	for _, input := range []string{`{"session_id":"s","prompt":"hello"}`, "", "{", "[1]"} {
		hook := c.command(c.path, "hook", "claude", "--no-such-flag")
		hook.Stdin = strings.NewReader(input)
		if o := c.launch(hook)(); o != (outcome{}) {
			t.Errorf("%q: %+v", input, o)
		}
	}
	if _, err := os.Stat(filepath.Join(c.box.BusHome, "daemon.log")); err == nil {
		t.Error("a daemon was started")
	}
}

func TestSetupCopilotSaysWhatItTurnsOnAndCanBeUndone(t *testing.T) {
	c := newCLI(t, livetest.Sandbox(t))
	settings, extension := c.box.Path(".copilot", "settings.json"), c.box.Path(".copilot", "extensions", "ccbus")
	const before = "{\n  // mine\n  \"theme\": \"dark\"\n}\n"
	livetest.Put(t, settings, before)

	c.run(2, "setup", "copilot")
	if shown := c.run(0, "setup", "copilot", "--dry-run"); !strings.Contains(shown, "experimental mode") || setupRead(t, settings) != before {
		t.Fatalf("a dry run showed\n%s", shown)
	}
	c.run(0, "setup", "copilot", "--yes")
	if got := setupRead(t, settings); !strings.Contains(got, "// mine") || !strings.Contains(got, `"experimental": true`) ||
		!strings.Contains(setupRead(t, filepath.Join(extension, "extension.mjs")), "joinSession") {
		t.Errorf("--yes gave\n%s", got)
	}
	if again := c.run(0, "setup", "copilot", "--yes", "--json"); !strings.Contains(again, `"changes":[]`) {
		t.Errorf("a second run gave %s", again)
	}
	c.run(0, "setup", "copilot", "--yes", "--remove")
	if _, err := os.Stat(extension); err == nil || strings.Contains(setupRead(t, c.box.Path(".copilot", "mcp-config.json")), "ccbus") {
		t.Error("--remove left the extension or the server")
	}
}
