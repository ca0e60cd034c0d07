package daemon

import (
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude"
	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/copilot"
	"github.com/ccbus/ccbus/bus"
)

// clients returns an adapter for each client that ccbus knows.
func clients(opts Options) []adapters.Adapter {
	c := opts.Config
	// An adapter also gets the variables that say where its client keeps an account.
	env := func(folders ...string) []string {
		return adapters.Environment(opts.Env).ForClient(slices.Concat(c.PassEnv, folders))
	}
	return []adapters.Adapter{
		claude.New(claude.Options{Dirs: c.Claude.Dirs, DesktopDirs: c.DesktopDirs, Command: c.Claude.Command, Env: env("CLAUDE_CONFIG_DIR"), Home: opts.Paths.State}),
		copilot.New(copilot.Options{Dirs: c.Copilot.Dirs, Command: c.Copilot.Command, Env: env()}),
		codex.New(codex.Options{Dirs: c.Codex.Dirs, Command: c.Codex.Command, Env: env("CODEX_HOME", "CODEX_SQLITE_HOME")}),
	}
}

// passedVariables says what becomes of each name in the setting passEnv.
func passedVariables(opts Options) []bus.PassedVariable {
	list := []bus.PassedVariable{}
	for _, name := range opts.Config.PassEnv {
		list = append(list, bus.PassedVariable{
			Name: name, IsSet: adapters.Environment(opts.Env).Get(name) != "", IsWithheld: adapters.MarksSession(name),
		})
	}
	return list
}
