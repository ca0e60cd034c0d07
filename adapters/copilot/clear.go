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

// closeGrace is how long a process that has let go of a session is given to exit.
const closeGrace = 2 * time.Second

// departure is how a terminal left a session. No file says that this was by /clear, and on a
// busy machine its steps are many seconds apart. It is known by their order: the terminal
// turns to a new session, and closes the old one before the new one has a prompt.
type departure struct {
	// next is the new session that the terminal turned to, if there was one.
	next events.SessionID
	// closedAt is zero unless the session was closed before the terminal turned again, or began to exit.
	closedAt events.Time
	// unfinished: it is closed and nothing is shown in its place yet, which is the order of older versions.
	unfinished bool
}

// departureIn reads from a process's steps how it last left a session.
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

// departureInList is departureIn for a process that keeps no log. It takes the first session that
// the process opened after this one, and sees only those that are still open.
func (v *visit) departureInList(pid int) departure {
	d := departure{closedAt: v.Host.ReleasedAt}
	if v.Track.Closed >= v.Started {
		d.closedAt = v.Track.Closed
	}
	open, _ := v.home.openSessions() // A list that cannot be read shows none.
	after, before := max(v.Started, v.Opener.OpenedAt, v.Track.Opened), d.closedAt
	for id, other := range open {
		if other.OpenedAt > after && other.OpenedAt <= before && validID(id) &&
			tail.StampOf(filepath.Join(v.home.folder(id), fmt.Sprintf("inuse.%d.lock", pid))).Exists() {
			d.next, before = id, other.OpenedAt
		}
	}
	return d
}

// cleared reports whether a departure was by /clear.
func (h *home) cleared(d departure) bool {
	if d.next == "" || d.closedAt == 0 {
		return false
	}
	first := firstPromptAt(h.transcript(d.next))
	return first == 0 || first >= d.closedAt
}

// firstPromptAt returns the time of a transcript's first prompt, or zero.
func firstPromptAt(path string) events.Time {
	file, err := tail.Open(path, tail.Position{})
	if err != nil {
		return 0
	}
	defer file.Close()
	for line, ok := file.Next(); ok; line, ok = file.Next() {
		for p := range fragments(line.Bytes, noResults) {
			if p.Type == userMessage {
				return p.at
			}
		}
	}
	return 0
}

// findSuccessor looks for the session that /clear has put in this one's place, once its process
// no longer has it. It reports whether it is too early to say that the session has ended.
func (v *visit) findSuccessor(processLives bool) (early bool) {
	if processLives {
		v.Host.ReleasedAt = cmp.Or(v.Host.ReleasedAt, v.now)
	}
	pid := cmp.Or(v.Host.Lock, v.Host.Process.PID)
	steps := v.home.stepsOf(pid, v.id)
	first := departureIn(steps, v.id)
	if steps == nil {
		first = v.departureInList(pid)
	}
	// The successor may have been cleared in its turn, and the session may have been resumed since.
	for d := first; first.closedAt >= v.Track.Opened && v.home.cleared(d); d = departureIn(steps, d.next) {
		if v.home.usedOrOpen(d.next) {
			v.successor = d.next
		}
	}
	switch due := v.Host.ReleasedAt.Add(closeGrace); {
	case !processLives || v.successor != "":
		return false
	case v.now < due:
		v.wakeAt(due)
	case first.unfinished:
		v.wakeAt(v.now.Add(closeGrace))
	default:
		return false
	}
	return true
}

// usedOrOpen reports whether there is a session to follow. One that was closed unused is never listed.
func (h *home) usedOrOpen(id events.SessionID) bool {
	e := h.gather(id, &hostState{})
	return len(e.hosts()) > 0 || tail.StampOf(h.transcript(id)).Exists()
}
