package codexsetup_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/ccbus/ccbus/adapters/codex/codexsetup"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/setup"
)

var update = flag.Bool("update", false, "write the results into testdata/forms.txtar")

var (
	install = setup.Request{Program: `/home/o'hara/ccbus`, Env: map[string]string{"CCBUS_HOME": `C:\bus`}}
	remove  = setup.Request{Remove: true}
)

// after returns config.toml as a request leaves it in a folder.
func after(t *testing.T, dir, text string, r setup.Request) string {
	t.Helper()
	path := filepath.Join(dir, "config.toml")
	livetest.Must(t, os.WriteFile(path, []byte(text), 0o600))
	r.Dir = dir
	plan, err := setup.NewPlan(codexsetup.Client.Edits(r))
	if err == nil {
		_, err = plan.Apply(t.Context())
	}
	if err != nil {
		t.Fatalf("%v, given\n%s", err, text)
	}
	return livetest.Read(t, path)
}

// forms has three files for each way of writing the servers: the user's, what setup makes of it, and what a removal then leaves.
func forms(t *testing.T) *txtar.Archive {
	archive, err := txtar.ParseFile(filepath.Join("testdata", "forms.txtar"))
	livetest.Must(t, err)
	return archive
}

// savings are the ways in which editors save a text.
var savings = map[string]func(string) string{
	"as it is":          func(text string) string { return text },
	"on Windows":        func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") },
	"no final line end": func(text string) string { return strings.TrimSuffix(text, "\n") },
}

func TestEachFormIsEditedInItsOwnStyle(t *testing.T) {
	archive, dir := forms(t), t.TempDir()
	for i := 0; i < len(archive.Files); i += 3 {
		form, installed, removed := archive.Files[i], &archive.Files[i+1], &archive.Files[i+2]
		if *update {
			installed.Data = []byte(after(t, dir, string(form.Data), install))
			removed.Data = []byte(after(t, dir, string(installed.Data), remove))
			livetest.Put(t, filepath.Join("testdata", "forms.txtar"), string(txtar.Format(archive)))
		}
		for saving, saved := range savings {
			got := after(t, dir, saved(string(form.Data)), install)
			if got != saved(string(installed.Data)) || after(t, dir, got, install) != got {
				t.Errorf("%s, %s: setup, run twice too, gave\n%q", form.Name, saving, got)
			}
			if got = after(t, dir, got, remove); got != saved(string(removed.Data)) {
				t.Errorf("%s, %s: the removal gave\n%q", form.Name, saving, got)
			}
		}
	}
}

// The tools would otherwise go on with the old folder, and so with a daemon that no command reaches.
func TestAFolderThatIsNoLongerMovedLeavesTheEntry(t *testing.T) {
	archive, dir, usual := forms(t), t.TempDir(), setup.Request{Program: install.Program}
	for i := 0; i < len(archive.Files); i += 3 {
		form, installed := archive.Files[i], archive.Files[i+1]
		if got := after(t, dir, string(installed.Data), usual); strings.Contains(got, setup.HomeVariable) || after(t, dir, got, usual) != got {
			t.Errorf("%s: setup, run twice too, gave\n%s", form.Name, got)
		}
	}
	const own = "[mcp_servers.ccbus.env]\nTOKEN = 'mine'\n"
	if got := after(t, dir, after(t, dir, own, install), usual); !strings.HasPrefix(got, own) {
		t.Errorf("setup gave\n%s", got)
	}
}

func TestAnEmptyFileStays(t *testing.T) {
	dir := t.TempDir()
	if got := after(t, dir, "", install); !strings.HasPrefix(got, "[mcp_servers.ccbus]\n") || after(t, dir, got, remove) != "" {
		t.Errorf("setup gave\n%s", got)
	}
}
