package layers

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// places are the files that a case can name, below one folder.
var places = map[string]string{
	"managed": "etc/managed-settings.json",
	"drop1":   "etc/managed-settings.d/10.json",
	"drop2":   "etc/managed-settings.d/20.json",
	"hidden":  "etc/managed-settings.d/.30.json",
	"user":    "account/settings.json",
	"flag":    "repo/flag.json",
	"project": "repo/.claude/settings.json",
	"local":   "repo/.claude/settings.local.json",
	"sub":     "repo/sub/.claude/settings.local.json",
	"tree":    "tree/.claude/settings.local.json",
}

// machine is a folder that holds managed settings, an account, a repository and a worktree of that repository.
type machine struct {
	t    *testing.T
	root string
}

func newMachine(t *testing.T) machine {
	m := machine{t, t.TempDir()}
	livetest.Put(t, m.path("repo/.git/worktrees/tree/commondir"), "../..\n")
	livetest.Put(t, m.path("tree/.git"), "gitdir: "+m.path("repo/.git/worktrees/tree")+"\n")
	return m
}

func (m machine) path(name string) string { return filepath.Join(m.root, name) }

func (m machine) put(place, content string) { livetest.Put(m.t, m.path(places[place]), content) }

func (m machine) read(cwd string, args ...string) *Stack {
	cwd = m.path(cwd)
	return Read(new(tail.Look), Process{ConfigDir: m.path("account"), ManagedDir: m.path("etc"), Cwd: cwd, Launch: ParseLaunch(new(tail.Look), args, cwd)})
}

// The cases are what Claude Code 2.1.358 was seen to do.
func TestWhichSettingDecidesAboutMessages(t *testing.T) {
	const flag = "--settings flag.json"
	for _, c := range []struct {
		files, args, cwd string
		want             events.Gate
		in               string
	}{
		{files: "user=accept project=hold", want: "hold", in: "project"},
		{files: "user=hold project=accept", want: "hold", in: "user"},
		{files: "user=refuse project=hold", want: "refuse", in: "user"},
		{files: "project=hold local=accept", want: "hold", in: "project"},
		{files: "user=hold local=refuse", want: "refuse", in: "local"},
		{files: "managed=accept user=refuse"},
		{files: "managed=accept flag=refuse", args: flag},
		{files: "managed=accept project=hold", want: "hold", in: "project"},
		{files: "managed=hold drop1=accept"},
		{files: "drop1=accept drop2=refuse hidden=accept", want: "refuse", in: "drop2"},
		{files: "flag=accept user=refuse", args: flag},
		{files: "flag=hold user=accept", args: flag, want: "hold", in: "flag"},
		{files: "flag=hold", args: flag + " --settings={}"},
		{files: "flag=hold", args: "--append-system-prompt " + flag},
		{files: "flag=hold", args: "-- " + flag},
		{files: "user=refuse", args: `--settings {"crossSessionInbound":"accept"}`},
		{files: "managed=accept user=yes", want: "hold", in: "user"},
		{files: "user=refuse project=yes", want: "refuse", in: "user"},
		{files: "managed=yes", want: "refuse", in: "managed"},
		{files: `user=hold"`},
		{files: "project=hold", args: "--setting-sources user"},
		{files: "user=refuse local=hold", args: "--setting-sources=project,local", want: "hold", in: "local"},
		{files: "user=hold", args: "--setting-sources"},
		{files: "project=hold", args: "--safe-mode", want: "hold", in: "project"},
		{files: "project=hold", cwd: "repo/sub"},
		{files: "local=hold", cwd: "repo/sub", want: "hold", in: "local"},
		{files: "sub=hold", cwd: "repo/sub", want: "hold", in: "sub"},
		{files: "sub=hold local=accept", cwd: "repo/sub"},
		{files: "local=hold", cwd: "tree", want: "hold", in: "local"},
		{files: "tree=hold project=hold", cwd: "tree/below"},
		{files: "project=accept", args: "--dangerously-skip-permissions", want: "hold", in: "user"},
		{files: "user=accept", args: "--permission-mode bypassPermissions"},
		{args: "--allow-dangerously-skip-permissions --permission-mode plan", want: "hold", in: "user"},
		{args: "--permission-mode plan"},
	} {
		t.Run(strings.Join([]string{c.files, c.args, c.cwd}, " "), func(t *testing.T) {
			if c.cwd == "" {
				c.cwd = "repo"
			} else if runtime.GOOS == "windows" {
				t.Skip("the client does not look for the repository's root on Windows")
			}
			m := newMachine(t)
			for pair := range strings.FieldsSeq(c.files) {
				place, value, _ := strings.Cut(pair, "=")
				m.put(place, `{"crossSessionInbound": "`+value+`"}`)
			}
			s := m.read(c.cwd, strings.Fields(c.args)...)
			if gate, fix := s.Gate(s.StartMode()); gate != c.want || c.in != "" && !strings.Contains(fix, m.path(places[c.in])) {
				t.Errorf("got %q: %s", gate, fix)
			}
		})
	}
}

func TestOnlyTrustedSettingsStartASessionBypassing(t *testing.T) {
	m := newMachine(t)
	for place, want := range map[string]string{"project": "", "user": Bypassing} {
		m.put(place, `{"permissions": {"defaultMode": "bypassPermissions"}}`)
		if got := m.read("repo").StartMode(); got != want {
			t.Errorf("in the %s's settings: %q", place, got)
		}
		m.put(place, "{}")
	}
}

func TestInlineSettingsAreNeverQuoted(t *testing.T) {
	s := newMachine(t).read("repo", "--settings", `{"crossSessionInbound":"hold","env":{"KEY":"secret"}}`)
	if gate, fix := s.Gate(""); gate != events.GateHold || strings.Contains(fix, "secret") || !strings.Contains(fix, "--settings") {
		t.Errorf("got %q: %s", gate, fix)
	}
}

func TestEveryFileThatAppearsIsNoticed(t *testing.T) {
	for _, place := range []string{"managed", "drop1", "user", "project", "local"} {
		m := newMachine(t)
		s := m.read("repo")
		before := s.Stale(tail.StampOf)
		if m.put(place, "{}"); before || !s.Stale(tail.StampOf) {
			t.Errorf("%s: stale before it appeared is %v, or it is not after", place, before)
		}
	}
}

func TestABackgroundSessionHasTheFlagsOfItsJob(t *testing.T) {
	m := newMachine(t)
	livetest.Put(t, m.path("account/sessions/7.json"), `{"jobId": "ab12"}`)
	if _, known := jobFlags(new(tail.Look), 7, m.path("account")); known {
		t.Error("the flags are known before the job's record is there")
	}
	livetest.Put(t, m.path("account/jobs/ab12/state.json"), `{"respawnFlags": ["--safe-mode"]}`)
	if flags, known := jobFlags(new(tail.Look), 7, m.path("account")); !known || !ParseLaunch(new(tail.Look), flags).safeMode {
		t.Errorf("flags: %q", flags)
	}
}
