// Package claude is the adapter for Claude Code, in a terminal, with -p, in VS Code
// and under the desktop app. It reads the registry of processes, the transcripts
// and the app's cards, and delivers through a session's inbox socket.
//
// It is not a stable API.
package claude

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/proc"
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
	opts   Options
	host   adapters.Host
	opened time.Time
	exits  *proc.Watcher

	registry      registry
	transcripts   transcripts
	jobs          jobs
	taskTransfers taskTransfers
	desktop       desktopEntries
	settings      settings
	replySockets  replySockets

	mu   sync.Mutex
	live map[events.SessionID]*memory
}

// New returns an adapter that has not looked at anything yet.
func New(opts Options) *Adapter { return &Adapter{opts: opts, live: map[events.SessionID]*memory{}} }

// Client names Claude Code.
func (*Adapter) Client() events.Client { return events.Claude }

// Open connects the adapter to the daemon.
func (a *Adapter) Open(host adapters.Host) {
	a.host, a.opened = host, time.Now()
	a.registry.open(a.opts.Dirs, host)
	a.transcripts.open(a.opts.Dirs)
	a.jobs.open(a.opts.Dirs)
	a.desktop.open(a.opts.DesktopDirs, host)
	a.replySockets.open(a)
	a.exits = proc.NewWatcher(func(id proc.ID) {
		for _, session := range a.liveWhere(func(m *memory) bool { return slices.Contains(m.processes, id) }) {
			host.Touch(session)
		}
	})
}

// Close stops listening and watching.
func (a *Adapter) Close() {
	a.exits.Close()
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

// Report lists the folders, and the files that cannot be read.
func (a *Adapter) Report() adapters.Report {
	report := adapters.Report{Folders: a.opts.Dirs, Tested: TestedVersion}
	for _, dir := range a.opts.Dirs {
		if _, err := os.Stat(dir); err == nil {
			report.Found = append(report.Found, dir)
		}
	}
	report.Problems = slices.Concat(a.registry.problems(), a.desktop.problems(), a.replySockets.problems())
	slices.Sort(report.Problems)
	return report
}
