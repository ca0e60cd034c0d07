package projections

import (
	"fmt"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// taskNeed says for what a task needs a person.
type taskNeed string

// The needs of a task. With the first three its session has the same call for attention.
const (
	// needTerminal: a prompt, a held message or a stalled turn waits in the worker's terminal.
	needTerminal taskNeed = "terminal"
	// needAnswer: the agent has asked a question.
	needAnswer taskNeed = "answer"
	// needMail: another's message to the worker was dropped.
	needMail taskNeed = "mail"
	// needStart: the worker has shown no session, as at a trust dialog.
	needStart taskNeed = "start"
	// needTrust: its repository is a clone that nobody has trusted.
	needTrust taskNeed = "trust"
	// needWord: a person has stopped or sealed the worker, or its mail cannot get in.
	needWord taskNeed = "word"
	// needCheckout: the user's checkout is in the way of the landing.
	needCheckout taskNeed = "checkout"
	// needLook: the task has stood still for too long.
	needLook taskNeed = "look"
	// needElsewhere: the machine that the task was sent to says that it needs a person.
	needElsewhere taskNeed = "elsewhere"
)

// taskStatus is the part of a task's view that follows from other tasks, its worker and the time.
type taskStatus struct {
	State  events.TaskState `msgpack:"state"`
	Detail string           `msgpack:"detail,omitempty"`
	Need   taskNeed         `msgpack:"need,omitempty"`
	// Blocked means that a task which it comes after, at any remove, has failed or was cancelled.
	Blocked bool `msgpack:"blocked,omitempty"`
}

var phaseStatus = map[events.TaskPhase]taskStatus{
	locating:   {State: bus.TaskPending, Detail: "its repository is being found or cloned"},
	trusting:   {State: bus.TaskPending, Detail: "it waits for a free worker"},
	preparing:  {State: bus.TaskWorking, Detail: "its worktree is being prepared"},
	settingUp:  {State: bus.TaskWorking, Detail: "the setup runs"},
	sealing:    {State: bus.TaskWorking, Detail: "the worker has acked, and is being drained"},
	examining:  {State: bus.TaskChecking},
	committing: {State: bus.TaskChecking},
	merging:    {State: bus.TaskChecking},
	rebasing:   {State: bus.TaskChecking},
	staging:    {State: bus.TaskChecking},
	readying:   {State: bus.TaskChecking, Detail: "the setup runs"},
	checking:   {State: bus.TaskChecking, Detail: "the check runs"},
	verifying:  {State: bus.TaskChecking},
	releasing:  {State: bus.TaskChecking},
	confirming: {State: bus.TaskChecking},
	inLine:     {State: bus.TaskLanding, Detail: "it waits for its turn to land"},
	landing:    {State: bus.TaskLanding},
	following:  {State: bus.TaskLanding},
	finishing:  {State: bus.TaskLanding},
}

func (f *fold) statusOf(t *task) taskStatus {
	if t.lingers() {
		detail := "a process of its worker or command cannot be ended, as when that runs as root; end it, and the task goes on"
		return taskStatus{State: t.Status.State, Detail: detail, Need: needLook}
	}
	status := phaseStatus[t.Phase]
	switch t.Phase {
	case queued:
		status = f.queuedStatus(t)
	case away:
		return f.awayStatus(t)
	case working:
		status = f.workingStatus(t)
	case untrusted:
		return taskStatus{State: bus.TaskPending, Detail: t.Trouble, Need: needTrust}
	case hindered:
		return taskStatus{State: bus.TaskLanding, Detail: t.Trouble, Need: needCheckout}
	case following:
		if t.obstacle() != "" {
			return taskStatus{State: bus.TaskLanding, Detail: t.Trouble, Need: needCheckout}
		}
	case closing:
		// A task shows its end only once nothing of it runs.
		if !t.Status.State.Final() {
			return taskStatus{State: t.Status.State, Detail: "it is ending"}
		}
		fallthrough
	case settled, removing:
		if t.End.State == bus.TaskDone && t.Terms.Push != "" && t.Work.LandedAs != "" {
			return taskStatus{State: bus.TaskDone, Detail: fmt.Sprintf("landed on %s as %.10s", t.baseName(), t.Work.LandedAs)}
		}
		return taskStatus{State: t.End.State, Detail: t.End.Detail}
	case finishing:
		if t.Terms.Then != "" {
			status.Detail = "the last command runs"
		}
		if !t.lands() {
			status.State = bus.TaskChecking
		}
	case sealing, releasing:
		if s := f.workerSession(t); f.isOverdue(t) {
			status.Detail, status.Need = "the worker does not come to rest: "+f.undrained(s)+"; "+t.toAttach(), needLook
		} else if need, detail := f.sessionNeed(t, s); need == needTerminal {
			status.Detail, status.Need = detail, need
		}
	}
	if t.Work.HasTurn {
		status.State = bus.TaskLanding
	}
	switch {
	case status.Need != "" || status.Blocked:
	case t.Paused:
		status.Detail = "it is paused; `ccbus task resume " + t.Name + "` goes on"
	case t.Trouble != "" && t.NotBefore > f.now:
		status.Detail = t.Trouble + "; it is tried again"
	case t.Work.Failed != nil:
		status.Detail = "the check has failed, and is tried on the base alone"
	}
	return status
}

func (f *fold) queuedStatus(t *task) taskStatus {
	if status, waits := f.waitsForOthers(t); waits {
		return status
	}
	status := taskStatus{State: bus.TaskPending, Detail: "it waits for a free worker"}
	switch s := f.runsOutside(t); {
	case s != nil && f.isOverdue(t):
		status.Detail, status.Need = fmt.Sprintf("its session %s is open outside ccbus, and no second worker starts beside that; exit it", s.id), needLook
	default:
		if choice := f.chooseAgents(t, f.now); len(choice.agents) == 0 && choice.resetsAt != 0 {
			status.Detail = waitsForReset(choice.resetsAt)
		}
	}
	return status
}

func waitsForReset(at events.Time) string {
	return "it waits for a usage limit to reset, and tries again at " + clock(at)
}

func (f *fold) workingStatus(t *task) taskStatus {
	status, s := taskStatus{State: bus.TaskWorking}, f.workerSession(t)
	switch w := t.atWork(); {
	case f.awaitsSession(t) && f.isOverdue(t) && w.InTerminal:
		status.Detail, status.Need = "the worker has shown no session, and may wait at a dialog; "+t.toAttach(), needStart
	case t.Crew.Placed || f.awaitsSession(t):
		status.Detail = "its worker is starting"
	case s == nil:
	case s.limited() && !s.turnOpen() && !s.sealedByOthers() && f.needsWorker(t) && !f.isOverdue(t):
		status.State, status.Detail = bus.TaskPending, waitsForReset(s.Limit.Until)
	case t.Crew.Worker != nil && w == nil && f.needsWorker(t):
	default:
		if status.Need, status.Detail = f.sessionNeed(t, s); status.Need == "" && f.isOverdue(t) {
			status.Detail, status.Need = fmt.Sprintf("the worker has stood still for too long: %s; %s", f.undrained(s), t.toAttach()), needLook
		}
	}
	return status
}

// toAttach ends a detail with the command that deals with something in the worker's terminal.
func (t *task) toAttach() string {
	if w := t.Crew.Worker; w != nil && w.InTerminal {
		return "run `ccbus attach " + t.Name + "`"
	}
	return "the worker has no terminal, so mend the cause and run `ccbus task retry " + t.Name + "`"
}

// sessionNeed says what a task's session needs from a person, if anything.
func (st *State) sessionNeed(t *task, s *session) (taskNeed, string) {
	stuck := firstOf(s.Pending, (*message).isStuck)
	switch m, alive := st.busMessages[t.Talk.Message], t.atWork() != nil; {
	case st.mayPassDialog(t) && !st.isOverdue(t):
	case alive && s.executionState() == bus.Waiting:
		return needTerminal, s.waitWords() + "; " + t.toAttach()
	case alive && s.stalled().cause == events.StallTurn:
		return needTerminal, "the worker has stalled: none of its files grows; " + t.toAttach()
	case alive && stuck != nil && stuck.State == bus.Held:
		return needTerminal, "the worker holds a message: " + stuck.Explanation.Detail + "; " + t.toAttach()
	case alive && stuck != nil && st.isOverdue(t):
		return needWord, "a message cannot get to the worker: " + stuck.Explanation.Detail
	case t.Talk.messageIsDue() && s.sealedByOthers():
		return needWord, fmt.Sprintf("the worker was sealed by %s; `ccbus unseal %s` opens it", s.Seal.By.Label(), s.id)
	case st.needsWorker(t) || s.turnOpen() && st.question(s) == nil:
	case st.wasDenied(t):
		what, _, _ := strings.Cut(st.question(s).Cause, ";")
		return needAnswer, fmt.Sprintf("%s; allow it in the profile's args or the client's settings, and run `ccbus task retry %s`", what, t.Name)
	case st.question(s) != nil:
		return needAnswer, fmt.Sprintf("the agent asks %q; answer with `ccbus send task:%s TEXT`", events.Preview(st.question(s).Cause), t.Name)
	case !s.atRest():
	case m != nil && st.isHalted(t, s, m):
		return needWord, fmt.Sprintf("its instruction was nacked (%s): %s; `ccbus task retry %s` sends it again", m.Reason, m.Cause, t.Name)
	case t.Talk.Acked:
		return st.restNeed(t, s)
	}
	return "", ""
}

// wasDenied reports whether the question of a task's worker is about a tool that it had to do without, which no answer can allow.
func (st *State) wasDenied(t *task) bool {
	asked := st.question(st.workerSession(t))
	return asked != nil && asked.Denied
}

// restNeed says why the barrier of a worker that has acked would fail, if it takes a person to change that.
func (st *State) restNeed(t *task, s *session) (taskNeed, string) {
	switch j := st.judgeDone(s, &barrier{}); {
	case j.reason == bus.BarrierLastTurnFailed && t.wasStopped(s):
		return needWord, fmt.Sprintf("the worker's last turn was stopped; `ccbus send task:%[1]s TEXT` or `ccbus task retry %[1]s` goes on", t.Name)
	case j.reason == bus.BarrierUnanswered:
		return needMail, j.detail
	case j.reason == bus.BarrierQuestion:
		return needWord, j.detail
	}
	return "", ""
}
