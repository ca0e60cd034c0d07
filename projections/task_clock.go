package projections

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

const (
	// A task's step that has failed is tried again after firstTaskPause, which doubles. It has maxDelays such tries.
	firstTaskPause, longestTaskPause, maxDelays = time.Second, 10 * time.Minute, 3
	// firstErrorPause follows a message that the bus has given up, since the provider's trouble has outlasted its retries.
	firstErrorPause = 2 * time.Minute
	// lastHindrancePause is the longest pause between landings in a checkout that only seemed clear.
	lastHindrancePause = 30 * time.Second
	// A worker's session that has not appeared after appearWithin needs a person. Nobody can help a headless one, which is stopped after headlessWithin.
	appearWithin, headlessWithin = 20 * time.Second, 2 * time.Minute
	// stuckAfter stands in for a setting stallAfter of zero.
	stuckAfter = 20 * time.Minute
)

// budget is what a task's workers have used since its last retry.
type budget struct {
	// Spent is their time in open turns up to BusySince, which is set while one is open. A wait for a person does not count.
	Spent        events.Millis `msgpack:"spent,omitempty"`
	BusySince    events.Time   `msgpack:"busy,omitempty"`
	TokensBefore events.Tokens `msgpack:"before,omitempty"`
}

// isStuck reports whether m is a bus message that cannot go on without a person.
func (m *message) isStuck() bool { return m.Bus != nil && m.Explanation.NeedsPerson }

// meter keeps the time of a task's turns. A turn ends with its last record, since the daemon may hear of that much later.
func (f *fold) meter(t *task) {
	s, b := f.workerSession(t), &t.Budget
	busy, until := s != nil && t.Crew.Worker != nil && s.atWork(), f.now
	if !busy && s != nil {
		until = min(s.ActiveAt, f.now)
	}
	if b.BusySince != 0 {
		b.Spent += events.MillisOf(min(max(until.Sub(b.BusySince), 0), f.longestSilence(t)))
	}
	if b.BusySince = 0; busy {
		b.BusySince = f.now
	}
}

// longestSilence is the most that counts of the time between two frames of an open turn. A daemon that is
// awake logs the turn's stall by then, so a longer silence without a stall means that the machine has slept.
func (st *State) longestSilence(t *task) time.Duration {
	if st.Settings.StallAfter == 0 || t.Status.Need == needTerminal {
		return math.MaxInt64
	}
	return st.Settings.StallAfter.Std() + stallLate
}

func (st *State) tokensOf(t *task) (sum events.Tokens) {
	for _, id := range t.Crew.Sessions {
		if s := st.Sessions[id]; s != nil {
			sum = sum.Plus(s.Usage.Total.Tokens)
		}
	}
	return sum
}

// clockEntity takes the steps of a task that time alone brings. It has the worker's files read first,
// since after a restart of the daemon they may show that the wait ended long ago.
type clockEntity struct {
	task    events.TaskID
	session events.SessionID
}

func (e clockEntity) Key() events.EffectKey     { return events.EffectKey("clock " + e.task) }
func (e clockEntity) Session() events.SessionID { return e.session }

func (e clockEntity) plan(a *agenda) {
	t := a.tasksByID[e.task]
	if t == nil || t.Crew.Session != e.session || t.in(closing, settled, removing) {
		return
	}
	a.planBudget(t)
	if since, limit := a.standsStill(t); since != 0 && t.OverdueSince != since && t.Status.Need == "" {
		a.tellAt(since.Add(limit), events.TaskOverdue{OfTask: t.of(), Since: since})
	}
	if w := t.atWork(); a.awaitsSession(t) && !w.InTerminal && a.takeIfDue(w.StartedAt.Add(headlessWithin)) {
		a.logMishap(t, events.TaskMishap{Detail: fmt.Sprintf("the worker of the profile %s has shown no session in %v", t.Crew.Agent.Profile, headlessWithin)}, firstTaskPause, "")
		a.tell(events.TaskWorkerDismissed{OfTask: t.of()})
	}
	s := a.workerSession(t)
	a.skipsReading = s != nil && s.Unread != nil
}

