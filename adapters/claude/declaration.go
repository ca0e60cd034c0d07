package claude

import (
	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/claudesetup"
	"github.com/ccbus/ccbus/events"
)

// Declaration is Claude Code's entry in the catalog of clients.
var Declaration = adapters.Declaration{
	Name: events.Claude, Title: "Claude Code", Command: "claude", DesktopApp: "Claude",
	Dir: ".claude", DirVariable: configDirVariable,
	Variables:         []string{configDirVariable},
	IdentityVariables: []string{"CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_PID", "CLAUDE_CODE_SESSION_ID"},
	SessionVariables:  []string{"CLAUDECODE", "CLAUDE_PROJECT_DIR", "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_MESSAGING_*"},
	New:               func(o adapters.Options) adapters.Adapter { return New(o) },
	Setup:             claudesetup.Client,
	Hook:              claudesetup.Hook,
	// /clear starts a new session but keeps the MCP server, so the daemon must go by the process.
	MCPCaller: func(env map[string]string, _ map[string]any) events.SessionID {
		delete(env, "CLAUDE_CODE_SESSION_ID")
		return ""
	},
}
