package e2e

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// clientFiles has, for each client, the files that its setup edits, as a user with secrets might have them.
var clientFiles = map[string]map[string]string{
	"claude": {
		".claude.json":          `{"primaryApiKey":"s3cret","mcpServers":{"other":{"command":"x","env":{"KEY":"s3cret"}}}}`,
		".claude/settings.json": "{\n  \"apiKeyHelper\": \"echo s3cret\"\n}\n",
	},
	"copilot": {
		".copilot/mcp-config.json": "{\n  \"mcpServers\": {\n    // s3cret\n  }\n}",
		".copilot/settings.json":   `{"token":"s3cret"}`,
	},
	"codex": {".codex/config.toml": "# mine\nmcp_servers = { other = { command = 'x', env.KEY = 's3cret' } }"},
}

func withFilesOf(t *testing.T, client string) *cli {
	t.Helper()
	c := newCLI(t, livetest.Sandbox(t))
	for name, text := range clientFiles[client] {
		livetest.Put(t, c.box.Path(name), text)
	}
	return c
}

// copyTo copies the binary into a new folder of the home. Were this process to write the copy, a child that
// another test starts could inherit the open file, and the system would then refuse to run it.
func (c *cli) copyTo(folder string) (program string) {
	c.t.Helper()
	livetest.Must(c.t, os.Mkdir(c.box.Path(folder), 0o700))
	c.launch(c.command("cp", c.path, folder))().want(c.t, 0)
	return c.box.Path(folder, filepath.Base(c.path))
}

// homeTree returns the text of every file in the home, and "" for each folder.
func (c *cli) homeTree() map[string]string {
	c.t.Helper()
	tree := map[string]string{}
	livetest.Must(c.t, fs.WalkDir(os.DirFS(c.box.Home), ".", func(name string, entry fs.DirEntry, err error) error {
		if tree[name] = ""; err == nil && !entry.IsDir() {
			tree[name] = livetest.Read(c.t, c.box.Path(name))
		}
		return err
	}))
	return tree
}

func TestSetupNeitherShowsNorCopiesAUsersValue(t *testing.T) {
	t.Parallel()
	for client, files := range clientFiles {
		t.Run(client, func(t *testing.T) {
			c := withFilesOf(t, client)
			for _, flags := range []string{"--dry-run", "--dry-run --json", "--yes", "--remove --dry-run --json", "--remove --yes"} {
				o := c.start(strings.Fields("setup " + client + " " + flags)...)()
				if o.want(t, 0); strings.Contains(o.stdout+o.stderr, "s3cret") || !strings.Contains(o.stdout, "ervers.ccbus") {
					t.Errorf("%s printed %+v", flags, o)
				}
			}
			for name, text := range c.homeTree() {
				if want, isUsers := files[name]; text != want && name != ".copilot/settings.json" {
					t.Errorf("%s holds %q; it is the user's: %v", name, text, isUsers)
				}
			}
		})
	}
}

func TestSetupChangesNothingWhenOneFileIsReadOnly(t *testing.T) {
	t.Parallel()
	for client, files := range clientFiles {
		for name := range files {
			t.Run(name, func(t *testing.T) {
				c := withFilesOf(t, client)
				refused := func(flags ...string) {
					t.Helper()
					before := c.homeTree()
					livetest.Must(t, os.Chmod(c.box.Path(name), 0o400))
					o := c.start(append([]string{"setup", client}, flags...)...)()
					if after := c.homeTree(); o.code != 1 || !strings.Contains(o.stderr, "read-only") || !maps.Equal(before, after) {
						t.Errorf("%s gave %+v, and left %q", flags, o, after)
					}
					livetest.Must(t, os.Chmod(c.box.Path(name), 0o600))
				}
				refused("--dry-run")
				refused("--yes")
				if c.run(0, "setup", client, "--yes"); name != ".copilot/settings.json" { // A removal does not edit that file.
					refused("--yes", "--remove")
				}
			})
		}
	}
}

func TestSetupKeepsAHardLink(t *testing.T) {
	t.Parallel()
	for client, files := range clientFiles {
		c := withFilesOf(t, client)
		for name := range files {
			livetest.Must(t, os.Link(c.box.Path(name), c.box.Path(name+".twin")))
		}
		for _, flags := range []string{"--yes", "--yes --remove"} {
			c.run(0, strings.Fields("setup "+client+" "+flags)...)
			for name := range files {
				if own, twin := livetest.Read(t, c.box.Path(name)), livetest.Read(t, c.box.Path(name+".twin")); own != twin {
					t.Errorf("after %s, %s holds %q, and its twin %q", flags, name, own, twin)
				}
			}
		}
	}
}

func TestSetupLeavesACommandOfTheUsersThatRunsCcbus(t *testing.T) {
	t.Parallel()
	const hook, server = `"audit-prompt && ccbus hook claude"`, `{"mcpServers":{"ccbus":{"command":"op","args":["run","--","ccbus","mcp"]}}}`
	c, settings := setupWith(t, `{"hooks":{"UserPromptSubmit":[{"hooks":[{"type":"command","command":`+hook+`}]}]}}`)
	livetest.Put(t, c.box.Path(".claude.json"), server)
	for i, flags := range []string{"--yes", "--yes --remove"} {
		said := c.run(0, strings.Fields("setup claude "+flags)...)
		if got := livetest.Read(t, settings); !strings.Contains(got, hook) || strings.Count(got, " hook claude") != []int{3, 1}[i] {
			t.Errorf("%s gave %s", flags, got)
		}
		if got := livetest.Read(t, c.box.Path(".claude.json")); got != server || !strings.Contains(strings.Join(strings.Fields(said), " "), "is left as it is") {
			t.Errorf("%s gave %s, and said\n%s", flags, got, said)
		}
	}
}

func TestDoctorNamesEachSettingWhoseProgramHasGone(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	program := c.copyTo("it's here")
	setUp := func(program string) {
		for client := range clientFiles {
			c.launch(c.command(program, "setup", client, "--yes"))().want(t, 0)
		}
	}
	want := func(cause string, places ...string) {
		t.Helper()
		var got []string
		for _, f := range decode[struct {
			Findings []struct{ Code, Message string }
		}](t, c.run(0, "doctor", "--json")).Findings {
			if f.Code == "program_missing" {
				got = append(got, filepath.ToSlash(f.Message))
			}
		}
		if len(got) != len(places) {
			t.Fatalf("got %q, want %q", got, places)
		}
		for i, place := range places {
			if !strings.Contains(got[i], place) || !strings.Contains(got[i], "it's here") || !strings.Contains(got[i], cause) {
				t.Errorf("got %q, want %q and %q", got[i], place, cause)
			}
		}
	}
	all := []string{
		"MCP server in ~/.claude.json", "UserPromptSubmit hook in ~/.claude/settings.json", "SessionStart hook in ~/.claude/settings.json",
		"MCP server in ~/.copilot/mcp-config.json", "MCP server in ~/.codex/config.toml",
	}
	setUp(program)
	want("")
	livetest.Must(t, os.Remove(program))
	want("is not there", all...)
	livetest.Put(t, program, "")
	want("is not executable", all...)
	setUp(c.path)
	want("")
}

func TestDoctorNamesSettingsThatItCannotCheck(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	livetest.Put(t, c.box.Path(".codex", "config.toml"), "model = 'x'\nkey = s3cret\n")
	if said := c.run(0, "doctor", "--json"); !strings.Contains(said, `"settings_unreadable"`) || !strings.Contains(said, "config.toml: line 2") || strings.Contains(said, "s3cret") {
		t.Errorf("doctor said %s", said)
	}
}
