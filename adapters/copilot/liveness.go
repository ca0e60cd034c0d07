package copilot

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/mod/semver"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

// hostState is the part of a cursor that follows a session's processes.
type hostState struct {
	// Host is the process that has the session. It is kept until that process is known to have left.
	Host *host `msgpack:"h,omitempty"`
	// Started is when the last host opened the session. Opener is the process that wrote the
	// session's entry in the list of open sessions, since the entry may outlive the process.
	Started events.Time `msgpack:"s,omitempty"`
	Opener  opener      `msgpack:"o,omitempty"`
	// EndEvidence is the evidence on which the session was called ended, and Locks
	// digests the stale locks that it had then.
	EndEvidence string        `msgpack:"g,omitempty"`
	Locks       events.Digest `msgpack:"l,omitempty"`
	// HiddenWriter: the transcript has grown since the session ended, so it has a process that ccbus cannot see.
	HiddenWriter bool `msgpack:"u,omitempty"`
}

type host struct {
	Process proc.ID `msgpack:"p"`
	Lock    int     `msgpack:"l,omitempty"`
	// Terminal: the process is interactive, and so keeps an entry in the list of open sessions.
	Terminal   bool        `msgpack:"t,omitempty"`
	ReleasedAt events.Time `msgpack:"r,omitempty"`
}

type opener struct {
	OpenedAt events.Time `msgpack:"at,omitempty"`
	Process  proc.ID     `msgpack:"p,omitempty"`
}

// judgement is a session's liveness, and the evidence for it.
type judgement struct {
	liveness events.Liveness
	why      string
	// host is set if the session is alive.
	host processState
	// released: the followed process lives on without the session.
	released bool
}

// judge weighs the evidence. grew says that the transcript had new conversation.
func (c *cursor) judge(e *evidence, grew bool) judgement {
	if hosts := e.hosts(); len(hosts) > 0 {
		followed := slices.IndexFunc(hosts, func(w processState) bool { return c.Host != nil && w.id == c.Host.Process })
		w := hosts[max(0, followed)]
		return judgement{liveness: events.Alive, why: w.Why, host: w}
	}
	if c.Host != nil && e.followed.State == proc.Alive {
		// A missing shutdown record shows that the session is open only if this process has written some record.
		if c.Track.Closed == 0 && c.Track.Latest >= c.Started || e.doubt != "" {
			return judgement{liveness: events.Alive, why: e.followed.Why, host: processState{id: c.Host.Process}}
		}
		if !e.entry.exists() && !slices.ContainsFunc(e.locks, undecided) {
			return judgement{liveness: events.Ended, why: fmt.Sprintf("process %d has closed it", c.Host.Process.PID), released: true}
		}
	}
	if why := c.doubt(e, grew); why != "" {
		return judgement{why: why}
	}
	if why := c.proofOfEnd(e); why != "" {
		return judgement{liveness: events.Ended, why: why}
	}
	return judgement{why: "it has no lock, but this version of the client may not take one"}
}

func undecided(w processState) bool { return w.State == proc.Unknown }

// doubt says why a session with no visible process may have one all the same, or returns "".
func (c *cursor) doubt(e *evidence, grew bool) string {
	switch i := slices.IndexFunc(e.locks, undecided); {
	case i >= 0:
		return e.locks[i].Why
	case e.rebooted:
		return ""
	case e.doubt != "":
		return e.doubt
	case c.Host != nil && c.Host.Process.Start != "" && e.followed.State == proc.Unknown:
		return e.followed.Why
	case e.opener.id.PID != 0 && e.opener.State == proc.Unknown:
		return e.opener.Why
	case e.entry.exists() && e.opener.id.PID == 0 && len(e.locks) == 0:
		return "it is listed as open but has no lock, as after a resume with no prompt yet, and no log names its process"
	case c.hasHiddenWriter(e, grew):
		return "its transcript grows with no process on record"
	}
	return ""
}

