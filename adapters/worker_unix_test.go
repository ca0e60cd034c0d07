//go:build unix

package adapters_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude"
	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/copilot"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

const workerID = "0cb916db-26aa-40f2-86b5-1ba81b225fd2"

// desk is a home with a repository, and a job whose client is a script that notes how it was started.
type desk struct {
	adapters.Job
	t      *testing.T
	home   string
	worker adapters.Worker
}

func newDesk(t *testing.T, client adapters.Declaration) *desk {
	home := t.TempDir()
	t.Setenv("HOME", home)
	d := &desk{t: t, home: home, worker: client.New(adapters.Options{}).(adapters.Worker), Job: adapters.Job{
		Dir: filepath.Join(home, "state", "tree"), Repo: filepath.Join(home, "src", "repo"), Name: "api", Session: workerID, Terminal: true,
		Account: filepath.Join(home, client.Dir), Command: client.Command, Bus: "/bin/ccbus", Hosting: func(adapters.Hosted) {},
		Env: adapters.Environment{"HOME=" + home, "PATH=" + filepath.Join(home, "bin") + ":/usr/bin:/bin"},
	}}
	livetest.Must(t, errors.Join(os.MkdirAll(d.Dir, 0o700), os.MkdirAll(d.Repo, 0o700)))
	d.install("v1", `echo "$0 $*" >~/args; env >~/env; for a; do case $a in --plugin-dir=*) find "${a#*=}" -type f >~/plugin; esac; done`)
	return d
}

func (d *desk) put(path, content string) {
	livetest.Put(d.t, filepath.Join(d.home, path), strings.NewReplacer("REPO", d.Repo, "HOME", d.home).Replace(content))
}

// install makes the client a link to a version, as its installer does.
func (d *desk) install(version, script string) {
	target, link := filepath.Join(d.home, "bin", version), filepath.Join(d.home, "bin", d.Command)
	d.put("bin/"+version, "#!/bin/sh\n"+script+"\n")
	livetest.Must(d.t, errors.Join(os.Chmod(target, 0o700), os.RemoveAll(link), os.Symlink(target, link)))
}

// work runs the client, and requires one of its notes to have each text, or to lack one that begins with "!".
func (d *desk) work(note string, texts ...string) {
	d.t.Helper()
	d.put(note, "")
	livetest.Must(d.t, d.worker.Work(d.t.Context(), d.Job))
	got := livetest.Read(d.t, filepath.Join(d.home, note))
	for _, text := range texts {
		if part, lacks := strings.CutPrefix(text, "!"); strings.Contains(got, part) == lacks {
			d.t.Errorf("want %s in %s: %s", text, note, got)
		}
	}
}

func (d *desk) wantWarnings(texts ...string) {
	d.t.Helper()
	if got := d.worker.Foresee(d.Job); !slices.EqualFunc(got, texts, strings.Contains) {
		d.t.Errorf("the warnings are %q, want %q", got, texts)
	}
}

func atEachDesk(t *testing.T, test func(*desk, adapters.Declaration)) {
	for _, client := range []adapters.Declaration{claude.Declaration, copilot.Declaration} {
		t.Run(string(client.Name), func(t *testing.T) { test(newDesk(t, client), client) })
	}
}

func TestAWorkersProgramIsLookedUpAtEachStart(t *testing.T) {
	atEachDesk(t, func(d *desk, _ adapters.Declaration) {
		d.work("args", "/bin/"+d.Command+" ")
		livetest.Must(d.t, os.Remove(filepath.Join(d.home, "bin", "v1")))
		d.Terminal, d.Env = false, d.Env.With("PATH="+filepath.Join(d.home, "bin"))
		if d.wantWarnings("install it"); !errors.Is(d.worker.Work(d.t.Context(), d.Job), adapters.ErrCannotWork) {
			d.t.Error("a missing program is taken for a passing failure")
		}
		d.install("v2", "echo updated >~/args")
		d.work("args", "updated")
		d.install("v3", "exit 7")
		if err := d.worker.Work(d.t.Context(), d.Job); err == nil || errors.Is(err, adapters.ErrCannotWork) {
			d.t.Errorf("after a crash: %v", err)
		}
	})
}

