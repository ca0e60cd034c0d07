package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestProfilesGetTheirDefaults(t *testing.T) {
	p := home(t)
	save(t, p, `codex: {command: ~/bin/codex}
agents:
  - {name: main, client: Claude, args: [--add-dir, ~/notes, -v, -v, "- a list item", --say=two words], max: 3}
  - name: spare
    client: claude
    dir: ~/.claude-work
    command: ./wrapped
    env: [KEY=a$b=c, EMPTY=, CACHE=~/cache, CLAUDE_CONFIG_DIR=~/.claude-work]
  - {name: 007, client: codex}
`)
	in := func(name string) string { return filepath.Join(p.State, name) }
	c := mustLoad(t, p)
	want := []Agent{
		{"main", "claude", in(".claude"), "claude", []string{"--add-dir", p.State + "/notes", "-v", "-v", "- a list item", "--say=two words"}, nil, 3},
		{"spare", "claude", in(".claude-work"), in("wrapped"), nil, []string{"KEY=a$b=c", "EMPTY=", "CACHE=" + p.State + "/cache", "CLAUDE_CONFIG_DIR=" + in(".claude-work")}, 2},
		{"007", "codex", in(".codex"), in("bin/codex"), nil, nil, 2},
	}
	if got := c.Profiles("copilot"); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if got := c.Dirs("claude"); !slices.Equal(got, []string{in(".claude"), in(".claude-work")}) {
		t.Errorf("the accounts are %q", got)
	}
	if all, recorded, err := schema.Own(p); err != nil || len(all["claude"]) != 2 || len(recorded["claude"]) != 1 {
		t.Errorf("setup gets %q and records %q, %v", all, recorded, err)
	}
}

func TestWithNoProfilesEachGivenClientHasOne(t *testing.T) {
	p := home(t)
	for _, text := range []string{"", "agents:\n", "agents: []\ncommands:\n"} {
		save(t, p, text)
		c := mustLoad(t, p)
		if got, want := c.Profiles("codex"), []Agent{{"codex", "codex", filepath.Join(p.State, ".codex"), "codex", nil, nil, 2}}; !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

func TestAProfilesLinkToAWatchedFolderIsThatAccount(t *testing.T) {
	p := home(t)
	dir := filepath.Join(p.State, ".claude")
	if err := errors.Join(os.Mkdir(dir, 0o700), os.Symlink(dir, filepath.Join(p.State, "link"))); err != nil {
		t.Fatal(err)
	}
	save(t, p, "agents: [{name: a, client: claude, dir: ~/link}]")
	if c := mustLoad(t, p); c.Profiles()[0].Dir != dir || len(c.Dirs("claude")) != 1 {
		t.Errorf("the profile is in %s, and the accounts are %q", c.Profiles()[0].Dir, c.Dirs("claude"))
	}
}

func TestABadProfileOrCommandNamesItsLineAndNoSecret(t *testing.T) {
	p := home(t)
	const first = "agents:\n- name: a\n  client: claude\n"
	for text, want := range map[string]string{
		"agents: claude":                                      `:1: agents takes a list of objects`,
		"agents:\n- {name: a, client: gemini}":                `:2: agents.client: "gemini" is not a client; use claude, copilot, codex`,
		"agents:\n- name: a":                                  `:2: agents: a has no client`,
		"agents:\n- client: codex":                            `:2: agents: the entry has no name`,
		"agents:\n- {name: 'a,b', client: codex}":             `:2: agents.name: "a,b" is not a profile's name`,
		"agents:\n- {name: -a, client: codex}":                `:2: agents.name: "-a" is not a profile's name`,
		"agents:\n- {name: a, args: --key, SECRET}":           `:2: agents: the line has a word that is neither a key nor in a list`,
		first + "- {name: A, client: codex}":                  `:4: agents: the name A is used on line 2 too`,
		first + "  model: SECRET":                             `:4: unknown key "agents.model"`,
		first + "  max: 0":                                    `:4: agents.max: "0" is not a whole number of at least 1`,
		first + "  max: 1.5":                                  `:4: agents.max: "1.5" is not`,
		first + "  dir: ~/.claude-*":                          `:4: agents.dir: "~/.claude-*" has "*"`,
		first + "  command: claude --key SECRET":              `:4: agents.command: no program has that name`,
		first + "  args: --key SECRET":                        `:4: agents.args takes a list such as`,
		first + "  args: [-v, --key SECRET]":                  `:4: agents.args: item 2 has a flag and more`,
		first + "  args: [--settings, {key: SECRET}]":         `:4: agents.args takes a list such as`,
		first + "  env: KEY=SECRET":                           `:4: agents.env takes a list such as`,
		first + "  env: {KEY: SECRET}":                        `:4: agents.env takes a list such as`,
		first + "  env: [A=b, SECRET]":                        `:4: agents.env: item 2 is not NAME=value`,
		first + "  env: [export KEY=SECRET]":                  `:4: agents.env: item 1 is not NAME=value`,
		first + "  env: [KEY=SECRET, KEY=b]":                  `:4: agents.env: KEY is given twice`,
		first + "  env: [KEY=$OTHER]":                         `:4: agents.env: the value of KEY names a variable`,
		first + "  env: ['PATH=/SECRET:$PATH']":               `:4: agents.env: the value of PATH names a variable`,
		first + "  env: [CLAUDE_CODE_MESSAGING_TOKEN=SECRET]": `:4: agents.env: CLAUDE_CODE_MESSAGING_TOKEN marks a command`,
		first + "  env: [CODEX_THREAD_ID=SECRET]":             `:4: agents.env: CODEX_THREAD_ID marks a command`,
		first + "  env: [CODEX_SQLITE_HOME=/SECRET]":          `:4: agents.env: CODEX_SQLITE_HOME moves files`,
		first + "  env: [CCBUS_HOME=/SECRET]":                 `:4: agents.env: CCBUS_HOME would lead the worker to another daemon`,
		first + "  env: [HOME=/SECRET]":                       `:4: agents.env: HOME would lead`,
		first + "  env: [CLAUDE_CONFIG_DIR=/SECRET]":          `:2: agents: env has CLAUDE_CONFIG_DIR`,
		first + "  dir: /a\n  env: [CLAUDE_CONFIG_DIR=/b]":    `:2: agents: env has CLAUDE_CONFIG_DIR`,
		first + "claude: {dirs: []}":                          `:1: agents: a has no dir, and claude.dirs is empty`,
		"commands:\n  a: ! grep SECRET":                       `:2: YAML would drop the ! at the start`,
		"agents:\n- name:\u00a0a\n  client: claude":           `:2: the line has a no-break space`,
		"commands: [echo SECRET]":                             `:1: commands takes lines of "NAME: shell text"`,
		"commands:\n  a: x\n  a: SECRET":                      `:3: commands: a is set on line 2 too`,
		"commands:\n  a: [ -f SECRET ]":                       `:2: commands: a takes shell text`,
		"commands: {a: echo x, echo SECRET}":                  `:1: commands: the line does not begin with a name`,
	} {
		save(t, p, text)
		if _, err := schema.Load(p, nil); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), p.ConfigFile()+want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: %v\nwant %s", text, err, want)
		}
	}
}

