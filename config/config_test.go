package config

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/spf13/pflag"

	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
)

// schema has the clients that the manual describes.
var schema = func() (s Schema) {
	for _, c := range catalog.Clients {
		if c.Name == events.Claude || c.Name == events.Copilot || c.Name == events.Codex {
			s = append(s, ClientDefaults{string(c.Name), c.Title, c.Dir, c.DirVariable, c.Command, c.DesktopApp, slices.Concat(c.IdentityVariables, c.SessionVariables), c.Variables})
		}
	}
	return s
}()

// home gives the test an empty home, and no variable that sets anything.
func home(t *testing.T) paths.Paths {
	dir := t.TempDir()
	for _, k := range schema.keys() {
		t.Setenv(k.variable(), "")
	}
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "COPILOT_HOME", "CODEX_HOME", "XDG_CONFIG_HOME"} {
		t.Setenv(name, "")
	}
	for _, name := range []string{"HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"} {
		t.Setenv(name, dir)
	}
	return paths.Under(dir)
}

func save(t *testing.T, p paths.Paths, text string) {
	t.Helper()
	if err := os.WriteFile(p.ConfigFile(), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func mustLoad(t *testing.T, p paths.Paths) Config {
	t.Helper()
	c, err := schema.Load(p, nil)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestDefaults(t *testing.T) {
	p := home(t)
	t.Setenv("CODEX_HOME", filepath.Join(p.State, "elsewhere"))
	c := mustLoad(t, p)
	if c.TTL != 8*24*time.Hour || c.Port != 0 || c.AdoptPeerMessages || c.Machine == "" ||
		!slices.Equal(c.Clients["claude"].Dirs, []string{filepath.Join(p.State, ".claude")}) ||
		!slices.Equal(c.Clients["codex"].Dirs, []string{filepath.Join(p.State, "elsewhere")}) {
		t.Errorf("got %+v", c)
	}
	for host, want := range map[string]string{"Zoë's Mac.local": "Zo--s-Mac", "": "localhost", "build_1": "build_1"} {
		if got := machineFromHost(host); got != want {
			t.Errorf("host %q is machine %q, want %q", host, got, want)
		}
	}
}

func TestEachLayerBeatsTheOneBelow(t *testing.T) {
	p := home(t)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.String("log-level", "", "")
	expect := func(value string, origin Origin, source string) {
		t.Helper()
		settings, err := schema.Settings(p, flags)
		if err != nil {
			t.Fatal(err)
		}
		if s := settings[slices.Index(schema.Keys(), "logLevel")]; s.Value != value || s.Origin != origin || s.Source != source {
			t.Errorf("got %+v, want %s from %s %s", s, value, origin, source)
		}
	}
	expect("info", FromDefault, "")
	save(t, p, "# quieter\nlogLevel: WARN\n")
	expect("warn", FromFile, p.ConfigFile()+":2")
	t.Setenv("CCBUS_LOG_LEVEL", "error")
	expect("error", FromEnv, "CCBUS_LOG_LEVEL")
	if err := flags.Parse([]string{"--log-level=debug"}); err != nil {
		t.Fatal(err)
	}
	expect("debug", FromFlag, "--log-level")
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	const clean = "# mine\nmachine: 007\nttl: 1.5d\nlogLevel: debug\nadoptPeerMessages: true\nclaude:\n  dirs:\n    - ~/work\n    - play\n    - ~/work/\n"
	p := home(t)
	save(t, p, clean)
	want := mustLoad(t, p)
	if want.Machine != "007" || want.TTL != 36*time.Hour || want.LogLevel != slog.LevelDebug || !want.AdoptPeerMessages ||
		!slices.Equal(want.Clients["claude"].Dirs, []string{filepath.Join(p.State, "work"), filepath.Join(p.Config, "play")}) {
		t.Fatalf("got %+v", want)
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + crlf)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"CRLF":                crlf,
		"a byte-order mark":   "\uFEFF" + crlf,
		"a mark before a key": edit("# mine\n", "\uFEFF"),
		"UTF-16":              string(wide),
		"no last newline":     strings.TrimSpace(clean),
		"document markers":    "---\n" + clean + "---\n",
		"other letter case":   edit("ttl", "TTL", "logLevel", "loglevel", "claude", "Claude", "dirs", "DIRS", "true", "Yes"),
		"other word breaks":   edit("logLevel", "log_level", "adoptPeerMessages", "adopt-peer-messages"),
		"a dotted key":        edit("claude:\n  dirs", "claude.dirs"),
		"keys with no value":  clean + "port:\ncodex:\n",
	} {
		save(t, p, text)
		if got, err := schema.Load(p, nil); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestAMistakeNamesItsPlaceAndTheFix(t *testing.T) {
	p := home(t)
	for text, want := range map[string]string{
		"\ntll: 8d":                    `:2: unknown key "tll"; the keys are machine, port, ttl`,
		"claude:\n  dir: x":            `:2: unknown key "claude.dir"; the keys are`,
		"ttl: 8":                       `:1: ttl: "8" is not a duration; use a number and a unit`,
		"ttl: -1h":                     `:1: ttl: "-1h" is too short`,
		"port: 70000":                  `:1: port: "70000" is not a port; use 1 to 65535`,
		"port: [1, 2]":                 `:1: port takes one plain value`,
		"machine: a.b":                 `:1: machine: "a.b" is not a machine name; use`,
		"machine: \"\\e[2J\"":          `:1: machine: "\x1b[2J" is not`,
		"logLevel: loud":               `:1: logLevel: "loud" is not a level; use debug`,
		"adoptPeerMessages: maybe":     `:1: adoptPeerMessages: "maybe" is neither true nor false`,
		"claude.dirs: {a: b}":          `:1: claude.dirs takes a path or a list of paths`,
		"claude.dirs: ~root/x":         `:1: claude.dirs: "~root/x" names another user's home`,
		"claude.desktopDirs: \"a*[\"":  `:1: claude.desktopDirs: "a*[" is not a glob pattern`,
		"ttl: 1h\nTTL: 2h":             `:2: ttl is set on line 1 too`,
		"ttl=8d":                       `:1: expected lines of "key: value"`,
		"ttl: 1h\n---\nport: 1":        `:3: a second YAML document`,
		"claude:\n  command: 'x":       `:2: not valid YAML`,
		"tll: 1\nport: x\nttl: sooner": `:3: ttl: "sooner"`,
	} {
		save(t, p, text)
		if _, err := schema.Load(p, nil); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), p.ConfigFile()+want) {
			t.Errorf("%q: %v\nwant %s", text, err, want)
		}
	}
	save(t, p, "")
	t.Setenv("CCBUS_TTL", "soon")
	if _, err := schema.Load(p, nil); !errors.Is(err, ErrInvalid) || !strings.HasPrefix(err.Error(), `CCBUS_TTL: ttl: "soon"`) {
		t.Errorf("a bad variable: %v", err)
	}
}

func TestAListInAVariableIsWrittenAsInPATH(t *testing.T) {
	p := home(t)
	want := []string{filepath.Join(p.State, "a b"), filepath.Join(p.State, "c,d")}
	if err := os.Mkdir(want[1], 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CLAUDE_CONFIG_DIR", p.State)
	t.Setenv("CCBUS_CLAUDE_DIRS", strings.Join(append(want, ""), string(filepath.ListSeparator)))
	if got := mustLoad(t, p).Clients["claude"].Dirs; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheManualListsEveryKey(t *testing.T) {
	page, err := os.ReadFile("../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	home(t)
	for _, k := range schema.keys() {
		row := "| `" + k.name + "` | `" + k.variable() + "` | " + k.meaning + " | "
		// A default that depends on the machine is given in words.
		if !k.list && !k.kind.isCommands && k.name != "machine" {
			row += "`" + k.fallback.node.Value + "` |"
		}
		if !strings.Contains(string(page), row) {
			t.Errorf("docs/configuration.md lacks the row\n%s", row)
		}
	}
	if rows := strings.Count(string(page), "` | `CCBUS_"); rows != len(schema.keys()) {
		t.Errorf("docs/configuration.md lists %d keys, want %d", rows, len(schema.keys()))
	}

	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	p := home(t)
	save(t, p, example)
	if got := mustLoad(t, p); len(got.Clients["claude"].Dirs) != 2 {
		t.Errorf("its example gives %+v", got)
	}
}

func TestARelativeXDGFolderCountsAsNone(t *testing.T) {
	p := home(t)
	want := mustLoad(t, p).Clients["claude"].DesktopDirs
	t.Setenv("XDG_CONFIG_HOME", "relative")
	if got := mustLoad(t, p).Clients["claude"].DesktopDirs; len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("the desktop app's folders are %q, want %q", got, want)
	}
}
