package projections

import (
	"cmp"
	"time"

	"github.com/ccbus/ccbus/events"
)

// This file has what a task meets because its base is a remote's: a network that fails, and other machines that push there.

const (
	// A remote that is out of reach is tried maxOutages times in a row, at most lastOutagePause apart, which takes at least an hour.
	maxOutages, lastOutagePause = 125, 30 * time.Second
	// firstSilence is how long git may say nothing while it talks to a remote. Each outage adds as much, so a slow remote gets its time.
	firstSilence = time.Minute
	// freshFor is how long after a task was added its user is taken to be there still.
	freshFor = time.Minute
)

// waitsOut reports whether a task tries again after its remote was out of reach, without using up the tries of a step that has failed.
// A remote that has never answered is more likely wrong than away.
func (t *task) waitsOut(now events.Time) bool {
	isFirst := t.Phase == locating || t.Work.Start == "" && t.LocatedOn == "" && now.Sub(t.CreatedAt) < freshFor
	return !isFirst && t.Outages < maxOutages
}

func (f *fold) taskDelayed(t *task, e events.TaskDelayed) {
	if t.Step, t.Trouble = t.Step+1, e.Detail; e.Outage {
		t.Outages++
		t.NotBefore = f.now.Add(doubled(firstTaskPause, lastOutagePause, t.Outages))
	} else {
		t.Delays++
		t.NotBefore = f.now.Add(doubled(firstTaskPause, longestTaskPause, t.Delays))
	}
}

// LandedElsewhere is the result of any effect of git that finds that another machine has landed the same task.
type LandedElsewhere struct {
	Site
	As events.Commit
	// By is empty for a merge that names no other machine, and is from before this start of the task.
	By string
}

// The last command belongs to the machine that has landed the task, since it may run only once.
func (c LandedElsewhere) decide(d *decision) error {
	switch t := d.at(c.Site); {
	case t == nil:
	case t.Phase == closing:
		d.tell(events.TaskLanded{OfTask: t.of()})
	default:
		entry := t.note("%.63s has landed it on %s as %s, so nothing from this machine lands", cmp.Or(c.By, "an earlier start"), t.baseName(), short(c.As))
		if t.Terms.Then != "" {
			entry.Text += ", and the last command does not run here"
		}
		d.tell(events.TaskLanded{OfTask: t.of(), As: c.As}, entry)
		d.finishTask(t)
	}
	return nil
}
