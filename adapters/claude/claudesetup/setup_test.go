package claudesetup

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/events"
)

// settingsAfter runs the edits of settings.json on text.
func settingsAfter(t *testing.T, text string, edits ...setup.Edit) string {
	t.Helper()
	for _, e := range edits {
		if filepath.Base(e.Path) == "settings.json" {
			d := setup.Draft{Text: text}
			if err := e.Rewrite(&d); err != nil {
				t.Fatal(err)
			}
			text = d.Text
		}
	}
	return text
}

func request(remove bool) setup.Request {
	return setup.Request{Dir: "account", Program: "/new/ccbus", Remove: remove}
}

func TestTheHookSitsBesideTheUsersOwn(t *testing.T) {
	const (
		theirs = `{"type":"command","command":"/opt/ccbus/other hook claude"}`
		old    = `{"type":"command","command":"'/old place/ccbus' hook claude"}`
		moved  = `{"type":"command","command":"/new/ccbus hook claude"}`
		added  = `{"hooks":[{"type":"command","command":"/new/ccbus hook claude","timeout":10}]}`
	)
	group := func(handlers ...string) string { return `{"hooks":[` + strings.Join(handlers, ", ") + `]}` }
	file := func(groups ...string) string {
		return `{"hooks":{"UserPromptSubmit":[` + strings.Join(groups, ", ") + `]}}`
	}
	for name, c := range map[string]struct{ before, installed, removed string }{
		"added last":        {file(group(theirs)), file(group(theirs), added), file(group(theirs))},
		"the binary moved":  {file(group(theirs, old)), file(group(theirs, moved)), file(group(theirs))},
		"twice":             {file(group(old), group(old)), file(group(moved)), "{}"},
		"a group's matcher": {file(`{"matcher":"","hooks":[` + old + `]}`), file(`{"matcher":"","hooks":[` + moved + `]}`), "{}"},
	} {
		t.Run(name, func(t *testing.T) {
			installed := settingsAfter(t, c.before, promptHook(request(false)))
			if installed != c.installed || settingsAfter(t, installed, promptHook(request(false))) != installed {
				t.Errorf("installed\n%s\nwant, twice too\n%s", installed, c.installed)
			}
			if removed := settingsAfter(t, installed, promptHook(request(true))); removed != c.removed {
				t.Errorf("removed\n%s\nwant\n%s", removed, c.removed)
			}
		})
	}
}

func TestRemovalKeepsAnotherChoiceOfInbound(t *testing.T) {
	const refuse = `{"crossSessionInbound": "refuse"}`
	if got := settingsAfter(t, refuse, acceptInbound(request(true))...); got != refuse {
		t.Errorf("got %s", got)
	}
	accepting := settingsAfter(t, refuse, acceptInbound(request(false))...)
	if got := settingsAfter(t, accepting, acceptInbound(request(true))...); accepting != `{"crossSessionInbound": "accept"}` || got != "{}" {
		t.Errorf("got %s, then %s", accepting, got)
	}
}

func TestAPathStaysOneWordOfTheHook(t *testing.T) {
	got := hookCommand(setup.Request{Program: "/it's $(here)/ccbus", Env: map[string]string{"CCBUS_HOME": "/a b"}})
	if want := `CCBUS_HOME='/a b' '/it'\''s $(here)/ccbus' hook claude`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestServersAreKeptWhereTheClientLooks(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	usual, second := filepath.Join(home, ".claude"), filepath.Join(home, "work")
	for _, c := range []struct{ variable, dir, want string }{
		{"", usual, home},
		{"", second, second},
		{second, usual, home},
		{usual + string(os.PathSeparator), usual, usual},
	} {
		t.Setenv("CLAUDE_CONFIG_DIR", c.variable)
		if got := stateFile(c.dir); got != filepath.Join(c.want, ".claude.json") {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestTheHookRunsAtASessionsStartToo(t *testing.T) {
	const want = `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"/new/ccbus hook claude"}]}]}}`
	installed := settingsAfter(t, strings.Replace(want, "/new", "/old", 1), startHook(request(false)))
	if removed := settingsAfter(t, installed, startHook(request(true))); installed != want || removed != "{}" {
		t.Errorf("got %s, then %s", installed, removed)
	}
}

func TestOnlyACommandThatSetupMayHaveWrittenIsChanged(t *testing.T) {
	script := filepath.ToSlash(filepath.Join(t.TempDir(), "ccbus-wrapper.bat"))
	if err := os.WriteFile(script, []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	for command, isOurs := range map[string]bool{
		"ccbus hook claude":                    true,
		" /old/ccbus-1.2  hook claude\n":       true,
		`"C:/Old Place/ccbus.exe" hook claude`: true,
		hookCommand(setup.Request{Program: "/it's $(a) && b/ccbus", Env: map[string]string{"CCBUS_HOME": "/a; b"}}): true,

		"audit && ccbus hook claude":              false,
		"audit;/bin/ccbus hook claude":            false,
		"audit\n/bin/ccbus hook claude":           false,
		"tee log|/bin/ccbus hook claude":          false,
		"timeout 5 /bin/ccbus hook claude":        false,
		"/bin/ccbus hook claude || true":          false,
		"/bin/ccbus hook claude 2>log":            false,
		"sh -c '/bin/ccbus hook claude'":          false,
		"#/bin/ccbus hook claude":                 false,
		"TOKEN=x /bin/ccbus hook claude":          false,
		"CCBUS_HOME=$PWD/b ccbus hook claude":     false,
		`"$(pick)/ccbus" hook claude`:             false,
		"~/bin/ccbus hook claude":                 false,
		events.ShellWord(script) + " hook claude": false,
	} {
		before := `{"hooks":{"UserPromptSubmit":[{"hooks":[{"command":` + strconv.Quote(command) + `}]}]}}`
		installed, removed := settingsAfter(t, before, promptHook(request(false))), settingsAfter(t, before, promptHook(request(true)))
		if strings.Contains(installed, strconv.Quote(command)) == isOurs || strings.Count(installed, "/new/ccbus hook claude") != 1 || removed != map[bool]string{true: "{}", false: before}[isOurs] {
			t.Errorf("%q gave %s, and its removal %s", command, installed, removed)
		}
	}
}
