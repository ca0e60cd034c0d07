package codex

import (
	"maps"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/codex/codexsetup"
	"github.com/ccbus/ccbus/events"
)

// Declaration is Codex's entry in the catalog of clients.
var Declaration = adapters.Declaration{
	Name: events.Codex, Title: "Codex", Command: "codex",
	Dir: ".codex", DirVariable: "CODEX_HOME",
	Variables:         []string{"CODEX_HOME", sqliteVariable},
	IdentityVariables: []string{threadVariable},
	SessionVariables:  []string{"CODEX_SANDBOX*"},
	New:               func(o adapters.Options) adapters.Adapter { return New(o) },
	Setup:             codexsetup.Client,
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
