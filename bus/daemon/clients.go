package daemon

import (
	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude"
)

// clients returns an adapter for each client that ccbus knows.
func clients(opts Options) []adapters.Adapter {
	c := opts.Config
	return []adapters.Adapter{
		claude.New(claude.Options{Dirs: c.Claude.Dirs, DesktopDirs: c.DesktopDirs, Command: c.Claude.Command, Env: opts.Env, Home: opts.Paths.State}),
	}
}
