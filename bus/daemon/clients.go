package daemon

import (
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

// Schema returns the daemon's settings, with a section for each client in the catalog.
func Schema() config.Schema {
	var schema config.Schema
	for _, c := range catalog.Clients {
		schema = append(schema, config.ClientDefaults{
			Name: string(c.Name), Title: c.Title, Dir: c.Dir, DirVariable: c.DirVariable, Command: c.Command, DesktopApp: c.DesktopApp,
		})
	}
	return schema
}

// clients returns an adapter for each client that has a section in the settings.
func clients(opts Options) []adapters.Adapter {
	var list []adapters.Adapter
	for _, client := range catalog.Clients {
		if section := opts.Config.Clients[string(client.Name)]; section != nil {
			list = append(list, client.New(adapters.Options{
				Dirs: section.Dirs, Command: section.Command, DesktopDirs: section.DesktopDirs, Home: opts.Paths.State,
				Env: adapters.Environment(opts.Env).ForClient(slices.Concat(opts.Config.PassEnv, client.Variables), catalog.SessionVariables()),
			}))
		}
	}
	return list
}

// passedVariables says what becomes of each name in the setting passEnv.
func passedVariables(opts Options) []bus.PassedVariable {
	list := []bus.PassedVariable{}
	for _, name := range opts.Config.PassEnv {
		list = append(list, bus.PassedVariable{
			Name: name, IsSet: adapters.Environment(opts.Env).Get(name) != "", IsWithheld: adapters.MarksSession(name, catalog.SessionVariables()),
		})
	}
	return list
}
