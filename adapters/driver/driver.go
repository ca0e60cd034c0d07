// Package driver is the part of an adapter that is the same for every client. An
// adapter embeds a [Driver], which follows processes, watches folders and keeps
// problems. It surveys with [Stamps], implements Observe by giving a [Visitor] to
// [Observe], and reads transcripts with a [Reader].
//
// It is not a stable API.
package driver

import (
	"context"
	"slices"
	"sync"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Options describe a client to its Driver.
type Options struct {
	Client events.Client
	// Tested is the client version that the live tests run.
	Tested string
	// Folders are the client's config folders.
	Folders []string
	// Problems returns the problems to report beside those given to NoteProblem.
	Problems func() []string
	// Reread makes Observe discard a cursor that came with no event, as the daemon
	// does, so that the same records are read again. By default it is kept in memory.
	Reread bool
}

// Driver implements Client, Open, Close and Report of [adapters.Adapter]. It is safe
// for concurrent use.
type Driver struct {
	// Host is set by Open.
	adapters.Host

	opts      Options
	exits     *proc.Watcher
	processes Table[events.SessionID, []proc.ID]
	unlogged  Table[events.SessionID, unloggedCursor]
	problems  Table[string, error]
	// stopped holds the sessions whose process has been slow to answer, until it has caught up.
	stopped Table[events.SessionID, bool]
	// open ends at Close.
	open  context.Context
	close context.CancelFunc

	watching sync.Mutex
	// watched holds the folders that each owner has asked for, and owners counts the owners of each folder.
	watched map[string][]string
	owners  map[string]int
}

// New returns a Driver that has looked at nothing yet.
func New(opts Options) *Driver {
	d := &Driver{opts: opts, watched: map[string][]string{}, owners: map[string]int{}}
	d.open, d.close = context.WithCancel(context.Background())
	d.exits = proc.NewWatcher(func(ended proc.ID) {
		for _, id := range d.SessionsOf(func(processes []proc.ID) bool { return slices.Contains(processes, ended) }) {
			d.Touch(id)
		}
	})
	return d
}

// Client implements [adapters.Adapter].
func (d *Driver) Client() events.Client { return d.opts.Client }

// Open implements [adapters.Adapter].
func (d *Driver) Open(host adapters.Host) { d.Host = host }

// Close implements [adapters.Adapter].
func (d *Driver) Close() {
	d.close()
	d.exits.Close()
}

// Report implements [adapters.Adapter].
func (d *Driver) Report() adapters.Report {
	report := adapters.Report{Folders: d.opts.Folders, Tested: d.opts.Tested, Problems: d.opts.Problems()}
	for _, dir := range d.opts.Folders {
		if tail.StampOf(dir).Exists() {
			report.Found = append(report.Found, dir)
		}
	}
	for subject, err := range d.problems.All() {
		report.Problems = append(report.Problems, subject+": "+err.Error())
	}
	slices.Sort(report.Problems)
	return report
}

// NoteProblem keeps the latest error about a subject, such as a path, for Report. Nil clears it.
func (d *Driver) NoteProblem(subject string, err error) { d.problems.SetIf(err != nil, subject, err) }

// Follow replaces the processes that a session depends on. The session is observed when one of them ends.
func (d *Driver) Follow(id events.SessionID, processes ...proc.ID) {
	d.processes.SetIf(len(processes) > 0, id, processes)
	for _, process := range processes {
		d.exits.Add(process)
	}
}

// Processes returns the processes that are followed for a session.
func (d *Driver) Processes(id events.SessionID) []proc.ID { return d.processes.Get(id) }

// SessionsOf returns the sessions whose followed processes match. match is never given an empty list.
func (d *Driver) SessionsOf(match func([]proc.ID) bool) []events.SessionID {
	return d.processes.Where(match)
}

// LostProcess reports whether a process that is followed for a session has ended, or cannot be looked at. No stamp shows that.
func (d *Driver) LostProcess(id events.SessionID) bool {
	return slices.ContainsFunc(d.Processes(id), func(p proc.ID) bool {
		v := proc.Check(p)
		return v.State == proc.Ended || v.Err != nil
	})
}
