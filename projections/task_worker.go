package projections

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// maxMishaps is how many deaths or failed messages in a row give a worker's session up.
const maxMishaps = 3

// crew is what a task knows of its workers.
type crew struct {
	// Agent is the profile of the present or the last worker. Placed means that a place there is kept for a worker that has yet to start.
	Agent  events.Agent `msgpack:"agent,omitempty"`
	Placed bool         `msgpack:"placed,omitempty"`
	// Worker is set from before a worker's start until it is proven to have ended. No other starts meanwhile.
	Worker   *worker     `msgpack:"worker,omitempty"`
	Attempts int         `msgpack:"attempts,omitempty"`
	EndedAt  events.Time `msgpack:"ended,omitempty"`
	// Session is the last of Sessions. Resumable means that the next worker goes on with it.
	Session      events.SessionID   `msgpack:"session,omitempty"`
	Sessions     []events.SessionID `msgpack:"sessions,omitempty"`
	Resumable    bool               `msgpack:"resumable,omitempty"`
	CannotCommit bool               `msgpack:"cannotCommit,omitempty"`
	// Mishaps counts those since the last ack. GivenUp has a profile once for each session that was given up, and twice if it is hopeless.
	Mishaps    int                `msgpack:"mishaps,omitempty"`
	LastMishap string             `msgpack:"lastMishap,omitempty"`
	GivenUp    []events.AgentName `msgpack:"givenUp,omitempty"`
}

// worker is one run of a client for a task.
type worker struct {
	Run events.RunID `msgpack:"run"`
	// Asked is the session that it is asked to host. Seen is set once it has said which it does.
	Asked      events.SessionID `msgpack:"asked"`
	StartedAt  events.Time      `msgpack:"started"`
	Seen       bool             `msgpack:"seen,omitempty"`
	InTerminal bool             `msgpack:"terminal,omitempty"`
	Dismissed  bool             `msgpack:"dismissed,omitempty"`
}

// holdsPlace reports whether the task counts against its profile's max.
func (t *task) holdsPlace() bool { return t.Crew.Placed || t.Crew.Worker != nil }

// atWork returns the task's worker, unless it has none or that is being stopped.
func (t *task) atWork() *worker {
	if w := t.Crew.Worker; w != nil && !w.Dismissed && t.Phase != closing {
		return w
	}
	return nil
}

// workerSession returns the session that the task's last worker hosts or has hosted, or nil if the state does not know one.
func (st *State) workerSession(t *task) *session { return st.Sessions[t.Crew.Session] }

// isMinded reports whether only its task may start a process for the session.
func (s *session) isMinded() bool { return s.task != nil && s.task.Status.State != bus.TaskDone }

func (f *fold) applyToCrew(t *task, e events.TaskEvent) {
	c := &t.Crew
	switch e := e.(type) {
	case events.TaskAssigned:
		c.Agent, c.Placed, c.Resumable = e.Agent, true, e.Resume
	case events.TaskRunBegan:
		if t.Runs++; e.Session == "" {
			t.Command, t.CommandIsLast = e.Run, t.Phase == finishing
		} else {
			c.Worker, c.Placed, c.Attempts = &worker{Run: e.Run, Asked: e.Session, StartedAt: f.now}, false, c.Attempts+1
		}
	case events.TaskWorkerSeen:
		if e.Session != c.Session {
			t.Talk.Message, t.Talk.Acked, t.Talk.Briefed = "", false, false
			f.employ(t, e.Session)
		}
		if c.Resumable, c.CannotCommit = true, e.CannotCommit; c.Worker != nil {
			c.Worker.Seen, c.Worker.InTerminal = true, e.InTerminal
		}
	case events.TaskWorkerDismissed:
		if c.Worker != nil {
			c.Worker.Dismissed = true
		}
	case events.TaskRunEnded:
		if t.Command == e.Run {
			t.commandEnded(e.How)
		} else {
			c.Worker, c.EndedAt, f.queueChanged = nil, f.now, true
		}
	case events.TaskRunLingers:
		t.Lingers = e.Run
	case events.TaskMishap:
		f.mishap(t, e)
	case events.TaskAcked:
		c.Mishaps = 0
	}
}

// employ makes a session the task's present one.
func (f *fold) employ(t *task, id events.SessionID) {
	t.Crew.Session, f.tasksBySession[id] = id, t
	if !slices.Contains(t.Crew.Sessions, id) {
		t.Crew.Sessions = append(t.Crew.Sessions, id)
	}
	if f.Sessions[id] != nil {
		f.session(id).task = t
	}
}

func (f *fold) mishap(t *task, e events.TaskMishap) {
	c := &t.Crew
	c.Mishaps, c.LastMishap = c.Mishaps+1, e.Detail
	t.NotBefore, t.Trouble = f.now.Add(e.Pause.Std()), e.Detail
	if !e.Replace {
		return
	}
	c.Mishaps, c.Resumable, c.GivenUp = 0, false, append(c.GivenUp, c.Agent.Profile)
	if e.Hopeless {
		c.GivenUp = append(c.GivenUp, c.Agent.Profile)
	}
	if c.Worker != nil {
		c.Worker.Dismissed = true
	}
}

