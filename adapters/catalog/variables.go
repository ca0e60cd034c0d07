package catalog

import (
	"path/filepath"
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/setup"
)

// Heritage is what the daemon has to hand on to a client or a command that it starts.
type Heritage struct {
	// Env is the daemon's environment, and Pass is the setting passEnv.
	Env  adapters.Environment
	Pass []string
	// Home is ccbus's folder, if one folder has both its state and its settings. If not, the ordinary variables lead to the two.
	Home string
}

// ForCommand returns the environment of a program that is no client. An empty path keeps the daemon's PATH.
func (h Heritage) ForCommand(path string) adapters.Environment {
	return h.ForClient(adapters.Declaration{}, path)
}

// ForClient returns what a woken client and a worker share.
func (h Heritage) ForClient(client adapters.Declaration, path string) adapters.Environment {
	env := h.Env.ForClient(slices.Concat(h.Pass, client.Variables), SessionVariables()).Without(setup.HomeVariable)
	if h.Home != "" {
		env = env.With(setup.HomeVariable + "=" + h.Home)
	}
	if path != "" {
		env = env.With("PATH=" + path)
	}
	return env
}

// ForWorker returns the environment of a worker in an account's folder, whose profile has some variables of its own.
func (h Heritage) ForWorker(client adapters.Declaration, account, path string, own []string) adapters.Environment {
	env := h.ForClient(client, path)
	for _, c := range Clients {
		if c.Name != client.Name || filepath.Clean(env.Get(c.DirVariable)) != account {
			env = env.Without(c.DirVariable)
		}
	}
	return env.With(own...)
}
