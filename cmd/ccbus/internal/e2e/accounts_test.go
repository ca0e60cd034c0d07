//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func (c *cli) account(name string) bus.Account {
	c.t.Helper()
	all, err := c.poller().Accounts(c.t.Context())
	i := slices.IndexFunc(all, func(a bus.Account) bool { return a.Name == name })
	if err != nil || i < 0 {
		c.t.Fatalf("%s is not in %+v: %v", name, all, err)
	}
	return all[i]
}

type statusLineSetting struct {
	StatusLine struct {
		Type    string `json:"type"`
		Command string `json:"command"`
	} `json:"statusLine"`
}

// tap makes a command the user's status line, and returns what setup makes of it.
func (c *cli) tap(command string) string {
	c.t.Helper()
	var setting statusLineSetting
	setting.StatusLine.Type, setting.StatusLine.Command = "command", command
	data, err := json.Marshal(setting)
	livetest.Must(c.t, err)
	path := c.box.Path(".claude", "settings.json")
	livetest.Put(c.t, path, string(data))
	if shown := c.run(0, "setup", "claude", "--statusline", "--yes"); strings.Contains(shown, "a-secret") {
		c.t.Errorf("setup shows the user's command:\n%s", shown)
	}
	return decode[statusLineSetting](c.t, livetest.Read(c.t, path)).StatusLine.Command
}

// refresh runs a status line as the client with this pid does.
func (c *cli) refresh(command, input string, pid int) outcome {
	cmd := c.command("/bin/sh", "-c", command)
	cmd.Stdin, cmd.Env = strings.NewReader(input+"\n"), append(slices.Clip(c.env), fmt.Sprint("CLAUDE_PID=", pid))
	return c.launch(cmd)()
}

func TestATappedStatusLineBehavesAsItDid(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	input := `not JSON, with $HOME ` + "`date` \\n 'é'\nCCBUS\n" + strings.Repeat("x", 100_000)
	for _, own := range []string{
		"cksum; echo a-secret $0 $# $PPID >&2; printf 'it'\\''s \\033[1m' # a comment\nexit 3",
		"no-such-program", "echo 'a quote is missing", "kill $$",
	} {
		want, tapped := c.refresh(own, input, 0), c.tap(own)
		for _, command := range []string{tapped, strings.Replace(tapped, c.path, "/gone/ccbus", 1)} {
			if got := c.refresh(command, input, os.Getpid()); got != want {
				t.Errorf("%s\ngives %+v, want %+v", command, got, want)
			}
		}
	}
}

func TestTheStatusLineTellsTheQuota(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	command := c.tap("echo mine")
	idle, busy := c.replier("idle", "ok"), c.replier("busy", "ok")
	show := func(s *claudesim.Session, limits string) {
		input := fmt.Sprintf(`{"session_id":%q,"transcript_path":%q,"rate_limits":{%s}}`, s.ID(), s.TranscriptPath(), limits)
		c.refresh(command, input, s.Entry().PID).want(t, 0)
	}
	const used = `"five_hour":{"used_percentage":%d,"resets_at":1900000000}`
	for i, s := range []*claudesim.Session{idle, busy} {
		show(s, "")
		show(s, fmt.Sprintf(used, 40+i))
	}
	c.run(1, "status") // The tap has started no daemon.
	for range 3 {
		show(idle, fmt.Sprintf(used, 40))
		if q := c.account("claude").Quota; len(q) != 1 || q[0].UsedPercent != 41 || q[0].ResetsAt.Unix() != 1900000000 {
			t.Fatalf("the quota is %+v", q)
		}
	}
	if log := c.run(0, "log", "idle"); strings.Count(log, "quota_seen") != 1 {
		t.Errorf("the log:\n%s", log)
	}

	if out := c.run(0, "doctor"); strings.Contains(out, "quota_hidden") {
		t.Errorf("doctor says:\n%s", out)
	}
	livetest.Put(t, string(c.show("idle").Cwd)+"/.claude/settings.local.json", `{"statusLine":{"type":"command","command":"other"}}`)
	if out := c.run(0, "doctor"); !strings.Contains(out, "statusLine in .claude/settings.local.json overrides") {
		t.Errorf("doctor says:\n%s", out)
	}
}

func TestDoctorNamesAnAccountThatIsNotWatched(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	c.replier("watched", "ok")
	livetest.Must(t, os.CopyFS(c.box.Path(".claude.bak"), os.DirFS(c.box.Path(".claude"))))
	c.simulate(claudesim.Options{Name: "other", ConfigDir: c.box.Path(".claude work")})
	out := c.run(0, "doctor")
	_, fix, _ := strings.Cut(out, "Run `ccbus config")
	fix, _, _ = strings.Cut(fix, "`")
	if !strings.Contains(out, "1 live session in "+c.box.Path(".claude work")+", which") || strings.Contains(out, ".bak") {
		t.Fatalf("doctor says:\n%s", out)
	}
	c.launch(c.command("/bin/sh", "-c", "ccbus config"+fix))().want(t, 0)
	livetest.Poll(t, pollInterval, "the account to be watched", func() bool { return !strings.Contains(c.run(0, "doctor"), "account_unwatched") })
	if a, s := c.account("claude work"), c.show("other"); a.Sessions != 1 || a.Quota != nil || s.Account != "claude work" {
		t.Errorf("the account is %+v, and its session is in %q", a, s.Account)
	}
}
