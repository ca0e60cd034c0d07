//go:build unix

package doctor

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

func TestDoctorSaysWhatTasksLack(t *testing.T) {
	const tools = "tmux git=2.33.0"
	codex := func(a config.Agent) []config.Agent {
		a.Name, a.Client = "mine", "codex"
		a.Args = append(a.Args, "-c", "model_provider=own")
		return []config.Agent{a}
	}
	for name, c := range map[string]struct {
		installed, want string
		hasTasks        bool
		agents          []config.Agent
		commands        map[string]string
	}{
		"no use of tasks":              {},
		"nothing installed":            {hasTasks: true, want: "agent_none git_missing tmux_missing"},
		"only the installed clients":   {installed: "codex tmux git=2.9.5", hasTasks: true, want: "agent_blocked git_old"},
		"all is well":                  {installed: "codex tmux git=3.0.1.windows.1", agents: codex(config.Agent{}), want: "agent_found"},
		"no repository is asked about": {installed: "claude copilot " + tools, hasTasks: true, want: "agent_found agent_found"},
		"no program":                   {installed: tools, agents: codex(config.Agent{}), want: "agent_program"},
		"no folder":                    {installed: "codex " + tools, agents: codex(config.Agent{Dir: "/no/such"}), want: "agent_folder"},
		"an argument is refused":       {installed: "codex " + tools, agents: codex(config.Agent{Args: []string{"SECRET-SECRET"}}), want: "agent_blocked"},
		"commands": {installed: tools, want: "agent_none command_empty command_syntax",
			commands: map[string]string{"a": " ", "b": "SECRET-SECRET 'open", "c": `echo >"$HOME/ran"`}},
	} {
		box := livetest.Sandbox(t)
		livetest.Must(t, os.MkdirAll(box.Path(".codex"), 0o700))
		livetest.Put(t, box.Path("this-shells", ".claude.json"), `{"hasCompletedOnboarding": true}`)
		for program := range strings.FieldsSeq(c.installed) {
			program, version, _ := strings.Cut(program, "=")
			livetest.Put(t, box.Path("bin", program), "#!/bin/sh\necho git version "+version)
			livetest.Must(t, os.Chmod(box.Path("bin", program), 0o700))
		}
		settings := config.Config{Agents: c.agents, Commands: c.commands, Clients: map[string]*config.Client{}}
		for _, client := range catalog.Clients {
			settings.Clients[string(client.Name)] = &config.Client{Dirs: []string{box.Path("this-shells")}, Command: client.Command}
		}
		var got report
		from := catalog.Heritage{Env: adapters.Environment(box.Env()).With("PATH="+box.Path("bin"), "ANTHROPIC_API_KEY="+unknownValue), Pass: []string{"ANTHROPIC_API_KEY"}}
		got.checkTasks(t.Context(), settings, from, []bus.Account{{Client: bus.Codex, Dir: box.Path(".codex")}}, c.hasTasks)
		var codes []string
		for _, f := range got {
			if codes = append(codes, string(f.Code)); (f.Fix == "") != (f.Severity == severityOK) {
				t.Errorf("%s: %+v", name, f)
			}
		}
		if _, err := os.Stat(box.Path("ran")); err == nil || strings.Join(codes, " ") != c.want || strings.Contains(fmt.Sprint(got), "SECRET") {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}

func TestDoctorJudgesAProfileByTheVariablesThatTheDaemonHas(t *testing.T) {
	got := likeDaemons(adapters.Environment{"BOTH=a", "SHELLS=b"}, []bus.PassedVariable{{Name: "BOTH", IsSet: true}, {Name: "SHELLS"}, {Name: "DAEMONS", IsSet: true}})
	if !slices.Equal(got, adapters.Environment{"BOTH=a", "DAEMONS=?"}) {
		t.Errorf("got %q", got)
	}
}

func TestDoctorSaysWhichOfTheReposNoTaskCanUse(t *testing.T) {
	box := livetest.Sandbox(t)
	env := adapters.Environment(box.Env()).With("PATH="+os.Getenv("PATH"), "GIT_CEILING_DIRECTORIES="+box.Home)
	_, err := ask(t.Context(), env, "sh", "-ec", "cd; mkdir plain; git init -q alone; git init -q shop; git -C shop remote add origin https://host/shop")
	livetest.Must(t, err)
	var got report
	got.checkRepos(t.Context(), env, []string{box.Path("shop"), box.Path("gone"), box.Path("plain"), box.Path("alone")})
	if !slices.EqualFunc(got, []string{"repo_missing Folder 2", "repo_missing Folder 3", "repo_no_remote Folder 4"}, func(f finding, want string) bool {
		return strings.HasPrefix(string(f.Code)+" "+f.Message, want)
	}) {
		t.Errorf("got %+v", got)
	}
}
