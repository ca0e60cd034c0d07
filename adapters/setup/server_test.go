package setup

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyAServerThatSetupMayHaveWrittenIsChanged(t *testing.T) {
	dir := t.TempDir()
	script, otherGoProgram := filepath.Join(dir, "ccbus-wrapper"), filepath.Join(dir, "ccbus-proxy.exe")
	self, err := os.Executable()
	if err == nil {
		err = os.WriteFile(script, []byte("#!/bin/sh\n"), 0o600)
	}
	if err == nil {
		err = os.Symlink(self, otherGoProgram)
	}
	if err != nil {
		t.Fatal(err)
	}
	type entry struct {
		Command string   `json:"command,omitempty"`
		Args    []string `json:"args,omitempty"`
		URL     string   `json:"url,omitempty"`
	}
	mcp := []string{"mcp"}
	for name, c := range map[string]struct {
		entry
		isOurs bool
	}{
		"by its name":               {entry{Command: "ccbus", Args: mcp}, true},
		"moved":                     {entry{Command: filepath.Join(dir, "ccbus-1.2"), Args: mcp}, true},
		"renamed, and then moved":   {entry{Command: filepath.Join(dir, "bus"), Args: mcp}, true},
		"a URL":                     {entry{URL: "http://localhost/mcp"}, false},
		"other arguments":           {entry{Command: "op", Args: []string{"run", "ccbus", "mcp"}}, false},
		"a script":                  {entry{Command: script, Args: mcp}, false},
		"another Go program":        {entry{Command: otherGoProgram, Args: mcp}, false},
		"in the client's PATH only": {entry{Command: "ccbus-with-keys", Args: mcp}, false},
		"in a project":              {entry{Command: "./bin/bus", Args: mcp}, false},
		"behind a variable":         {entry{Command: "${HOME}/ccbus", Args: mcp}, false},
		"on a disk that is away":    {entry{Command: filepath.Join(dir, "start-bus")}, false},
	} {
		before, _ := json.Marshal(map[string]map[string]entry{"s": {"ccbus": c.entry}})
		for _, r := range []Request{{Program: "/new/ccbus"}, {Program: "/new/ccbus", Remove: true}} {
			got := rewrite(t, string(before), func(d *Document) error { return r.EditServer(d, Server{Table: "s"}) })
			if (got != string(before)) != c.isOurs || strings.Contains(got, r.Program) != (c.isOurs && !r.Remove) {
				t.Errorf("%s: with Remove %v it became %s", name, r.Remove, got)
			}
		}
	}
}
