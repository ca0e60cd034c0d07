package claude

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/socket"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

const (
	// firstRegistered is the first version that always keeps a registry entry.
	firstRegistered = "v2.1.116"
	// firstFollowingClear is the first version that is known to register the new id after /clear.
	firstFollowingClear = "v2.1.328"
	beingParked         = "it is being sent to the background"
	// The client takes 30 messages at once, then one every 2 s. A burst of 28 leaves room for other senders.
	burst, refill = 28, 2000
	// lateFlush is how long after a process left its session that its records may still arrive.
	lateFlush = 5 * time.Second
)

func bootedSince(unixNano int64) bool {
	return unixNano > 0 && proc.BootedSince(time.Unix(0, unixNano))
}

// Recheck reads the registry again before a session is called gone.
func (o *observation) Recheck() bool {
	if o.host() != nil {
		return true
	}
	o.requireDesktop()
	known, ended := len(o.processes()), o.ended
	o.registry.scan(len(o.cursor.Hosts) > 0 || o.grew)
	if o.findHosts(); o.host() != nil || len(o.processes()) > known {
		o.keepHosts(o.processes())
		o.LookAgain(o.Now)
		return false
	}
	o.ended = ended
	return true
}

func (o *observation) Judge() events.Presence {
	if o.host() == nil {
		return o.absence()
	}
	return o.presence()
}

// presence describes a session that has a process, or may have.
func (o *observation) presence() (p events.Presence) {
	if slices.ContainsFunc(o.ended, func(h host) bool { return !o.isNew(h) }) && slices.ContainsFunc(o.hosts, func(h host) bool { return !o.isNew(h) }) {
		o.tracker.OneExited()
	}
	o.keepHosts(o.hosts)
	c, h, t := &o.cursor, o.host(), &o.tracker
	if at := t.Parking.ContinuedAt; t.Parking.ContinuedIn != "" {
		// A process that has just parked the session may still be registered as its host.
		if o.Now.Sub(at).Abs() < parkWithin && !slices.ContainsFunc(o.hosts, func(h host) bool { return h.StartedAt > at }) {
			o.LookAgainIn(supervisorPoll)
			return events.Presence{Evidence: beingParked}
		}
		t.CancelParking()
	}
	c.Unhosted, c.Departure, c.MovedTo, c.ParkedAs, c.Supervised = false, "", "", "", h.Job != "" || c.Supervised && !h.listed
	t.Supervised = c.Supervised
	t.EndEarlierProcesses()
	o.adoptTasks(h)
	holdsAll := o.hostSettings.stack != nil && o.hostSettings.stack.HoldsAll()
	t.ReviewHolds(holdsAll, h.Status == track.Waiting && h.WaitingFor == "permission prompt", o.daemonRun())
	status := o.status()
	t.MayOweRecords = sync.OnceValue(func() bool {
		return o.MayOweRecords(func(ctx context.Context) error { return socket.Knock(ctx, h.Socket) })
	})
	o.LookAgain(t.Settle(status, o.changedAt()))
	p = events.Presence{Evidence: h.Why, PID: h.PID, Started: h.StartedAt, Queued: len(t.Queue)}
	if h.Err != nil {
		o.LookAgainIn(lateFlush)
	}
	if h.State != proc.Alive {
		return p
	}
	p.Liveness, p.QueueExact = events.Alive, h.Status != "" && !t.Scheduled
	p.Unrecorded = o.unrecorded(h)
	p.Background = t.Background(status)
	switch {
	case status == track.Waiting:
		o.describeWait(&p, h)
	case status == track.Busy && t.Turn == nil && t.Delegating():
		p.Activity = events.Delegating
	case status == track.Busy:
		p.Activity = events.Busy
	case status.AtRest(), !h.listed && h.Status != "":
		// Without its registry file, the transcript alone says whether a turn is open.
		p.Activity = events.Idle
		for _, each := range o.hosts {
			p.IdleSince = max(p.IdleSince, each.StatusAt)
		}
	}
	p.Inbox = events.Inbox{Eager: h.Entrypoint == "sdk-cli", Guarded: o.guarded, Burst: burst, Refill: refill}
	p.Inbox.Gate, p.Inbox.GateFix = o.gate()
	if h.Socket == "" && (h.Status != "" || o.Now.Sub(h.StartedAt) > lateFlush) {
		p.Inbox.Obstacle = "the session has no inbox socket: it runs with --bare or --restricted, or its Claude Code is too old to take messages; resume it without the flag, or after an update"
	} else if h.Socket == "" {
		o.LookAgain(h.StartedAt.Add(lateFlush + time.Millisecond))
	}
	return p
}

func (o *observation) keepHosts(hosts []host) {
	o.cursor.Hosts = nil
	for _, h := range hosts {
		o.cursor.Hosts = append(o.cursor.Hosts, h.entry)
	}
}

// status returns the status in the registry. If there are several processes, one that is not at rest counts.
func (o *observation) status() (status track.Status) {
	for i, h := range o.hosts {
		if h.listed && (i == 0 || h.Status != "" && !h.Status.AtRest() && status.AtRest()) {
			status = h.Status
		}
	}
	return status
}

// changedAt returns when the session's files last changed. A change that is dated in the future
// counts as made when the adapter first saw it.
func (o *observation) changedAt() events.Time {
	latest := o.file.stamp.Modified
	for _, h := range slices.Concat(o.hosts, o.moved) {
		latest = max(latest, h.stamp.Modified)
	}
	at := events.At(time.Unix(0, latest))
	if at > o.Now.Add(time.Second) {
		if o.future != latest || o.futureSeenAt > o.Now {
			o.future, o.futureSeenAt = latest, o.Now
		}
		return o.futureSeenAt
	}
	return min(at, o.Now)
}

// writeSlack is how much earlier than its change to busy a process may write the record that starts the turn.
const writeSlack = 2 * time.Second

// unrecorded reports whether a live process keeps no transcript. Either it was told not to and has written nothing, or
// it has been busy for a while without writing a record, as on a full disk.
func (o *observation) unrecorded(h *host) bool {
	written := events.At(o.file.stamp.Time())
	if h.Status == track.Busy && h.StatusAt != 0 && written < h.StatusAt.Add(-writeSlack) {
		due := h.StatusAt.Add(lateFlush)
		if o.Now >= due {
			return true
		}
		o.LookAgain(due)
	}
	return o.tracker.Newest < h.StartedAt && startedWithoutHistory(o.Look, h.PID)
}

// startedWithoutHistory reports whether a process was told to keep no transcript. It is false if the system does not
// show the process's arguments and environment.
func startedWithoutHistory(look *tail.Look, pid int) bool {
	p := process.Process{Pid: int32(pid)} //nolint:gosec // The pid is a live process's.
	args, argsErr := p.CmdlineSlice()
	env, envErr := p.Environ()
	look.NoteShortage(argsErr, envErr)
	return slices.Contains(args, "--no-session-persistence") || slices.ContainsFunc(env, func(pair string) bool {
		value, set := strings.CutPrefix(pair, "CLAUDE_CODE_SKIP_PROMPT_HISTORY=")
		return set && slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(value))
	})
}