func TestAWorkerHasItsAccountAndNoOtherSessionsMarks(t *testing.T) {
	atEachDesk(t, func(d *desk, client adapters.Declaration) {
		d.Account, d.Env = filepath.Join(d.home, "spare"), d.Env.With("TMUX=own")
		for _, name := range slices.Concat(client.IdentityVariables, client.SessionVariables) {
			d.Env = d.Env.With(strings.TrimSuffix(name, "*") + "=foreign")
		}
		d.work("env", client.DirVariable+"="+d.Account+"\n", "TMUX=own", "!foreign")
	})
}

func TestAHeadlessWorkerWaitsUntilItIsAskedToExit(t *testing.T) {
	atEachDesk(t, func(d *desk, _ adapters.Declaration) {
		d.install("v2", "trap 'echo asked >~/end; exit 143' TERM; echo >~/up; read line; echo its input ended >~/end")
		ctx, stop := context.WithCancel(d.t.Context())
		defer stop()
		ended := make(chan error)
		d.Terminal = false
		go func() { ended <- d.worker.Work(ctx, d.Job) }()
		livetest.WaitFor(d.t, "the client", func() bool { return livetest.Exists(filepath.Join(d.home, "up")) })
		if stop(); <-ended != nil || livetest.Read(d.t, filepath.Join(d.home, "end")) != "asked\n" {
			d.t.Error("the client was not asked to exit, or its exit was taken for a failure")
		}
	})
}

func TestArgumentsThatWouldForkOrReplaceTheSessionStartNoWorker(t *testing.T) {
	atEachDesk(t, func(d *desk, _ adapters.Declaration) {
		d.Terminal = false
		for _, args := range []string{"-p", "--model m --resume", "--session-id=x", "--continue", "--worktree", "fix --model m", "--model m -- fix"} {
			d.Args = strings.Fields(args)
			if d.wantWarnings("the profile's args"); !errors.Is(d.worker.Work(d.t.Context(), d.Job), adapters.ErrCannotWork) {
				d.t.Errorf("%s started a worker", args)
			}
		}
	})
}

func TestClaudeResumesATranscriptAndOtherwiseStartsAnewUnderTheSameID(t *testing.T) {
	d := newDesk(t, claude.Declaration)
	d.Resume, d.Args = true, []string{"--append-system-prompt", "-p", "--allowedTools", "Edit", "Write"}
	d.put("spare/projects/p/"+workerID+".jsonl", `{"type":"user","sessionId":"`+workerID+`"}`+"\n")
	d.work("args", "--session-id "+workerID, "!--resume", "Edit Write\n", "!stream-json")
	d.work("env", "!CLAUDE_CONFIG_DIR")
	d.Account = filepath.Join(d.home, "spare")
	d.work("args", "--resume "+workerID, "!--session-id")
	d.work("env", "CLAUDE_CODE_RESUME_THRESHOLD_MINUTES=")
}

func TestClaudesDialogsAndHoldsAreForeseen(t *testing.T) {
	d := newDesk(t, claude.Declaration)
	d.Env = d.Env.With("ANTHROPIC_API_KEY=sk-01234567890123456789", "IS_SANDBOX=1")
	d.wantWarnings("has not been set up", "trust "+d.Repo+"; run `claude` there", "ANTHROPIC_API_KEY")
	const state = `{"hasCompletedOnboarding":true,"customApiKeyResponses":{"approved":["01234567890123456789"]},"projects":{"REPO":{"hasTrustDialogAccepted":true}}}`
	d.put(".claude.json", strings.Replace(state, "REPO", "HOME", 1))
	d.wantWarnings("trust")
	d.put(".claude.json", state)
	d.wantWarnings()

	d.Args = []string{"--dangerously-skip-permissions"}
	d.wantWarnings(`set "crossSessionInbound": "accept"`, "warn about bypassing")
	d.put(".claude/settings.json", `{"crossSessionInbound":"accept","skipDangerousModePermissionPrompt":true}`)
	d.wantWarnings()
	d.put("src/repo/.claude/settings.json", `{"crossSessionInbound":"refuse"}`)
	d.wantWarnings("will refuse")

	d.Args, d.Account, d.Repo = nil, filepath.Join(d.home, "spare"), d.Dir
	d.wantWarnings("`CLAUDE_CONFIG_DIR='"+d.Account+"' claude`", "trust", "ANTHROPIC_API_KEY")
	d.put("spare/.claude.json", "{half written")
	d.wantWarnings()
	d.put("spare/.claude.json", "{}")
	d.Terminal = false
	d.wantWarnings()
}

