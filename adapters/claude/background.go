package claude

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

// Parking, in the client's words, sends a session to the background. The conversation goes on in another process under
// a new id, and the terminal's process stays registered but hosts nothing.
const (
	// parkWithin is far longer than a supervisor takes to start and to take a session on.
	parkWithin = 30 * time.Second
	// supervisorPoll is how often a session is observed while its state depends on a supervisor.
	supervisorPoll = 250 * time.Millisecond
)

// supervised returns the presence of a session with no process, and whether a supervisor may start one for it.
func (o *observation) supervised() (p events.Presence, kept bool) {
	job := o.jobs.bySession.Get(o.ID)
	if job.id == "" {
		if path := o.jobs.malformedPath(); path != "" && o.cursor.Supervised {
			o.LookAgainIn(lateFlush)
			return events.Presence{Evidence: path + " cannot be read, and may say that its supervisor keeps it"}, true
		}
		return p, false
	}
	o.LookAgainIn(supervisorPoll)
	if supervisor := proc.Check(job.supervisor); supervisor.State != proc.Alive {
		return events.Presence{Evidence: "its supervisor may start it again: " + supervisor.Why}, true
	}
	evidence := fmt.Sprintf("it has no process, and its supervisor, process %d, will start one", job.supervisor.PID)
	// The next process continues a turn that the exit cut, so that counts as background work.
	return events.Presence{Liveness: events.Parked, Evidence: evidence, Background: o.cursor.DiedBusy}, true
}

// parkedAs returns the background session that has taken this one over, and when. Both are zero if the session was not
// parked. The id alone is empty if the background session is unknown.
func (o *observation) parkedAs() (events.SessionID, events.Time) {
	if p := o.tracker.Parking; p.ContinuedIn != "" || len(o.parkers) == 0 {
		return p.ContinuedIn, p.ContinuedAt
	}
	// A session with no transcript has no record of its parking, but the job's state names the other session.
	shell := o.parkers[0]
	var state jobState
	if events.SubjectSafe(shell.ParkedJob) {
		_, err := readJSON(jobStatePath(shell.configDir(), shell.ParkedJob), &state)
		o.Look.Note(err) // The job may have been removed.
	}
	if !events.SubjectSafe(state.First) {
		state.First = ""
	}
	return state.First, events.At(shell.stamp.Time())
}

// followParking passes a parked session on to its background session, and reports whether that is settled. Until then
// the session must not count as gone, or its claims would pass to others.
func (o *observation) followParking() (settled bool) {
	c, t := &o.cursor, &o.tracker
	next, at := o.parkedAs()
	if at == 0 || next != "" && next == c.ParkedAs {
		return true
	}
	flushed := t.Parking.ContinuedIn != "" || o.Now >= o.changedAt().Add(track.Quiet)
	switch exists := next != "" && o.exists(next); {
	case exists && flushed:
		t.CompleteParking()
		t.Events = append(t.Events, events.Superseded{By: next, Continues: true})
		o.replySockets.transfer(o.ID, next)
		o.Touch(next)
		c.Departure = "it was sent to the background, and goes on as session " + string(next)
	case exists || o.Now.Sub(at).Abs() < parkWithin:
		o.LookAgainIn(supervisorPoll)
		return false
	default:
		t.CancelParking()
		c.Departure = "it was sent to the background, to a session that has left no trace"
	}
	c.ParkedAs, c.DepartedAt, c.Unhosted = next, o.Now, false
	return true
}

// exists reports whether a session has a process, a supervisor or a transcript.
func (o *observation) exists(id events.SessionID) bool {
	o.jobs.scan(o.Look)
	return o.jobs.bySession.Get(id).id != "" || o.registry.lists(id) || o.transcripts.locate(o.Look, id, "").path != ""
}

// isBackgroundCopy reports whether a record may be the first that a background session copied from the parked session.
// It matches copies that have no promptId. If the background session has had a prompt of its own, the copies carry that
// prompt's id instead, and the tracker finds them as it does in a fork.
func isBackgroundCopy(r *record.Record) bool {
	return r.Type.Is("user") && !r.PromptID.IsText() && (r.TurnOrigin.Present() || r.Summary.True()) && r.Get("sessionKind").Is("bg")
}

// findParkedCopies finds where the copied records end. first is the time of the first copy.
func (o *observation) findParkedCopies(first events.Time) track.ParkedCopies {
	var since events.Time
	for _, file := range o.transcripts.in(o.Look, filepath.Dir(o.file.path)) {
		if file.session != o.ID && events.At(file.stamp.Time()) >= first.Add(-time.Second) {
			if end := o.transcripts.ending(o.Look, file); end.continuedIn == o.ID {
				since = end.continuedAt
			}
		}
	}
	found := track.ParkedCopies{Since: cmp.Or(since, o.cursor.Began, o.tracker.Started), ParkedHere: since != 0}
	eachRecord(o.Look, o.file.path, found.Add)
	return found
}
