package claude

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

// Parking sends a session to the background. The conversation goes on in another process,
// under a new id, and the terminal's process stays registered as an empty shell.
const (
	// parkWithin is far longer than a supervisor takes to start and to take a session on.
	parkWithin = 30 * time.Second
	// supervisorPoll is how often a supervisor is looked at while a session depends on it.
	supervisorPoll = 250 * time.Millisecond
)

// supervised says what the supervisor will do for a session that has no process.
// kept is false if there is none that will bring it back.
func (o *observation) supervised() (p events.Presence, kept bool) {
	job, kept := o.jobs.of(o.id)
	if !kept {
		if path := o.jobs.unreadablePath(); path != "" && o.cursor.Supervised {
			o.lookAgain(o.now.Add(lateFlush))
			return events.Presence{Evidence: path + " cannot be read, and may say that its supervisor keeps it"}, true
		}
		return p, false
	}
	o.lookAgain(o.now.Add(supervisorPoll))
	if supervisor := proc.Check(job.supervisor); supervisor.State != proc.Alive {
		return events.Presence{Evidence: "its supervisor may start it again: " + supervisor.Why}, true
	}
	evidence := fmt.Sprintf("it has no process, and its supervisor, process %d, will start one", job.supervisor.PID)
	// The new process goes on with a turn that was cut.
	return events.Presence{Liveness: events.Parked, Evidence: evidence, Background: o.cursor.DiedBusy}, true
}

// starting reports whether a supervisor has taken the session on, though it has no file or process yet.
func (o *observation) starting() bool {
	job, kept := o.jobs.of(o.id)
	return kept && !job.spare
}

// parkedAs returns the session that this one was parked as, and when. Both are zero if it
// was not, and the id alone if that is not known.
func (o *observation) parkedAs() (events.SessionID, events.Time) {
	if next, at := o.tracker.Parked(); next != "" || len(o.parkers) == 0 {
		return next, at
	}
	// A session with no transcript has no record of it.
	shell := o.parkers[0]
	var state jobState
	if events.SubjectSafe(shell.ParkedJob) {
		_, _ = readJSON(jobStatePath(shell.configDir(), shell.ParkedJob), &state) // The job may have been removed.
	}
	if !events.SubjectSafe(state.First) {
		state.First = ""
	}
	return state.First, events.At(shell.stamp.Time())
}

// followParking hands a parked session on. It reports whether that is settled; until
// then the session is not gone, since its claims would pass to others.
func (o *observation) followParking() (settled bool) {
	c, t := &o.cursor, &o.tracker
	next, at := o.parkedAs()
	if at == 0 || next != "" && next == c.ParkedAs {
		return true
	}
	recorded, _ := t.Parked()
	flushed := recorded != "" || o.now >= o.changedAt().Add(track.Quiet)
	switch exists := next != "" && o.exists(next); {
	case exists && flushed:
		t.CompleteParking()
		t.Events = append(t.Events, events.Superseded{By: next, Continues: true})
		o.replySockets.transfer(o.id, next)
		o.Adapter.host.Touch(next)
		c.Departure = "it was sent to the background, and goes on as session " + string(next)
	case exists || o.now.Sub(at).Abs() < parkWithin:
		o.lookAgain(o.now.Add(supervisorPoll))
		return false
	default:
		t.CancelParking()
		c.Departure = "it was sent to the background, to a session that has left no trace"
	}
	c.ParkedAs, c.DepartedAt, c.Unhosted = next, o.now, false
	return true
}

// exists reports whether a session has a process, a supervisor or a transcript.
func (o *observation) exists(id events.SessionID) bool {
	o.jobs.scan()
	_, kept := o.jobs.of(id)
	return kept || o.registry.lists(id) || o.transcripts.locate(id, "").path != ""
}

// isBackgroundCopy reports whether a record may be the first of the conversation that a
// parked session brought along. Where a prompt of its own has come, the copies carry that
// prompt's id, and the tracker finds them. Otherwise they carry none.
func isBackgroundCopy(r *record.Record) bool {
	return r.SessionKind.Is("bg") && r.Type.Is("user") && !r.PromptID.IsText() && (r.TurnOrigin.Present() || r.Summary.True())
}

// findParkedCopies finds where the copies end. first is the time of the first.
func (o *observation) findParkedCopies(first events.Time) track.ParkedCopies {
	var since events.Time
	for _, file := range o.transcripts.in(filepath.Dir(o.file.path)) {
		if file.session != o.id && events.At(file.stamp.Time()) >= first.Add(-time.Second) {
			if end := o.transcripts.ends.of(file.transcriptFile); end.continuedIn == o.id {
				since = end.continuedAt
			}
		}
	}
	found := track.ParkedCopies{Since: cmp.Or(since, o.cursor.Began, o.tracker.Started), ParkedHere: since != 0}
	eachRecord(o.file.path, found.Add)
	return found
}

// justParked reports whether a process that has just parked the session is still registered as its host.
func (o *observation) justParked() bool {
	next, at := o.tracker.Parked()
	return next != "" && o.now.Sub(at).Abs() < parkWithin && !slices.ContainsFunc(o.hosts, func(h host) bool { return h.StartedAt > at })
}