// planBudget stops a worker that has used too much. Work that has been acked is checked whatever it has cost.
func (a *agenda) planBudget(t *task) {
	b, used := &t.Budget, a.tokensOf(t).Beyond(t.Budget.TokensBefore)
	if b.BusySince == 0 && (t.Phase != working || !a.needsWorker(t)) {
		return
	}
	if tokens := used.Input + used.Output; t.Terms.MaxTokens > 0 && tokens > t.Terms.MaxTokens && a.takeIfDue(a.now) {
		a.failTask(t, bus.TaskOverBudget, fmt.Sprintf("its workers have used %d tokens, and --max-tokens is %d", tokens, t.Terms.MaxTokens))
	}
	left := (t.Terms.MaxTime - b.Spent).Std()
	if (b.BusySince != 0 || left <= 0) && left <= a.longestSilence(t) && a.takeIfDue(cmp.Or(b.BusySince, a.now).Add(left)) {
		a.failTask(t, bus.TaskOverBudget, fmt.Sprintf("its workers have been at work for %v, which is its --max-time", t.Terms.MaxTime.Std()))
	}
}

// awaitsSession reports whether a worker has been started, and its session is not known to be alive.
func (st *State) awaitsSession(t *task) bool {
	w, s := t.atWork(), st.workerSession(t)
	return w != nil && t.Phase == working && (!w.Seen || s == nil || s.Presence.Liveness != events.Alive && s.Host.SeenAt < w.StartedAt)
}

// AwaitsSession reports whether a task's worker has been started, and has yet to show its session.
func (st *State) AwaitsSession(id events.TaskID) bool {
	t := st.tasksByID[id]
	return t != nil && st.awaitsSession(t)
}

// runsOutside reports whether one of a task's sessions has a process that is not its worker, as when a person has resumed it.
func (st *State) runsOutside(t *task) *session {
	for _, id := range t.Crew.Sessions {
		if s := st.Sessions[id]; s != nil && t.Crew.Worker == nil && s.Presence.Liveness == events.Alive {
			return s
		}
	}
	return nil
}

// mayPassDialog reports whether a worker shows a dialog while a message is due. A client may open with an offer, which the message closes.
func (st *State) mayPassDialog(t *task) bool {
	s := st.workerSession(t)
	return t.atWork() != nil && s != nil && s.executionState() == bus.Waiting && s.Presence.Wait.Kind == events.WaitDialog && !s.turnOpen() && st.needsWorker(t)
}

// standsStill returns since when a task has waited for something that has no time limit of its own, and
// for how long it may. It returns zero if the task waits for nothing of that kind.
func (st *State) standsStill(t *task) (since events.Time, limit time.Duration) {
	s := st.workerSession(t)
	switch w := t.Crew.Worker; {
	case t.Paused:
		return 0, 0
	case st.awaitsSession(t):
		return w.StartedAt, appearWithin
	case st.mayPassDialog(t):
		return max(w.StartedAt, s.Presence.Wait.Since), appearWithin
	case t.Phase == queued && st.runsOutside(t) != nil:
		return max(t.MovedAt, t.Crew.EndedAt), appearWithin
	case !t.in(working, sealing, releasing) || s == nil || s.atWork():
		return 0, 0
	case t.Phase == working && (t.Talk.messageIsDue() || t.atWork() == nil && st.needsWorker(t)):
		// It is about to get a worker or a message, or says that a seal keeps it from that.
		return 0, 0
	case s.limited():
		return max(t.MovedAt, t.NotBefore, s.ChangedAt, s.Limit.Until, s.ContinueBy), st.patienceWithSilence()
	case w != nil && slices.ContainsFunc(s.Pending, (*message).isStuck):
		// A client's inbox may open a moment after its session has appeared.
		return max(w.StartedAt, s.ChangedAt), appearWithin
	}
	return max(t.MovedAt, t.NotBefore, s.ChangedAt), st.patienceWithSilence()
}

func (st *State) patienceWithSilence() time.Duration {
	return cmp.Or(st.Settings.StallAfter.Std(), stuckAfter)
}

func (st *State) isOverdue(t *task) bool {
	since, _ := st.standsStill(t)
	return since != 0 && since == t.OverdueSince
}
