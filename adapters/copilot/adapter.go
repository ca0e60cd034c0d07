package copilot

import (
	"cmp"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/copilot/copilotsetup"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Version is the version of the client that the live tests run.
const Version = "1.0.102"

// sessionVariable is what the client sets for its shells and MCP servers.
const sessionVariable = "COPILOT_AGENT_SESSION_ID"

// Adapter implements [adapters.Adapter].
type Adapter struct {
	*driver.Driver
	command string
	env     []string
	homes   []*home

	surveying sync.Mutex
	stamps    driver.Stamps[stamp]
	known     driver.Table[events.SessionID, sessionCache]
}

// New returns an adapter that has read nothing yet.
func New(opts adapters.Options) *Adapter {
	a := &Adapter{command: cmp.Or(opts.Command, "copilot"), env: opts.Env}
	a.Driver = driver.New(driver.Options{Client: events.Copilot, Tested: Version, Folders: opts.Dirs, Problems: a.problems})
	for _, dir := range opts.Dirs {
		a.homes = append(a.homes, &home{dir: filepath.Clean(dir)})
	}
	return a
}

func (a *Adapter) watchHome(h *home) {
	a.Watch(h.dir)
	// On macOS, watching the sessions' folder would cost a descriptor for every old
	// session. There a new headless run is found by the next survey.
	if runtime.GOOS != "darwin" {
		a.Watch(h.sessions())
	}
}

// Identify implements [adapters.Adapter]. One process can host many sessions, so
// an ancestor process identifies a session only if it hosts no other.
func (a *Adapter) Identify(caller adapters.Caller) events.SessionID {
	if id := events.SessionID(caller.Env[sessionVariable]); a.find(new(tail.Look), id, false) != nil {
		return id
	}
	for _, pid := range caller.Ancestors {
		if ids := a.SessionsOf(func(processes []proc.ID) bool { return processes[0].PID == pid }); len(ids) == 1 {
			return ids[0]
		} else if len(ids) > 1 {
			break
		}
	}
	return ""
}

func (a *Adapter) problems() (list []string) {
	for _, h := range a.homes {
		if _, err := h.openSessions(new(tail.Look)); err != nil && !tail.Failed(err) { // A survey reports a failure.
			list = append(list, err.Error())
		}
	}
	return list
}

// Declaration is Copilot CLI's entry in the catalog of clients.
var Declaration = adapters.Declaration{
	Name: events.Copilot, Title: "Copilot CLI", Command: "copilot", MCPName: "copilot-cli",
	Dir: ".copilot", DirVariable: "COPILOT_HOME",
	IdentityVariables: []string{sessionVariable},
	New:               func(o adapters.Options) adapters.Adapter { return New(o) },
	LiveIn:            liveIn,
	Setup:             copilotsetup.Client(Extension),
}