func (c *cursor) hasHiddenWriter(e *evidence, grew bool) bool {
	return c.Track.Closed == 0 && c.Locks == lockDigest(e) && (c.HiddenWriter || grew && c.EndEvidence != "")
}

func (c *cursor) proofOfEnd(e *evidence) string {
	switch {
	case c.Host != nil && e.followed.State == proc.Ended:
		return e.followed.Why
	case c.EndEvidence != "":
		return c.EndEvidence
	case len(e.locks) > 0:
		return e.locks[0].Why
	case e.opener.State == proc.Ended:
		return e.opener.Why
	case c.Track.Closed != 0:
		return "it was shut down, and has no lock"
	case e.rebooted:
		return "the machine has booted since its files were last changed"
	case c.Host != nil || alwaysLocks(c.Track.Version):
		return "it has no lock, and is not listed as open"
	}
	return ""
}

// alwaysLocks reports whether a version is known to keep a lock or an entry for
// every session that it has open.
func alwaysLocks(version string) bool { return semver.Compare("v"+version, "v1.0.102") >= 0 }

func lockDigest(e *evidence) (digest events.Digest) {
	for _, w := range e.locks {
		digest = digest*31 + events.Digest(w.lock)
	}
	return digest
}

// setHost makes w the session's host. created is when the session was created.
func (c *cursor) setHost(w processState, e *evidence, created events.Time) {
	if c.Host == nil || c.Host.Process != w.id {
		if c.Host != nil && e.followed.State == proc.Ended {
			// The queue died with the former host, even if the new host started before it.
			c.Track.loseQueued(c.Track.Latest, forever, events.ReasonSessionExited, exitedDetail)
		}
		c.Started = c.openedAt(w, e, created)
		c.Host = &host{Process: w.id}
		c.Track.endEarlierProcesses(c.Started)
	}
	c.EndEvidence, c.Locks, c.HiddenWriter = "", 0, false
	c.Host.Lock, c.Host.ReleasedAt = w.lock, 0
	// An entry from before the host started was left by a process that was killed.
	if e.entry.RefreshedAt >= c.Started && e.entry.exists() && (e.opener.id.PID == 0 || e.opener.id == w.id) {
		c.Host.Terminal = true
		if len(e.hosts()) == 1 && w.id.Start != "" {
			c.Opener = opener{e.entry.OpenedAt, w.id}
		}
	}
}

// openedAt returns when a new host opened the session.
func (c *cursor) openedAt(w processState, e *evidence, created events.Time) events.Time {
	recorded := cmp.Or(c.Track.Opened, created)
	switch {
	case w.lock == 0:
		// The session was resumed, which the client records only at the first prompt.
		return max(w.started, e.entry.OpenedAt, c.Started+1)
	case c.Started == 0 && c.EndEvidence == "" && c.Track.Closed == 0:
		return recorded
	}
	return max(w.started, recorded, c.Started+1)
}

// noteNoHost updates the cursor after a judgement that the session has no visible process.
func (c *cursor) noteNoHost(j judgement, e *evidence, grew bool) {
	if e.opener.State == proc.Ended {
		c.Opener = opener{e.entry.OpenedAt, proc.ID{PID: e.opener.id.PID}}
	}
	if j.liveness != events.Ended {
		c.HiddenWriter = c.hasHiddenWriter(e, grew)
		if len(e.locks) == 0 && e.entry.OpenedAt > c.Track.Latest {
			c.Track.endEarlierProcesses(e.entry.OpenedAt)
		}
		return
	}
	if e.entry.exists() && e.opener.id.PID == 0 && len(e.locks) > 0 {
		// The next process will clear the stale lock, and leave the entry.
		c.Opener = opener{e.entry.OpenedAt, proc.ID{PID: e.locks[0].lock}}
	}
	c.Host, c.EndEvidence, c.Locks, c.HiddenWriter = nil, j.why, lockDigest(e), false
	c.Track.exit(c.Track.Latest)
}
