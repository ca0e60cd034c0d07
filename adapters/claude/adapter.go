// Package claude is the adapter for Claude Code, in a terminal, with -p, in VS Code
// and under the desktop app. It reads the registry of processes, the transcripts
// and the app's cards, and delivers through a session's inbox socket.
//
// It is not a stable API.
package claude

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/events"
)

// TestedVersion is the release that the live tests run.
const TestedVersion = "2.1.358"

// Options say where the client is.
type Options struct {
	// Dirs are its config folders, one per account.
	Dirs []string
	// DesktopDirs are glob patterns for the desktop app's data folders.
	DesktopDirs []string
	// Command and Env start it for a wake. A nil Env is this process's.
	Command string
	Env     []string
	// Home is ccbus's state folder. It keeps two daemons' sockets apart.
	Home string
}

// Adapter implements [adapters.Adapter].
type Adapter struct {
	*driver.Driver
	opts   Options
	opened time.Time
	// live holds the sessions that may have a process.
	live driver.Table[events.SessionID, *liveSession]

	registry      registry
	transcripts   transcripts
	jobs          jobs
	taskTransfers taskTransfers
	desktop       desktopEntries
	settings      settings
	replySockets  replySockets
}

// New returns an adapter that has not looked at anything yet.
func New(opts Options) *Adapter {
	a := &Adapter{opts: opts}
	a.Driver = driver.New(driver.Options{Client: events.Claude, Tested: TestedVersion, Folders: opts.Dirs, Problems: a.problems, Reread: true})
	return a
}

// Open connects the adapter to the daemon.
func (a *Adapter) Open(host adapters.Host) {
	a.Driver.Open(host)
	a.opened = time.Now()
	a.registry.open(a.opts.Dirs, host)
	a.transcripts.open(a.opts.Dirs)
	a.jobs.open(a.opts.Dirs)
	a.desktop.open(a.opts.DesktopDirs, host)
	a.replySockets.open(a)
}

// Close stops listening and watching.
func (a *Adapter) Close() {
	a.Driver.Close()
	a.replySockets.close()
}

// Identify prefers the process to the variables: /clear does not change those.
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

func (a *Adapter) problems() []string {
	return slices.Concat(a.registry.problems(), a.desktop.problems(), a.replySockets.problems())
}
