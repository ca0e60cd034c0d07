// Package claude is the adapter for Claude Code, in a terminal, with -p, in VS Code
// and under the desktop app. It reads the registry of processes, the transcripts
// and the app's entries, and delivers through a session's inbox socket.
//
// It is not a stable API.
package claude

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/claudesetup"
	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/claude/internal/quota"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

// TestedVersion is the release that the live tests run.
const TestedVersion = "2.1.358"

// Declaration is Claude Code's entry in the catalog of clients.
var Declaration = adapters.Declaration{
	Name: events.Claude, Title: "Claude Code", Command: "claude", DesktopApp: "Claude",
	Dir: ".claude", DirVariable: configDirVariable,
	Variables:         []string{configDirVariable},
	IdentityVariables: []string{"CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_PID", "CLAUDE_CODE_SESSION_ID"},
	SessionVariables:  []string{"CLAUDECODE", "CLAUDE_PROJECT_DIR", "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_MESSAGING_*"},
	New:               func(o adapters.Options) adapters.Adapter { return New(o) },
	LiveIn:            liveIn,
	Setup:             claudesetup.Client,
	Hook:              claudesetup.Hook,
	MCPName:           "claude-code",
	// /clear starts a new session but keeps the MCP server, so the daemon must go by the process.
	MCPCaller: func(env map[string]string, _ map[string]any) events.SessionID {
		delete(env, "CLAUDE_CODE_SESSION_ID")
		return ""
	},
}

// Adapter implements [adapters.Adapter].
type Adapter struct {
	*driver.Driver
	opts   adapters.Options
	opened time.Time
	// live holds the sessions that may have a process.
	live driver.Table[events.SessionID, liveSession]
	// taskTransfers holds each transfer by the session that gets it, until that session's cursor has it.
	taskTransfers driver.Table[events.SessionID, taskTransfer]
	// settings holds the settings of each process that hosts a session.
	settings driver.Table[proc.ID, processSettings]

	registry     registry
	transcripts  transcripts
	jobs         jobs
	desktop      desktopEntries
	replySockets replySockets
	quotas       quotaNotes
}

// New returns an adapter that has not looked at anything yet.
func New(opts adapters.Options) *Adapter {
	a := &Adapter{opts: opts, opened: time.Now()}
	a.Driver = driver.New(driver.Options{Client: events.Claude, Tested: TestedVersion, Folders: opts.Dirs, Problems: a.replySockets.problems, Reread: true})
	a.registry.open(below(opts.Dirs, "sessions"), a.Driver)
	a.transcripts.roots = below(opts.Dirs, "projects")
	a.desktop.patterns, a.desktop.host = below(opts.DesktopDirs, "claude-code-sessions/*/*/"+desktopPrefix+"*.json*"), a.Driver
	for _, dir := range opts.Dirs {
		a.jobs.rosters = append(a.jobs.rosters, &roster{dir: dir})
	}
	a.quotas.dir = quota.Folder(opts.Home)
	a.replySockets.open(a)
	return a
}

// below joins a path to each folder.
func below(dirs []string, path string) (paths []string) {
	for _, dir := range dirs {
		paths = append(paths, filepath.Join(dir, path))
	}
	return paths
}

// Close implements [adapters.Adapter].
func (a *Adapter) Close() {
	a.Driver.Close()
	a.replySockets.close()
}

// Identify implements [adapters.Adapter]. It prefers the process to the variables, which /clear does not change.
func (a *Adapter) Identify(caller adapters.Caller) events.SessionID {
	pids := caller.Ancestors
	if pid, err := strconv.Atoi(caller.Env["CLAUDE_PID"]); err == nil {
		pids = append(slices.Clip(pids), pid)
	}
	for _, pid := range pids {
		if id := a.registry.hostedBy(pid); id != "" {
			return id
		}
	}
	if socket := caller.Env["CLAUDE_CODE_MESSAGING_SOCKET"]; socket != "" {
		a.registry.scan(false)
		if e, ok := a.registry.find(envelope.Address(socket)); ok {
			return cmp.Or(a.registry.hostedBy(e.PID), e.Session)
		}
	}
	return events.SessionID(caller.Env["CLAUDE_CODE_SESSION_ID"])
}
