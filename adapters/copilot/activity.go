package copilot

import (
	"slices"
	"time"

	"github.com/ccbus/ccbus/events"
)

const (
	// usualFlush is the longest that the client has been seen to take to write a record to disk, on a loaded machine.
	usualFlush = time.Second
	// flushGrace is how long ccbus waits for an expected record before it concludes that none will come.
	flushGrace = 5 * usualFlush
)

// liveStatus is what a live process says about itself outside the transcript.
type liveStatus struct {
	// report is nil if no extension runs. entry is zero unless this process wrote the session's row in the list of open sessions.
	report *extensionReport
	entry  openEntry
	// alone: no other process has the session.
	alone bool
	// mayOweRecords reports whether the process is stopped, so that a quiet transcript proves nothing.
	mayOweRecords func() bool
}

// idleSince returns when the process said that its main loop had stopped, or zero if it has not said so.
func (s liveStatus) idleSince() events.Time {
	switch {
	case s.report.exact() && !s.report.Processing:
		return s.report.At
	case !s.report.exact() && !s.entry.Working:
		return s.entry.RefreshedAt
	}
	return 0
}

// settle ends the things that no record has ended although the process says that it is idle: a turn that just stopped, a
// cancelled task, a message that left the queue. If their records may still come, it returns when to try again.
func (t *tracker) settle(s liveStatus, now events.Time) (again events.Time) {
	since := s.idleSince()
	if since == 0 || !s.alone {
		return 0
	}
	if !s.report.exact() || s.report.Tasks == 0 {
		noneDetached := s.report.exact() && s.report.Detached != nil && *s.report.Detached == 0
		t.Tasks = slices.DeleteFunc(t.Tasks, func(k task) bool { return k.Since < since && (!k.Detached || noneDetached) })
		if !t.hasTask(false) && len(t.busyWriters()) == 0 {
			t.Waits = slices.DeleteFunc(t.Waits, func(w wait) bool { return w.Since < since })
		}
	}
	// The list of open sessions can miss a turn that directly follows another, so by itself it ends no open model call.
	shared := len(t.Writers) > 1
	stopped := slices.DeleteFunc(t.busyWriters(), func(w *writer) bool {
		return w.Turn.Since >= since || w.Turn.InCall && !s.report.exact() && !shared && !w.Turn.Erased && !w.MayHaveGap
	})
	emptied := len(t.Queue.Items) > 0 && (!s.report.exact() || len(s.report.Queue) == 0)
	if len(stopped) == 0 && !emptied {
		return 0
	}
	if due := max(since, t.Latest).Add(flushGrace); now < due {
		return due
	}
	if s.mayOweRecords() {
		return 0
	}
	for _, w := range stopped {
		// An idle process has no model call open, so an open call belongs to another process, which has gone.
		if shared && w.Turn.InCall && !w.Turn.Erased {
			t.endWriter(w, t.Latest)
		} else {
			t.endUnfinished(w, events.TurnEnded{At: t.Latest, Outcome: events.Interrupted})
		}
	}
	if emptied {
		t.loseQueued(since, since, events.ReasonInterrupted, "the message was taken out of the session's queue")
	}
	return 0
}

// describeActivity fills in what a live process is doing. It returns when time alone will change the answer, or zero.
func (t *tracker) describeActivity(p *events.Presence, s liveStatus, now events.Time) (again events.Time) {
	r := s.report
	var busy, delegating bool
	if r.exact() {
		p.Queued, p.QueueExact, p.Inbox.Retractable = t.showQueue(r), s.alone, true
		// The extension also counts the shell of a running tool call, which is not background work.
		p.Background = r.Tasks > 0 && (!r.Processing || t.hasTask(false)) || t.hasTask(true) || r.Detached != nil && *r.Detached > 0
		// The entry stays Working between a background task's end and the turn that the task starts.
		busy, delegating = r.Processing || s.entry.Working && r.Tasks == 0, r.Agents > 0
		if due := r.At.Add(flushGrace); r.RecordedAt > t.Latest && now < due {
			busy, again = true, due
		}
	} else {
		p.Background, delegating = len(t.Tasks) > 0, slices.ContainsFunc(t.Tasks, func(k task) bool { return k.Agent })
		busy, p.IdleSince = s.entry.Working && !t.hasTask(false), s.idleSince()
		// If the process became idle well after the last record, it has just ended a turn whose records are not on disk yet.
		if due := p.IdleSince.Add(usualFlush); p.IdleSince.Sub(max(t.Latest, s.entry.OpenedAt)) > usualFlush/2 && now < due && now >= p.IdleSince {
			busy, again = true, due
		}
	}
	switch {
	case len(t.Waits) > 0:
		p.Activity, p.Wait = events.Blocked, t.Waits[0].Wait
	case r.exact() && r.Dialog.Kind != "":
		p.Activity, p.Wait = events.Blocked, events.Wait{Kind: r.Dialog.Kind, Preview: events.Preview(r.Dialog.Preview), Since: r.Dialog.Since}
	case busy || len(t.busyWriters()) > 0:
		p.Activity = events.Busy
	case delegating:
		p.Activity = events.Delegating
	default:
		p.Activity = events.Idle
	}
	return again
}
