// Package claude is the adapter for Claude Code, in a terminal, with -p, in VS Code
// and under the desktop app. It reads the registry of processes, the transcripts
// and the app's entries, and delivers through a session's inbox socket.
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
type Options = adapters.Options

// Adapter implements [adapters.Adapter].
type Adapter struct {
	*driver.Driver
	opts   Options
	opened time.Time
	// live holds the sessions that may have a process.
	live driver.Table[events.SessionID, *liveSession]
	// taskTransfers holds each transfer by the session that gets it, until that session's cursor has it.
	taskTransfers driver.Table[events.SessionID, taskTransfer]

	registry     registry
	transcripts  transcripts
	jobs         jobs
	desktop      desktopEntries
	settings     settings
	replySockets replySockets
}

// New returns an adapter that has not looked at anything yet.
func New(opts Options) *Adapter {
	a := &Adapter{opts: opts, opened: time.Now()}
	a.Driver = driver.New(driver.Options{Client: events.Claude, Tested: TestedVersion, Folders: opts.Dirs, Problems: a.problems, Reread: true})
	a.registry.open(opts.Dirs, a.Driver)
	a.transcripts.open(opts.Dirs)
	a.jobs.open(opts.Dirs)
	a.desktop.open(opts.DesktopDirs, a.Driver)
	a.replySockets.open(a)
	return a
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

func (a *Adapter) problems() []string {
	return slices.Concat(a.desktop.problems(), a.replySockets.problems())
}
