package config

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func wantInvalid(t *testing.T, err error, want ...string) {
	t.Helper()
	if !errors.Is(err, ErrInvalid) || slices.ContainsFunc(want, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		t.Errorf("got %v, want a refusal with %q", err, want)
	}
}

func TestAListOfFoldersAsPeopleTypeIt(t *testing.T) {
	p := home(t)
	want := []string{filepath.Join(p.State, ".claude"), filepath.Join(p.State, "my work")}
	for _, separator := range []string{string(filepath.ListSeparator), ",", ", ", ";", " "} {
		for _, root := range []string{"~", "$HOME", "${HOME}", "%USERPROFILE%", p.State} {
			list := root + "/.claude" + separator + root + "/my work"
			check := func(place string) {
				t.Helper()
				if c, err := schema.Load(p, nil); err != nil || !slices.Equal(c.Clients["claude"].Dirs, want) {
					t.Errorf("%q in %s: %v, %v", list, place, c.Clients["claude"], err)
				}
			}
			for _, form := range []string{"'LIST'", "'LIST,'", "\n    - 'LIST'"} {
				save(t, p, "claude:\n  dirs: "+strings.Replace(form, "LIST", list, 1))
				check("the file")
			}
			save(t, p, "")
			for _, variable := range []string{"CCBUS_CLAUDE_DIRS", "CLAUDE_CONFIG_DIR"} {
				t.Setenv(variable, list)
				check(variable)
				t.Setenv(variable, "")
			}
			if err := schema.Set(p, "claude.dirs", list); err != nil {
				t.Fatal(err)
			}
			check("config set")
		}
	}
	save(t, p, "claude.desktopDirs: ~/A*,$HOME/B*\ncodex.command: $HOME/bin/codex")
	c := mustLoad(t, p)
	if !slices.Equal(c.Clients["claude"].DesktopDirs, []string{filepath.Join(p.State, "A*"), filepath.Join(p.State, "B*")}) ||
		c.Clients["codex"].Command != filepath.Join(p.State, "bin", "codex") {
		t.Errorf("got %v and %v", c.Clients["claude"], c.Clients["codex"])
	}
}

func TestASeparatorThatMayBePartOfAName(t *testing.T) {
	p := home(t)
	want := []string{filepath.Join(p.State, "Acme, Inc", "claude")}
	save(t, p, "claude.dirs: ~/Acme, Inc/claude")
	_, err := schema.Load(p, nil)
	wantInvalid(t, err, "config.yaml:1", "one path or several")

	save(t, p, "claude.dirs:\n  - ~/Acme, Inc/claude")
	if got := mustLoad(t, p).Clients["claude"].Dirs; !slices.Equal(got, want) {
		t.Errorf("as an item of a list: %q", got)
	}
	save(t, p, "claude.dirs: ~/Acme, Inc/claude")
	if err := os.Mkdir(filepath.Dir(want[0]), 0o700); err != nil {
		t.Fatal(err)
	}
	if got := mustLoad(t, p).Clients["claude"].Dirs; !slices.Equal(got, want) {
		t.Errorf("once the folder is there: %q", got)
	}
}

// Setup would make a folder of such a name, and the daemon would find no session in it.
func TestWhatOnlyAShellWouldExpandIsNoFolder(t *testing.T) {
	p := home(t)
	for _, typed := range []string{"~/.claude*", "\n  - ~/.claude-*", "$(pwd)/claude", "${WORK:?}/claude", "\n  -~/a\n  -~/b", "'[~/a]'"} {
		save(t, p, "claude.dirs: "+typed)
		_, err := schema.Load(p, nil)
		wantInvalid(t, err, "claude.dirs")
	}
	made := filepath.Join(p.State, "$(a)~")
	if err := os.Mkdir(made, 0o700); err != nil {
		t.Fatal(err)
	}
	save(t, p, "claude.dirs: ~/$(a)~/claude")
	if got := mustLoad(t, p).Clients["claude"].Dirs; !slices.Equal(got, []string{filepath.Join(made, "claude")}) {
		t.Errorf("in a folder that has such a name: %q", got)
	}
}

