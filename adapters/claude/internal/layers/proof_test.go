package layers

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/tail"
)

func hookFile(event HookEvent, more string) string {
	return `{"hooks": {"` + string(event) + `": [{"hooks": [{"type": "command", "command": "ccbus hook claude"` + more + `}]}]}}`
}

// proven is a machine on which the test's process, standing in for the client, has run the hook from one settings file.
func proven(t *testing.T, place string) (m machine, program string) {
	m = newMachine(t)
	program = m.path("ccbus.exe")
	livetest.Must(t, os.WriteFile(program, nil, 0o700))
	m.put(place, hookFile(OnPrompt, ""))
	if m.guarded() {
		t.Fatal("it is guarded before the hook has run")
	}
	livetest.Must(t, m.read("repo").Prove(m.path("state"), os.Getpid(), OnPrompt, program))
	if !m.guarded() {
		t.Fatal("it is not guarded after the hook has run")
	}
	return m, program
}

func (m machine) guarded(args ...string) bool {
	return m.read("repo", args...).Guarded(new(tail.Look), m.path("state"), os.Getpid())
}

func TestAProofCountsOnlyWhileTheHookWouldStillRun(t *testing.T) {
	const off = `{"disableAllHooks": true}`
	with := func(key string) string { return "{" + key + "," + hookFile(OnPrompt, "")[1:] }
	type files map[string]string
	for name, c := range map[string]struct {
		hookIn string
		files  files
		args   string
		want   bool
	}{
		"disabled":                      {hookIn: "user", files: files{"project": off}},
		"enabled again from above":      {hookIn: "user", files: files{"project": off, "local": `{"disableAllHooks": false}`}, want: true},
		"managed hooks only":            {hookIn: "user", files: files{"drop1": `{"allowManagedHooksOnly": true}`}},
		"a project cannot ask for that": {hookIn: "user", files: files{"project": `{"allowManagedHooksOnly": true}`}, want: true},
		"plugins' hooks only":           {hookIn: "user", files: files{"managed": `{"strictPluginOnlyCustomization": ["hooks"]}`}},
		"safe mode":                     {hookIn: "user", args: "--safe-mode"},
		"its source is off":             {hookIn: "user", args: "--setting-sources project"},
		"removed":                       {hookIn: "user", files: files{"user": "{}"}},
		"not waited for":                {hookIn: "user", files: files{"user": hookFile(OnPrompt, `, "async": true`)}},
		"another command":               {hookIn: "user", files: files{"user": strings.Replace(hookFile(OnPrompt, ""), "ccbus", "/gone/ccbus", 1)}},
		"the file may fail the schema":  {hookIn: "user", files: files{"user": with(`"model": 5`)}},
		"messages are let in":           {hookIn: "user", files: files{"user": with(`"crossSessionInbound": "accept"`)}, want: true},
		"managed, and the user's off":   {hookIn: "managed", files: files{"user": off}, args: "--safe-mode", want: true},
		"managed, and off by policy":    {hookIn: "managed", files: files{"drop1": off}},
		"managed, and bare":             {hookIn: "managed", args: "--bare"},
	} {
		t.Run(name, func(t *testing.T) {
			m, _ := proven(t, c.hookIn)
			for place, content := range c.files {
				m.put(place, content)
			}
			if got := m.guarded(strings.Fields(c.args)...); got != c.want {
				t.Errorf("guarded is %v", got)
			}
		})
	}
}

func TestAProofNeedsItsProgram(t *testing.T) {
	for name, accident := range map[string]func(string) error{
		"removed":        os.Remove,
		"not executable": func(program string) error { return os.Chmod(program, 0o600) },
	} {
		m, program := proven(t, "user")
		var s *Stack
		livetest.WaitFor(t, "the files to settle", func() bool {
			s = m.read("repo")
			return s.Guarded(new(tail.Look), m.path("state"), os.Getpid()) && !s.Stale(tail.StampOf)
		})
		if livetest.Must(t, accident(program)); m.guarded() || !s.Stale(tail.StampOf) {
			t.Errorf("%s: guarded is %v, and stale %v", name, m.guarded(), s.Stale(tail.StampOf))
		}
	}
}

func TestARunByAnotherCommandProvesNothing(t *testing.T) {
	for _, command := range []string{"test -e strict && ccbus", "echo | ccbus", "/gone/ccbus"} {
		m, program := proven(t, "user")
		m.put("user", strings.Replace(hookFile(OnPrompt, ""), "ccbus", command, 1))
		if livetest.Must(t, m.read("repo").Prove(m.path("state"), os.Getpid(), OnPrompt, program)); m.guarded() {
			t.Errorf("it is guarded by %q", command)
		}
	}
}

func TestSettingsAreReadInTheEncodingsThatTheClientReads(t *testing.T) {
	const off = `{"disableAllHooks": true}`
	wide := strings.Join(strings.Split(off, ""), "\x00")
	for text, isRead := range map[string]bool{"\uFEFF" + off: true, "\xff\xfe" + wide + "\x00": true, "\xfe\xff\x00" + wide: false} {
		m, _ := proven(t, "user")
		if m.put("project", text); m.guarded() == isRead {
			t.Errorf("with %q, guarded is %v", text, isRead)
		}
	}
}

func TestAProofIsOfOneProcess(t *testing.T) {
	m, program := proven(t, "user")
	other := exec.Command("cat")
	input, err := other.StdinPipe()
	livetest.Must(t, err)
	livetest.Must(t, other.Start())
	s, state, pid := m.read("repo"), m.path("state"), other.Process.Pid
	if s.Guarded(new(tail.Look), state, pid) {
		t.Error("another process's proof counts")
	}
	livetest.Must(t, s.Prove(state, pid, OnPrompt, program))
	livetest.Must(t, input.Close())
	livetest.Must(t, other.Wait())
	if s.Guarded(new(tail.Look), state, pid) {
		t.Error("the proof outlives its process, for the next that gets the pid")
	}
	livetest.Must(t, s.Prove(state, os.Getppid(), OnPrompt, program))
	if tail.StampOf(proofPath(state, pid)).Exists() || !m.guarded() {
		t.Error("pruning left an ended process's proof, or took a live one's")
	}
}

func TestARunAtTheStartProvesOnlyTheSameCommand(t *testing.T) {
	for prompt, want := range map[string]bool{"ccbus": true, "ccbus-dev": false} {
		m := newMachine(t)
		m.put("user", hookFile(OnStart, ""))
		m.put("project", strings.Replace(hookFile(OnPrompt, ""), "ccbus", prompt, 1))
		program, err := os.Executable()
		livetest.Must(t, err)
		livetest.Must(t, m.read("repo").Prove(m.path("state"), os.Getpid(), OnStart, program))
		if got := m.guarded(); got != want {
			t.Errorf("with %s as the prompt hook, guarded is %v", prompt, got)
		}
	}
}
