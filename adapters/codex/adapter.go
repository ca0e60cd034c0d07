package codex

import (
	"cmp"
	"path/filepath"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/events"
)

// Version is the version of the client that the live tests run.
const Version = "0.177.3"

// threadVariable is what Codex sets for an agent's shell commands.
const threadVariable = "CODEX_THREAD_ID"

// Options say where the client is. Command also reaches the queue of a thread outside Codex's daemon.
type Options = adapters.Options

// Adapter implements [adapters.Adapter].
type Adapter struct {
	*driver.Driver
	opts         Options
	homes        []*home
	openRollouts openRollouts
}

// New returns an adapter that has read nothing yet.
func New(opts Options) *Adapter {
	opts.Command = cmp.Or(opts.Command, "codex")
	a := &Adapter{opts: opts}
	a.Driver = driver.New(driver.Options{Client: events.Codex, Tested: Version, Folders: opts.Dirs, Problems: a.problems})
	for _, dir := range opts.Dirs {
		a.homes = append(a.homes, newHome(filepath.Clean(dir), opts.Env, a.Driver))
	}
	return a
}

// Survey implements [adapters.Adapter].
func (a *Adapter) Survey(depth adapters.Depth) (found []adapters.Sighting) {
	for _, h := range a.homes {
		found = append(found, h.survey(depth)...)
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
			owner, _, _ := homes[0].ownership(id)
			return owner
		}
	}
	for _, pid := range caller.Ancestors {
		for _, h := range a.homes {
			if h.hasSeenHolder(pid) {
				return h.onlySessionOf(pid)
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