// A client takes its variable for one folder, and creates it.
func TestAClientsVariableNamesTheFolderThatTheClientMade(t *testing.T) {
	p := home(t)
	made := filepath.Join(p.State, "a,~", "b")
	if err := os.MkdirAll(made, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CODEX_HOME", made)
	if got := mustLoad(t, p).Clients["codex"].Dirs; !slices.Equal(got, []string{made}) {
		t.Errorf("got %q", got)
	}
}

func TestUnitsAndLevelsInAnyCase(t *testing.T) {
	p := home(t)
	save(t, p, "ttl: 12H\nretention: 1w\nlogLevel: WARNING")
	if c, err := schema.Load(p, nil); err != nil || c.TTL != 12*time.Hour || c.Retention != 7*24*time.Hour || c.LogLevel != slog.LevelWarn {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestWhatMakesAFileUnreadableIsNamed(t *testing.T) {
	p := home(t)
	for text, want := range map[string]string{
		"claude:\n\tcommand: x":                 ":2: the line is indented with a tab",
		"claude:\n  command: x\n \tdirs: y":     ":3: the line is indented with a tab",
		"claude:\n  dirs:\n\t- a\n":             ":3: the line is indented with a tab",
		"port: [\n\t1,\n":                       ":2: not valid YAML",
		"t\x00t\x00l\x00:\x00 \x001\x00h\x00":   ":1: the line has a NUL, as UTF-16",
		"ttl: 1h\n# caf\xe9\n":                  ":2: the line is not UTF-8",
		"claude.dirs: $CCBUS_TEST_NOT_SET/work": ":1: claude.dirs: \"$CCBUS_TEST_NOT_SET/work\" has the variable CCBUS_TEST_NOT_SET, which is not set",
		"port: 1\nttl:\u00a01h\nmachine: a":     ":2: the line has a no-break space",
		"```yaml\nttl: 1h\n```":                 ":1: the line is a Markdown fence",
		"claude.dirs: %USERPROFILE%/a":          ":1: YAML gives % and { a meaning",
		"ttl: 1h\nclaude.dirs: [${HOME}/a]":     ":2: YAML gives % and { a meaning",
		`claude.dirs: "C:\Users\me"`:            `:1: YAML takes a \ between double quotes for an escape`,
		"claude.dirs: “~/work”":                 `:1: claude.dirs: "“~/work”" begins with a quotation mark`,
		`claude.dirs: '"/work"'`:                `:1: claude.dirs: "\"/work\"" begins with a quotation mark`,
		"retention: 6M":                         `:1: retention: "6M" may mean minutes or months`,
	} {
		save(t, p, text)
		_, err := schema.Load(p, nil)
		wantInvalid(t, err, p.ConfigFile()+want)
	}
}

func TestAFileOfAnotherNameIsNotPassedOver(t *testing.T) {
	for name, besideTheRealOne := range map[string]bool{"config.yml": true, "config.yaml.txt": true, "config.toml": false, "config.json": false} {
		p := home(t)
		if err := os.WriteFile(filepath.Join(p.Config, name), []byte("ttl: 1h"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := schema.Load(p, nil)
		wantInvalid(t, err, name, "config.yaml")
		wantInvalid(t, schema.Set(p, "port", "1"), name)
		save(t, p, "")
		if _, err := schema.Load(p, nil); (err != nil) != besideTheRealOne {
			t.Errorf("%s beside config.yaml: %v", name, err)
		}
	}
}

func TestAVariableIsSpeltAsFreelyAsAKey(t *testing.T) {
	p := home(t)
	t.Setenv("CCBUS_LOGLEVEL", "debug")
	if s, err := schema.Get(p, "logLevel"); err != nil || s.Value != "debug" || s.Source != "CCBUS_LOGLEVEL" {
		t.Errorf("got %+v, %v", s, err)
	}
	t.Setenv("CCBUS_LOG_LEVEL", "error")
	_, err := schema.Load(p, nil)
	wantInvalid(t, err, "CCBUS_LOGLEVEL", "CCBUS_LOG_LEVEL", "keep one")
}

func TestAMistypedVariableIsRefused(t *testing.T) {
	p := home(t)
	for _, name := range []string{"CCBUS_HEAD", "CCBUS_HOME", "CCBUS_TEST_CACHE", "CCBUS_BIN", "CCBUS_URL"} {
		t.Setenv(name, p.State)
	}
	mustLoad(t, p)
	for name, meant := range map[string]string{
		"CCBUS_LOG_LVL": "CCBUS_LOG_LEVEL", "CCBUS_RETENSION": "CCBUS_RETENTION", "CCBUS_PROT": "CCBUS_PORT", "CCBUS_TLL": "CCBUS_TTL",
		"CCBUS_CODEX_DIR": "CCBUS_CODEX_DIRS", "CCBUS_MACHINE_NAME": "CCBUS_MACHINE",
	} {
		t.Setenv(name, "1")
		_, err := schema.Load(p, nil)
		wantInvalid(t, err, name+": ", "mean "+meant+"?")
		t.Setenv(name, "")
	}
}
