package codexsetup

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/setup"
)

var install = setup.Request{Program: `C:\Users\o'hara\ccbus.exe`, Env: map[string]string{"CCBUS_HOME": "/bus"}}

func mustRewrite(t *testing.T, text string, r setup.Request) string {
	t.Helper()
	next, err := rewrite(text, r)
	if err != nil {
		t.Fatalf("%v, given\n%s", err, text)
	}
	return next
}

func TestRemovalGivesBackTheUsersOwnText(t *testing.T) {
	for _, before := range []string{"", "# mine\nmodel = 'x'\n", "[mcp_servers]\n[mcp_servers.ccbus2] # another\ncommand = 'y'\n"} {
		after := mustRewrite(t, before, install)
		if entry, _, _ := parse(after); entry["command"] != install.Program || !strings.HasPrefix(after, before) || !strings.Contains(after, "CCBUS_HOME") {
			t.Errorf("setup gave\n%s", after)
		}
		if again, removed := mustRewrite(t, after, install), mustRewrite(t, after, setup.Request{Remove: true}); again != after || removed != before {
			t.Errorf("a second run gave %q, and removal %q", again, removed)
		}
	}
}

func TestAnUpdateKeepsWhatTheUserAdded(t *testing.T) {
	const next = "\n# about the next\n[projects.'/p']\ntrust_level = 'trusted'\n"
	after := mustRewrite(t, "[mcp_servers.\"ccbus\"]\ncommand = 'old'\ntool_timeout_sec = 5\n[mcp_servers.ccbus.env]\nA = 'b'\n"+next, install)
	if strings.Contains(after, "old") || !strings.HasPrefix(after, next) || !strings.Contains(after, "tool_timeout_sec = 5\n") || !strings.Contains(after, "A = 'b'") {
		t.Errorf("setup gave\n%s", after)
	}
}

func TestTextThatCannotBeEditedSafelyIsRefused(t *testing.T) {
	for text, cause := range map[string]string{
		"a = 1\nmodel = \n":                              "line 2",
		"mcp_servers = { x = { command = 'y' } }\n":      "[mcp_servers.NAME]",
		"mcp_servers.ccbus.command = 'old'\n":            "[mcp_servers.NAME]",
		"note = '''\n[mcp_servers.ccbus]\nx\n[y]\n'''\n": "[mcp_servers.NAME]",
	} {
		if _, err := rewrite(text, install); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