func TestNamedCommandsKeepTheirNamesAndText(t *testing.T) {
	p := home(t)
	save(t, p, "commands:\n  Test: go test ./...\n  test: true\n  lint.go: |\n    a\n    b\n  test:unit: 007\n  empty:\n")
	want := map[string]string{"Test": "go test ./...", "test": "true", "lint.go": "a\nb\n", "test:unit": "007", "empty": ""}
	if got := mustLoad(t, p).Commands; !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheNamesOfProfilesAndCommandsAreShown(t *testing.T) {
	p := home(t)
	t.Setenv("WORK", p.State)
	t.Setenv("CCBUS_AGENT", "the user's own")
	save(t, p, "agents:\n- {name: main, client: claude, dir: $WORK/a, args: [--key, $SECRET], env: [KEY=SECRET]}\ncommands: {deploy: curl -u $SECRET}")
	settings, err := schema.Settings(p, nil)
	if shown := fmt.Sprint(settings); err != nil || strings.Contains(shown, "SECRET") || !strings.Contains(shown, "agents main") || !strings.Contains(shown, "commands deploy") {
		t.Errorf("got %s, %v", shown, err)
	}
	if kept := schema.VariablesOfFile(p).InValues; !slices.Equal(kept, []string{"WORK"}) {
		t.Errorf("a service would keep %q", kept)
	}
}

func TestAProfileWithNoDirDoesNotTakeAnothersAccount(t *testing.T) {
	p := home(t)
	save(t, p, "claude: {dirs: [~/work, ~/own]}\nagents: [{name: main, client: claude}, {name: spare, client: claude, dir: ~/work}]")
	if c := mustLoad(t, p); c.Profiles()[0].Dir != filepath.Join(p.State, "own") {
		t.Errorf("main is in %s", c.Profiles()[0].Dir)
	}
}
