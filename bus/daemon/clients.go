package daemon

import (
	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude"
	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/copilot"
)

// clients returns an adapter for each client that ccbus knows.
func clients(opts Options) []adapters.Adapter {
	c := opts.Config
	return []adapters.Adapter{
		claude.New(claude.Options{Dirs: c.Claude.Dirs, DesktopDirs: c.DesktopDirs, Command: c.Claude.Command, Env: opts.Env, Home: opts.Paths.State}),
		copilot.New(copilot.Options{Dirs: c.Copilot.Dirs, Command: c.Copilot.Command, Env: opts.Env}),
		codex.New(codex.Options{Dirs: c.Codex.Dirs, Command: c.Codex.Command, Env: opts.Env}),
	}
}
