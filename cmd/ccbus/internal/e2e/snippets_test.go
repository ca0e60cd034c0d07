package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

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
