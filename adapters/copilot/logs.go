package copilot

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// registerSlack is how far apart the log and the list of open sessions can date the same opening of a session.
const registerSlack = 10 * time.Second

// processLog is the log of one process of the client.
type processLog struct {
	path  string
	began events.Time
	pid   int
}

// action is what a process did with a session. Its value is the text that precedes the session's id in the log.
type action string

const (
	shown  action = "[INFO] Registering foreground session: "
	hidden action = "[INFO] Unregistering foreground session: "
	closed action = "[INFO] Closing session "
)

// step is a line of a log that records an action.
type step struct {
	action  action
	session events.SessionID
	at      events.Time
}

// logs returns the logs in a home, the oldest first.
func (h *home) logs(look *tail.Look) (all []processLog) {
	folder := filepath.Join(h.dir, logsFolder)
	for _, file := range look.List(folder) { // A user may keep no logs, or keep them elsewhere.
		log := processLog{path: filepath.Join(folder, file.Name())}
		if _, err := fmt.Sscanf(file.Name(), "process-%d-%d.log", &log.began, &log.pid); err == nil {
			all = append(all, log)
		}
	}
	return all
}

// steps returns what the process did with its sessions, in order.
func (l processLog) steps(look *tail.Look) (all []step) {
	for line := range look.Lines(l.path) {
		stamp, text, _ := bytes.Cut(line.Bytes, []byte(" "))
		for _, action := range []action{shown, hidden, closed} {
			id, found := bytes.CutPrefix(text, []byte(action))
			if !found || !validID(events.SessionID(id)) {
				continue
			}
			if at, err := time.Parse(time.RFC3339, string(stamp)); err == nil {
				all = append(all, step{action, events.SessionID(id), events.At(at)})
			}
		}
	}
	return all
}

func (s step) shows(id events.SessionID) bool { return s.action == shown && s.session == id }

// openerInLogs finds the process that opened a session at a given time. A resumed session has no lock
// file until its first prompt, so only the name of the log that mentions the session gives the pid.
func (h *home) openerInLogs(look *tail.Look, id events.SessionID, openedAt events.Time) processState {
	opens := func(s step) bool { return s.shows(id) && s.at.Sub(openedAt).Abs() <= registerSlack }
	var found processState
	for _, log := range h.logs(look) {
		if log.began > openedAt {
			continue
		}
		written := look.Stamp(log.path).Time()
		if written.Before(openedAt.Add(-registerSlack).Std()) || !slices.ContainsFunc(log.steps(look), opens) {
			continue
		}
		// Two processes may have opened the session at about the same time. A live one is preferred, and an ended one comes last.
		w := runningSince(look, log.pid, log.began.Std(), written)
		if w.State == proc.Alive || found.id.PID == 0 || found.State == proc.Ended {
			found = w
		}
	}
	return found
}

// stepsOf returns the steps of the latest process that had the given pid and showed the session, or nil.
func (h *home) stepsOf(look *tail.Look, pid int, id events.SessionID) []step {
	for _, log := range slices.Backward(h.logs(look)) {
		if log.pid != pid {
			continue
		}
		if steps := log.steps(look); slices.ContainsFunc(steps, func(s step) bool { return s.shows(id) }) {
			return steps
		}
	}
	return nil
}
