package copilot

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// closeGrace is how long a process that has closed a session gets to exit or to open a successor.
const closeGrace = 2 * time.Second

// departure is how a terminal left a session. No file records /clear, and on a busy machine its steps can be many
// seconds apart. So /clear is recognised by their order: the terminal shows a new session, and closes the old
// session before the new one has a prompt.
type departure struct {
	// next is the new session that the terminal showed next, if any.
	next events.SessionID
	// closedAt is when the session was closed. It is zero if the terminal first showed a third session or began to exit.
	closedAt events.Time
	// unfinished: the session is closed and no other is shown yet. Older versions do the steps in that order.
	unfinished bool
}

// departureIn returns how a process last left a session, from the steps in its log.
func departureIn(steps []step, id events.SessionID) departure {
	last := len(steps) - 1
	for last >= 0 && !steps[last].shows(id) {
		last--
	}
	if last < 0 {
		return departure{}
	}
	var d departure
	showing := true
	for _, s := range steps[last+1:] {
		if s.action == shown && d.next != "" && s.session != d.next {
			break
		}
		switch {
		case s.action == hidden:
			showing = false
		case s.action == shown:
			d.next, showing = s.session, true
		case s.session == id && showing:
			d.closedAt = cmp.Or(d.closedAt, s.at)
		}
	}
	if slices.ContainsFunc(steps[:last], func(s step) bool { return s.shows(d.next) }) {
		return departure{}
	}
	d.unfinished = d.closedAt != 0 && d.next == ""
	return d
}

// departureInList is departureIn for a process that keeps no log. It uses the list of open sessions, and so sees only
// sessions that are still open. next is the first that the process opened after this session.
func (v *visit) departureInList(pid int) departure {
	d := departure{closedAt: v.Host.ReleasedAt}
	if v.Track.Closed >= v.Started {
		d.closedAt = v.Track.Closed
	}
	open, _ := v.home.openSessions(v.Look) // A list that cannot be decoded shows none.
	after, before := max(v.Started, v.Opener.OpenedAt, v.Track.Opened), d.closedAt
	for id, other := range open {
		if other.OpenedAt > after && other.OpenedAt <= before && validID(id) &&
			v.Look.Stamp(filepath.Join(v.home.folder(id), fmt.Sprintf("inuse.%d.lock", pid))).Exists() {
			d.next, before = id, other.OpenedAt
		}
	}
	return d
}

// cleared reports whether a departure was by /clear: the next session had no prompt before the old one was closed.
func (h *home) cleared(look *tail.Look, d departure) bool {
	if d.next == "" || d.closedAt == 0 {
		return false
	}
	for line := range look.Lines(h.transcript(d.next)) {
		for p := range fragments(line.Bytes, noResults) {
			if p.Type == userMessage {
				return p.at == 0 || p.at >= d.closedAt
			}
		}
	}
	return true
}

// findSuccessor sets v.successor if /clear has replaced the session, which its process no longer has.
// It returns true if a successor may still appear, so that it is too early to report the session's end.
func (v *visit) findSuccessor(processLives bool) (early bool) {
	if processLives {
		v.Host.ReleasedAt = cmp.Or(v.Host.ReleasedAt, v.Now)
	}
	pid := cmp.Or(v.Host.Lock, v.Host.Process.PID)
	steps := v.home.stepsOf(v.Look, pid, v.ID)
	first := departureIn(steps, v.ID)
	if steps == nil {
		first = v.departureInList(pid)
	}
	// The successor may itself have been cleared. A /clear from before the session was last resumed does not count.
	for d := first; first.closedAt >= v.Track.Opened && v.home.cleared(v.Look, d); d = departureIn(steps, d.next) {
		// ccbus never lists a session that has neither a process nor a transcript.
		if e := v.home.gather(v.Look, d.next, &hostState{}); len(e.hosts()) > 0 || v.Look.Stamp(v.home.transcript(d.next)).Exists() {
			v.successor = d.next
		}
	}
	switch due := v.Host.ReleasedAt.Add(closeGrace); {
	case !processLives || v.successor != "":
		return false
	case v.Now < due:
		v.LookAgain(due)
	case first.unfinished:
		v.LookAgainIn(closeGrace)
	default:
		return false
	}
	return true
}
