package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// docsSnippet returns the first block of code in a language under a heading of a page.
func docsSnippet(t *testing.T, page, heading, language string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(moduleRoot, "docs", page))
	livetest.Must(t, err)
	_, section, _ := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	_, block, _ := strings.Cut(section, "```"+language+"\n")
	code, _, found := strings.Cut(block, "```")
	if !found {
		t.Fatalf("%s has no %s under %q", page, language, heading)
	}
	return code
}

// snippetWorker starts a simulated session that gives one reply to everything.
func snippetWorker(t *testing.T, c *cli, name, reply string) *claudesim.Session {
	t.Helper()
	s, err := claudesim.Start(c.box, claudesim.Options{Name: name, Model: func(claudesim.Prompt) claudesim.Turn {
		return claudesim.Turn{claudesim.Reply(reply)}
	}})
	livetest.Must(t, err)
	t.Cleanup(func() { livetest.Must(t, s.Close()) })
	return s
}
