package codex

import (
	"cmp"
	"maps"
	"path/filepath"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/codex/codexsetup"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Version is the version of the client that the live tests run.
const Version = "0.177.3"

// threadVariable is what Codex sets for an agent's shell commands.
const threadVariable = "CODEX_THREAD_ID"

// Adapter implements [adapters.Adapter].
type Adapter struct {
	*driver.Driver
	opts         adapters.Options
	homes        []*home
	openRollouts openRollouts
}

// New returns an adapter that has read nothing yet. opts.Command also reaches the queue of a thread outside Codex's daemon.
func New(opts adapters.Options) *Adapter {
	opts.Command = cmp.Or(opts.Command, "codex")
	a := &Adapter{opts: opts}
	a.Driver = driver.New(driver.Options{Client: events.Codex, Tested: Version, Folders: opts.Dirs, Problems: a.problems})
	for _, dir := range opts.Dirs {
		a.homes = append(a.homes, newHome(filepath.Clean(dir), opts.Env, a.Driver))
	}
	return a
}

// Survey implements [adapters.Adapter].
func (a *Adapter) Survey(depth adapters.Depth, look *tail.Look) (found []adapters.Sighting) {
	for _, h := range a.homes {
		found = append(found, h.survey(depth, look)...)
	}
	return found
}

// Changed implements [adapters.Adapter].
func (a *Adapter) Changed(path string) (ids []events.SessionID) {
	for _, h := range a.homes {
		ids = append(ids, h.changed(path)...)
	}
	return ids
}

// homesOf returns the homes that have a file of the thread, and the home whose folder is last.
func (a *Adapter) homesOf(id events.SessionID, last string) (homes []*home) {
	for _, depth := range []adapters.Depth{adapters.Live, adapters.All} {
		for _, h := range a.homes {
			if h.knows(id, depth) || h.dir == last {
				homes = append(homes, h)
			}
		}
		if len(homes) > 0 {
			break
		}
	}
	return homes
}

// Identify implements [adapters.Adapter]. A subagent counts as the thread that started it.
// An ancestor process identifies a thread only if it hosts no other.
func (a *Adapter) Identify(caller adapters.Caller) events.SessionID {
	if id := events.SessionID(caller.Env[threadVariable]); id != "" {
		if homes := a.homesOf(id, ""); len(homes) > 0 {
			homes[0].locked(func() { id = homes[0].ownerOf(id) })
			return id
		}
	}
	for _, pid := range caller.Ancestors {
		for _, h := range a.homes {
			if id, isHost := h.onlySessionOf(pid); isHost {
				return id
			}
		}
	}
	return ""
}

func (a *Adapter) problems() (list []string) {
	for _, h := range a.homes {
		list = append(list, h.problems()...)
	}
	return list
}

// Declaration is Codex's entry in the catalog of clients.
var Declaration = adapters.Declaration{
	Name: events.Codex, Title: "Codex", Command: "codex",
	Dir: ".codex", DirVariable: "CODEX_HOME",
	Variables:         []string{"CODEX_HOME", sqliteVariable},
	IdentityVariables: []string{threadVariable},
	SessionVariables:  []string{"CODEX_SANDBOX*"},
	New:               func(o adapters.Options) adapters.Adapter { return New(o) },
	LiveIn:            liveIn,
	Setup:             codexsetup.Client,
	MCPName:           "codex-mcp-client",
	// Codex puts no id in an MCP server's environment, but names the thread in each call. A
	// subagent's thread is not a session, and Identify finds its parent from the variable.
	MCPCaller: func(env map[string]string, meta map[string]any) events.SessionID {
		thread, named := meta["threadId"].(string)
		if named {
			maps.DeleteFunc(env, func(name, _ string) bool { return name != "PATH" })
			env[threadVariable] = thread
		}
		return events.SessionID(thread)
	},
}
