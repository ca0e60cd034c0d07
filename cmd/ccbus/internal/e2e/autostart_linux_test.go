package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

// with returns c with more variables.
func (c *cli) with(env ...string) *cli {
	other := *c
	other.env = slices.Concat(c.env, env)
	return &other
}

func (c *cli) daemonVariables() []string {
	return strings.Split(livetest.Read(c.t, fmt.Sprintf("/proc/%d/environ", c.status().PID)), "\x00")
}

func (c *cli) claudeFolders() []string {
	clients := c.status().Clients
	return clients[slices.IndexFunc(clients, func(s bus.ClientStatus) bool { return s.Client == bus.Claude })].Folders
}

func TestASessionStartsTheDaemonWithoutItsProjectsVariables(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"hook claude", "mcp"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			c := newCLI(t, livetest.Sandbox(t))
			livetest.Put(t, c.box.Path("ccbus", "config.yaml"), "passEnv: [GORACE, NAMED, CLAUDECODE]\ncodex:\n  dirs: [$WORK/codex]\n")
			kept := []string{"NAMED=key", "WORK=" + c.box.Home, "LANG=C", "CLAUDE_CONFIG_DIR=" + c.box.Path("other")}
			dropped := []string{"CLAUDECODE=1", "CLAUDE_PID=1", "ANTHROPIC_API_KEY=key", "CCBUS_TTL=nonsense", "CCBUS_PASS_ENV=ANTHROPIC_API_KEY", "GIT_DIR=/x"}
			c.with("WORK=/w", "CLAUDE_CONFIG_DIR="+c.box.Path("work")).run(0, "setup", "claude", "--yes")

			// The command's stdin is empty, so it ends before the daemon is up.
			if o := c.with(slices.Concat(kept, dropped)...).start(strings.Fields(command)...)(); o != (outcome{}) {
				t.Fatalf("%+v", o)
			}
			c.awaitDaemon()
			got := c.daemonVariables()
			for _, pair := range slices.Concat(kept, dropped) {
				if slices.Contains(got, pair) != slices.Contains(kept, pair) {
					t.Errorf("wrong about %s: %q", pair, got)
				}
			}
			if got, want := c.claudeFolders(), []string{c.box.Path("work"), c.box.Path("other")}; !slices.Equal(got, want) {
				t.Errorf("the daemon watches %q, want %q", got, want)
			}
		})
	}
}

func TestASessionsDaemonErasesNothingThatTheUsersVariableKeeps(t *testing.T) {
	t.Parallel()
	for retention, isKept := range map[string]bool{"52w": true, "1s": false} {
		c := newCLI(t, livetest.Sandbox(t))
		shell := c.with("CCBUS_RETENTION="+retention, "CCBUS_STALL_AFTER=1h", "CCBUS_TTL=8d")
		shell.run(0, "hook", "claude")
		c.awaitDaemon()
		if slices.Contains(c.daemonVariables(), "CCBUS_RETENTION="+retention) != isKept {
			t.Errorf("with %s the daemon has %q", retention, c.daemonVariables())
		}
		said := shell.run(0, "doctor", "--json")
		if !strings.Contains(said, "CCBUS_STALL_AFTER") || strings.Contains(said, "CCBUS_TTL") || strings.Contains(said, "CCBUS_RETENTION") == isKept {
			t.Errorf("with %s doctor said %s", retention, said)
		}
		c.run(0, "config", "set", "stallAfter", "1h")
		c.run(0, "config", "set", "retention", "7d")
		if said := c.run(0, "doctor", "--json"); strings.Contains(said, "stallAfter") || strings.Contains(said, "value of retention") != isKept {
			t.Errorf("with %s and the file doctor said %s", retention, said)
		}
	}
}

func TestSetupHasCodexPassOnWhatTheDaemonNeeds(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	file := c.box.Path(".codex", "config.toml")
	livetest.Put(t, file, "[mcp_servers.ccbus]\nenv_vars = [\"MINE\"]\n")
	livetest.Put(t, c.box.Path("ccbus", "config.yaml"), "passEnv: [NAMED, CLAUDECODE]\n")
	c.with("HTTPS_PROXY=http://me:s3cret@127.0.0.1:1", "SSH_AUTH_SOCK=/s3cret", "OTHER_KEY=s3cret").run(0, "setup", "codex", "--yes")
	text := livetest.Read(t, file)
	for word, want := range map[string]bool{
		"MINE": true, "NAMED": true, "HTTPS_PROXY": true, "SSH_AUTH_SOCK": true, "s3cret": false, "OTHER_KEY": false, "CLAUDECODE": false, "PATH": false,
	} {
		if strings.Contains(text, word) != want {
			t.Errorf("wrong about %s:\n%s", word, text)
		}
	}
	if c.run(0, "setup", "codex", "--yes"); livetest.Read(t, file) != text {
		t.Errorf("a shell that lacks them has left\n%s", livetest.Read(t, file))
	}
}

func TestSetupRecordsEachAccountByItself(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	work := c.with("CLAUDE_CONFIG_DIR=" + c.box.Path("work"))
	c.run(0, "ls")
	want := func(folders ...string) {
		t.Helper()
		if got := query[config.Setting](c, "config", "get", "claude.dirs"); got.Value != strings.Join(folders, ":") || (got.Origin == config.FromRecording) != (len(folders) > 1) {
			t.Errorf("got %+v, want %q", got, folders)
		}
		if got := c.claudeFolders(); !slices.Equal(got, folders) {
			t.Errorf("the running daemon watches %q, want %q", got, folders)
		}
	}
	if said := work.with("CCBUS_TTL=1h").run(0, "setup", "claude", "--yes", "--json"); !strings.Contains(said, "does not get CCBUS_TTL") {
		t.Errorf("setup said %s", said)
	}
	want(c.box.Path("work"), c.box.Path(".claude"))
	c.run(0, "setup", "claude", "--yes")
	c.run(0, "setup", "claude", "--yes", "--remove")
	if want(c.box.Path("work"), c.box.Path(".claude")); !strings.Contains(livetest.Read(t, c.box.Path("work", "settings.json")), "hook claude") {
		t.Error("the removal reached another account")
	}
	work.run(0, "setup", "claude", "--yes", "--remove")
	want(c.box.Path(".claude"))
}
