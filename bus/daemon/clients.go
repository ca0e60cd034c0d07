package daemon

import (
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/service"
	"github.com/ccbus/ccbus/config"
)

// Schema returns the daemon's settings, with a section for each client in the catalog.
func Schema() config.Schema {
	var schema config.Schema
	for _, c := range catalog.Clients {
		schema = append(schema, config.ClientDefaults{
			Name: string(c.Name), Title: c.Title, Dir: c.Dir, DirVariable: c.DirVariable, Command: c.Command, DesktopApp: c.DesktopApp,
			Marks: slices.Concat(c.IdentityVariables, c.SessionVariables), Variables: c.Variables,
		})
	}
	return schema
}

// clients returns an adapter for each client that has a section in the settings.
func clients(opts Options) []adapters.Adapter {
	var list []adapters.Adapter
	for _, client := range catalog.Clients {
		if options, known := adapterOptions(opts, &opts.Config, client); known {
			list = append(list, client.New(options))
		}
	}
	return list
}

// adapterOptions returns what some settings make a client's adapter from, if they have a section for the client.
func adapterOptions(opts Options, c *config.Config, client adapters.Declaration) (_ adapters.Options, known bool) {
	section := c.Clients[string(client.Name)]
	if section == nil {
		return adapters.Options{}, false
	}
	return adapters.Options{
		Dirs: c.Dirs(string(client.Name)), Command: section.Command, DesktopDirs: section.DesktopDirs, Home: opts.Paths.State,
		Env: service.Heritage(opts.Env, opts.Paths, c).ForClient(client, ""),
	}, true
}

// passedVariables says what becomes of each name in the setting passEnv.
func passedVariables(env adapters.Environment, c *config.Config) []bus.PassedVariable {
	list := []bus.PassedVariable{}
	for _, name := range c.PassEnv {
		list = append(list, bus.PassedVariable{
			Name: name, IsSet: env.Get(name) != "", IsWithheld: adapters.MarksSession(name, catalog.SessionVariables()),
		})
	}
	return list
}