// logMishap has a task try again after a pause, with another worker if this one has failed too often.
func (d *decision) logMishap(t *task, e events.TaskMishap, firstPause time.Duration, output string) {
	e.OfTask, e.Replace = t.of(), e.Hopeless || t.Crew.Mishaps+1 >= maxMishaps
	e.Retell = e.Retell || e.Replace
	entry := t.note("%s", e.Detail)
	if e.Replace {
		entry.Text += "; that worker is given up"
	} else {
		e.Pause = events.MillisOf(doubled(firstPause, longestTaskPause, t.Crew.Mishaps+1))
	}
	if entry.Output = output; output != "" {
		e.Detail += ": " + lastWords(output)
	}
	d.tell(entry, e)
}

// planStart logs a worker's run, which workerEntity then starts.
func (a *agenda) planStart(t *task) {
	run, session, verb := t.nextRun(), t.Crew.Session, "resuming the"
	if !t.Crew.Resumable {
		session, verb = events.SessionID(events.DeriveID("worker", string(run))), "starting a"
	}
	a.tellAt(a.now, events.TaskRunBegan{OfTask: t.of(), Run: run, Session: session}, t.note("%s worker of the profile %s", verb, t.Crew.Agent.Profile))
}

// workerEntity starts, awaits and stops a task's worker.
type workerEntity events.TaskID

func (id workerEntity) Key() events.EffectKey  { return workerKey(events.TaskID(id)) }
func (workerEntity) Session() events.SessionID { return "" }

func (id workerEntity) plan(a *agenda) {
	t := a.tasksByID[events.TaskID(id)]
	if t == nil || t.Crew.Worker == nil {
		return
	}
	switch w, run := t.Crew.Worker, (Run{t.ID, t.Crew.Worker.Run}); {
	case t.atWork() == nil:
		a.run(StopRun{run, t.Crew.Session, id.Key()})
	case w.Seen:
		a.run(AwaitWorker{run, t.Crew.Session})
	case a.mayActFor(t.By):
		a.run(StartWorker{
			Run: run, Name: t.Name, Repo: t.Terms.Repo, Dir: t.Worktree, Agent: t.Crew.Agent.Profile, Path: t.Path,
			Session: w.Asked, Resume: w.Asked == t.Crew.Session,
		})
	}
}

// keepsWorker reports whether a run is that of a worker which is to go on.
func (st *State) keepsWorker(run Run) bool {
	t := st.tasksByID[run.Task]
	return t != nil && t.atWork() != nil && t.Crew.Worker.Run == run.ID
}

func (e StartWorker) wanted(st *State) bool { return st.keepsWorker(e.Run) }
func (e AwaitWorker) wanted(st *State) bool { return st.keepsWorker(e.Run) }

func (c WorkerStarted) decide(d *decision) error {
	if t := d.tasksByID[c.Task]; t != nil && t.Crew.Worker != nil && t.Crew.Worker.Run == c.ID {
		d.tell(events.TaskWorkerSeen{OfTask: t.of(), Session: c.Session, InTerminal: c.InTerminal, CannotCommit: c.CannotCommit})
	}
	return nil
}

func (c RunEnded) decide(d *decision) error {
	t := d.tasksByID[c.Task]
	switch ended := (events.TaskRunEnded{OfTask: events.OfTask{Task: c.Task}, Run: c.ID, How: c.How}); {
	case t == nil:
	case t.Command == c.ID:
		d.tell(ended)
		d.commandEnded(t, c)
	case t.Crew.Worker != nil && t.Crew.Worker.Run == c.ID:
		d.tell(ended)
		d.workerEnded(t, c)
	}
	return nil
}

func (c RunLingers) decide(d *decision) error {
	if t := d.tasksByID[c.Task]; t != nil && t.Lingers != c.ID {
		d.tell(events.TaskRunLingers{OfTask: t.of(), Run: c.ID})
	}
	return nil
}

// lingers reports whether a run of the task has a process that could not be ended.
func (t *task) lingers() bool {
	return t.Lingers != "" && (t.Lingers == t.Command || t.Crew.Worker != nil && t.Lingers == t.Crew.Worker.Run)
}

// workerEnded counts the end of a worker that was still needed. One that had nothing left to do is not missed.
func (d *decision) workerEnded(t *task, c RunEnded) {
	what := fmt.Sprintf("the worker of the profile %s has ended", t.Crew.Agent.Profile)
	if c.How == events.RunNotStarted {
		what = fmt.Sprintf("the profile %s cannot start a worker", t.Crew.Agent.Profile)
	}
	if c.Cause != "" {
		what += " (" + c.Cause + ")"
	}
	switch {
	case t.atWork() == nil:
	case t.Phase == working && (!t.Crew.Worker.Seen || d.needsWorker(t)):
		d.logMishap(t, events.TaskMishap{Detail: what, Hopeless: c.How == events.RunNotStarted}, firstTaskPause, c.Output)
	default:
		d.tell(t.note("%s", what))
	}
}

// WorkerRun returns the run of a task's worker, if it has one.
func (st *State) WorkerRun(id events.TaskID) (Run, bool) {
	if t := st.tasksByID[id]; t != nil && t.Crew.Worker != nil {
		return Run{id, t.Crew.Worker.Run}, true
	}
	return Run{}, false
}

// Runs returns the runs that the log has not seen end. No effect will name any other that has begun.
func (st *State) Runs() (runs []Run) {
	for _, t := range st.Tasks {
		if run, has := st.WorkerRun(t.ID); has {
			runs = append(runs, run)
		}
		if t.Command != "" {
			runs = append(runs, Run{t.ID, t.Command})
		}
	}
	return runs
}

// words gives a run's end as a clause.
func (c RunEnded) words() string { return cmp.Or(c.Cause, "it has "+string(c.How)) }
