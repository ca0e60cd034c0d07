package projections

import (
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// This file has the causes of alerts about tasks. What a worker's session waits for stays that session's cause,
// so that it gives one alert. It counts only while the task needs a person for it, since a task mends most things itself.

// attention is the call for attention that a need makes.
func (n taskNeed) attention() bus.Attention {
	switch n {
	case needTerminal, needStart:
		return bus.AttentionWaiting
	case needAnswer:
		return bus.AttentionQuestion
	case needMail:
		return bus.AttentionUnanswered
	case needLook:
		return bus.AttentionStalled
	}
	return bus.AttentionBlocked
}

// hasOpenTask reports whether the session works, or has worked, for a task that is not final.
func (s *session) hasOpenTask() bool { return s != nil && s.task != nil && !s.task.isOver() }

// sharedNeed returns the need that a task has if a cause of its session holds it up, or "".
func sharedNeed(c events.AlertCause) taskNeed {
	switch attention := bus.Attention(c.Attention); {
	case attention == bus.AttentionWaiting, attention == bus.AttentionHeld, c.Stall == events.StallTurn:
		return needTerminal
	case attention == bus.AttentionQuestion:
		return needAnswer
	}
	return ""
}

// leftToTask reports whether a cause of a session needs nobody, because of the session's task. Another's message that was dropped always does.
func (st *State) leftToTask(s *session, c events.AlertCause) bool {
	if m := s.byID[c.Message]; !s.hasOpenTask() {
		return m != nil && m.isForTask()
	}
	if c.Kind != events.AlertAttention || bus.Attention(c.Attention) == bus.AttentionUnanswered {
		return false
	}
	t := s.task
	return st.Successor(s.id) != t.Crew.Session || sharedNeed(c) == "" || sharedNeed(c) != t.Status.Need
}

// cause returns the cause that a task has of its own, if it has one.
func (t *task) cause() (c cause, found bool) {
	var key any = t.SettledAt
	c.Task, c.Since = t.ID, t.SettledAt
	switch need := t.Status.Need; {
	case t.Status.State == bus.TaskFailed:
		c.Kind, c.TaskReason = events.AlertTaskFailed, t.End.Reason
	case t.Status.State == bus.TaskDone:
		c.Kind = events.AlertTaskDone
	case slices.Contains([]taskNeed{"", needTerminal, needAnswer, needMail}, need):
		return c, false
	default:
		c.Kind, c.Attention, c.Need, c.Since, c.live = events.AlertAttention, string(need.attention()), string(need), t.NeedSince, true
		if key = t.NeedSince; need == needCheckout {
			key = t.Work.Barrier // However often the same work tries to land, the checkout is one cause.
		}
	}
	c.ID = alertID(t.ID, c.Kind, c.Need, key)
	return c, true
}

// taskCauseEntity raises the alerts for one task's own causes.
type taskCauseEntity events.TaskID

func (id taskCauseEntity) Key() events.EffectKey  { return events.EffectKey("alerts of task " + id) }
func (taskCauseEntity) Session() events.SessionID { return "" }

func (id taskCauseEntity) plan(a *agenda) {
	t := a.tasksByID[events.TaskID(id)]
	if t == nil {
		return
	}
	if c, found := t.cause(); found {
		if to := a.untold(c, func(target *alertTarget) bool { return c.live || c.Since >= max(target.Since[c.Kind], a.PrunedBefore) }); len(to) > 0 {
			a.tellAt(a.now, events.AlertRaised{Cause: c.AlertCause, To: to})
		}
	}
}

// alertEntities returns the entities that may have an alert to raise when a task has changed.
func (st *State) alertEntitiesOf(t *task) []Entity {
	list := []Entity{taskCauseEntity(t.ID)}
	if s := st.workerSession(t); s != nil && t.Status.Need != "" {
		for _, each := range st.predecessors(s) {
			list = append(list, causeEntity(each.id))
		}
	}
	return list
}

// handle is the word by which a command finds a task from any folder.
func (st *State) handle(t *task) string {
	if slices.ContainsFunc(st.Tasks, func(other *task) bool { return other != t && other.Name == t.Name }) {
		return string(t.ID)
	}
	return t.Name
}

// commandFor returns the command that deals with a task's need.
func (st *State) commandFor(t *task, need taskNeed) string {
	switch w := t.Crew.Worker; {
	case need == needAnswer && !st.wasDenied(t):
		return "ccbus send task:" + st.handle(t) + " TEXT"
	case (need == needTerminal || need == needStart) && (w == nil || w.InTerminal):
		return "ccbus attach " + st.handle(t)
	}
	return "ccbus task show " + st.handle(t)
}

// taskAlertText is alertText for a task's own cause, or for one that it shares with its session.
func (st *State) taskAlertText(t *task, c events.AlertCause, quote string) (line, brief string) {
	need := taskNeed(c.Need)
	what, command := "", "Run: "+st.commandFor(t, need)
	switch {
	case c.Task == "":
		what, _ = st.alertWords(c, bus.Session{})
		command = "Run: " + st.commandFor(t, sharedNeed(c))
	case c.Kind == events.AlertTaskDone:
		what = "is done"
	case c.Kind == events.AlertTaskFailed:
		what, command = fmt.Sprintf("has failed (%s)", c.TaskReason), "Its work is kept. To go on, run: "+t.retryCommand(st.handle(t))
	case need == needStart:
		what = "has a worker that has not started, and may wait at a dialog"
	case need == needTrust:
		what = "cannot start until you trust its clone"
	case need == needCheckout:
		what, command = "cannot land, since your checkout is in the way", "It lands by itself once that is clear. "+command
	case need == needLook:
		what = "has stood still for too long"
	default:
		what = "cannot go on without you"
	}
	return fmt.Sprintf("Task %s on %s %s%s. %s", t.Name, st.ownerOf(t), what, quoted(quote), command), "task " + t.Name + " " + what
}
