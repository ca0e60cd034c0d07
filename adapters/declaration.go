package adapters

import (
	"io"

	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/events"
)

// Declaration is all that the rest of ccbus knows of a client. Each client's package
// has one, and package catalog lists them.
type Declaration struct {
	// Name is used in views, in the config keys NAME.dirs and NAME.command, and in
	// `ccbus setup NAME`. It is in lower case. Title is the name for people.
	Name  events.Client
	Title string
	// Dir is the client's config folder, below the home folder, unless DirVariable names another.
	Dir, DirVariable string
	// Command is the client's program, to be looked up in PATH.
	Command string
	// DesktopApp names the client's desktop app, if it has one, and adds the key NAME.desktopDirs.
	DesktopApp string

	// Variables are the daemon's variables that the adapter gets beside the ordinary ones.
	Variables []string
	// IdentityVariables tell a command its session. Identify finds them in [Caller.Env].
	IdentityVariables []string
	// SessionVariables are the others that make a command part of a session. A final * matches
	// any rest. Neither these nor the IdentityVariables reach a client that the daemon starts.
	SessionVariables []string
	// MCPName is the name that the client gives an MCP server. Its model must get each result whole.
	MCPName string
	// MCPCaller corrects the identity variables in env for one call to `ccbus mcp`, given the
	// call's _meta. It returns the session if the call names one. It may be nil.
	MCPCaller func(env map[string]string, meta map[string]any) events.SessionID

	New   func(Options) Adapter
	Setup setup.Client
	// LiveIn returns the sessions that a live process hosts in a folder, which need not be watched, nor be the client's.
	LiveIn func(dir string) []events.SessionID
	// Hook is `ccbus hook NAME`, for a client that can ask before it runs a prompt. It may be nil.
	Hook func(stdin io.Reader, stdout io.Writer, stateDir string, admit Admit) error
}

// Options are what a client's adapter is made from.
type Options struct {
	// Dirs are the client's config folders, one per account.
	Dirs []string
	// DesktopDirs are glob patterns for the desktop app's data folders.
	DesktopDirs []string
	// Command is the client's program, and Env is its environment. A nil Env is this process's.
	Command string
	Env     []string
	// Home is ccbus's state folder. It keeps two daemons' sockets apart.
	Home string
}

// Admit asks the daemon whether a session may run a prompt. refusal is for the user to read.
type Admit func(session events.SessionID, prompt string) (refusal string, refused bool)