func TestCopilotIsGivenWhatItsAccountLacksForOneRun(t *testing.T) {
	d := newDesk(t, copilot.Declaration)
	d.work("args", "--session-id="+workerID, "--name=api", "--additional-mcp-config", "!--prompt", "!--experimental")
	d.work("plugin", "extension.mjs", "!hooks.json")
	if dir := filepath.Dir(strings.Fields(livetest.Read(t, filepath.Join(d.home, "plugin")))[0]); livetest.Exists(dir) || livetest.Exists(d.Account) {
		t.Errorf("something is left in %s or the account", dir)
	}
	d.put(".copilot/extensions/ccbus/extension.mjs", "// An older release.")
	d.put(".copilot/mcp-config.json", `{"mcpServers":{"ccbus":{"command":"mine"}}} // mine`)
	d.put(".copilot/session-state/"+workerID+"/workspace.yaml", "")
	d.work("args", "--session-id="+workerID, "!--name", "!--plugin-dir", "!--additional-mcp-config")
	d.Terminal = false
	d.wantWarnings("run `ccbus setup copilot`")
	livetest.Put(t, filepath.Join(d.Account, "extensions", "ccbus", "extension.mjs"), copilot.Extension)
	d.work("plugin", "!extension.mjs", "hooks.json")
}

func TestCopilotsTrustDialogIsForeseen(t *testing.T) {
	d := newDesk(t, copilot.Declaration)
	d.put(".copilot/config.json", `{"trustedFolders":["HOME/src/rep"]}`)
	d.wantWarnings("trust " + d.Repo)
	for _, folder := range []string{"REPO", "HOME/src", "HOME/state"} {
		d.put(".copilot/config.json", "// This file is managed.\n"+`{"trustedFolders":["`+folder+`"]}`)
		d.wantWarnings()
	}
	d.put(".copilot/settings.json", `{"extensions":{"mode":"disabled"}}`)
	d.wantWarnings("turns off the ccbus extension")
}

func TestOnlyAPersonsAnswerTrustsARepositoryWithOrWithoutATerminal(t *testing.T) {
	for _, c := range []struct {
		client            adapters.Declaration
		file, yes, others string
	}{
		{claude.Declaration, ".claude.json", `{"projects":{"REPO":{"hasTrustDialogAccepted":true}}}`, `{"projects":{"REPO":{},"HOME":{"hasTrustDialogAccepted":true}}}`},
		{copilot.Declaration, ".copilot/config.json", `{"trustedFolders":["REPO"]}`, `{"trustedFolders":["REPO-2"]}`},
		{codex.Declaration, ".codex/config.toml", "[projects.'REPO']\ntrust_level = 'trusted'", "[projects.'REPO']\ntrust_level = 'untrusted'"},
	} {
		d := newDesk(t, c.client)
		d.Terminal = false
		for _, settings := range []string{"", c.others, c.yes[:len(c.yes)-1], c.yes} {
			if settings != "" {
				d.put(c.file, settings)
			}
			if got := d.worker.Distrust(d.Job); (got == "") != (settings == c.yes) || got != "" && !strings.Contains(got, "`"+d.Command+"` in "+d.Repo) {
				t.Errorf("%s with %q: %q", d.Command, settings, got)
			}
		}
	}
}
