package projections

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A task is a state machine. The scheduler (task_schedule.go) lets it out of the two phases in which it waits for others.
//
//	queued ─► preparing ─► settingUp ─► working ─► sealing ──► examining ◄─► committing, merging, rebasing
//	  ▲                                   │ ▲                      │
//	  └───── it needs a worker ───────────┘ └──── a fault ◄─── staging ─► readying ─► checking ─► verifying
//	                                                               ▲                                  │
//	                                     the base has moved ───────┤     confirming ◄─ releasing ◄────┤
//	                                                               │        │                         │
//	settled ◄─ closing ◄─ finishing ◄────────────────────────── landing ◄─ inLine ◄─ hindered         │
//	                                                               ▲──────── if it has its turn ──────┘
//
// A failure or a cancel leads from any phase to closing. Its messages and its barrier are ordinary ones.
//
// A task from another machine begins with locating. In a clone, it passes through trusting on its way to preparing.
const (
	// locating finds or clones the repository.
	locating events.TaskPhase = "locating"
	// trusting looks whether the worker's client trusts the clone, and untrusted waits until it does.
	trusting  events.TaskPhase = "trusting"
	untrusted events.TaskPhase = "untrusted"
	// queued waits for its dependencies, and for a place for a worker.
	queued events.TaskPhase = "queued"
	// preparing makes the worktree, and settingUp runs the setup command there. Both come before each start of a worker.
	preparing events.TaskPhase = "preparing"
	settingUp events.TaskPhase = "setting_up"
	// working waits for the worker's ack, and sealing for its barrier.
	working events.TaskPhase = "working"
	sealing events.TaskPhase = "sealing"
	// examining asks git what the worker has left. The next three do there what the worker cannot.
	examining  events.TaskPhase = "examining"
	committing events.TaskPhase = "committing"
	merging    events.TaskPhase = "merging"
	rebasing   events.TaskPhase = "rebasing"
	// staging checks out the tree that is to be delivered, readying and checking run the commands on it, and verifying sees that they have not changed it.
	staging   events.TaskPhase = "staging"
	readying  events.TaskPhase = "readying"
	checking  events.TaskPhase = "checking"
	verifying events.TaskPhase = "verifying"
	// releasing stops the worker and concludes its barrier. confirming then sees that the work is still what was checked.
	releasing  events.TaskPhase = "releasing"
	confirming events.TaskPhase = "confirming"
	// inLine waits for its turn at the base, landing moves the base, and hindered waits for the user's checkout.
	inLine   events.TaskPhase = "in_line"
	landing  events.TaskPhase = "landing"
	hindered events.TaskPhase = "hindered"
	// following brings the local base up to the remote's, for a task that lands on both.
	following events.TaskPhase = "following"
	// finishing runs the last command.
	finishing events.TaskPhase = "finishing"
	// closing stops what runs and tidies up. settled is final, and removing tidies up before the task is forgotten.
	closing  events.TaskPhase = "closing"
	settled  events.TaskPhase = "settled"
	removing events.TaskPhase = "removing"
	// away stands for all but the last three in a task that was sent to another machine (task_sent.go).
	away events.TaskPhase = "away"
)

// task is all that the log says about one task.
type task struct {
	ID     events.TaskID `msgpack:"id"`
	Name   string        `msgpack:"name"`
	Prompt string        `msgpack:"prompt,omitempty"`
	// PromptDigest recognises the prompt after that has been forgotten.
	PromptDigest events.Digest    `msgpack:"digest"`
	Terms        events.TaskTerms `msgpack:"terms"`
	By           events.Party     `msgpack:"by,omitempty"`
	Notify       bool             `msgpack:"notify,omitempty"`
	Path         string           `msgpack:"path,omitempty"`
	Worktree     string           `msgpack:"worktree"`
	// Client is the first profile's when the task was added, or retried after its workers had failed.
	Client events.Client `msgpack:"client,omitempty"`
	// After has the names of Terms.After, which stay when those tasks are removed.
	After []string `msgpack:"after,omitempty"`
	// LocatedOn is this machine, if it has found Terms.Repo by Terms.URL. InClone means that it has cloned that.
	LocatedOn bus.Machine `msgpack:"located,omitempty"`
	InClone   bool        `msgpack:"clone,omitempty"`
	// Outside is what was last heard of those of Terms.After that other machines may own.
	Outside []events.Prerequisite `msgpack:"outside,omitempty"`
	// Away is set if the task was sent to another machine, and MovedTo if it was sent here and has since been given to another.
	Away    *sentTask         `msgpack:"away,omitempty"`
	MovedTo bus.Machine       `msgpack:"movedTo,omitempty"`
	Orders  events.OrderCount `msgpack:"orders,omitempty"`
	// Arrival is the start with which a task came here, if that was not its first. It may have been here before, and been removed.
	Arrival uint64 `msgpack:"arrival,omitempty"`
	// KeptOn is this machine, if it has placed the task on itself.
	KeptOn bus.Machine `msgpack:"kept,omitempty"`

	Phase events.TaskPhase `msgpack:"phase"`
	// Step rises whenever the result of an earlier effect must no longer count.
	// MovedAt is when the phase began, or when a pause or a wait for a person last ended.
	Step    uint64      `msgpack:"step"`
	MovedAt events.Time `msgpack:"moved"`
	Paused  bool        `msgpack:"paused,omitempty"`
	// NotBefore delays the next try after a failure, of which Trouble is the cause. Outages counts those of the phase in which the remote was out of reach, and Delays the others.
	NotBefore events.Time `msgpack:"notBefore,omitempty"`
	Trouble   string      `msgpack:"trouble,omitempty"`
	Delays    int         `msgpack:"delays,omitempty"`
	Outages   int         `msgpack:"outages,omitempty"`
	// OverdueSince is the start of a wait that has lasted too long.
	OverdueSince events.Time `msgpack:"overdue,omitempty"`
	// Runs counts the runs, and Command is that of a command, while it may have a process.
	Runs    int          `msgpack:"runs,omitempty"`
	Command events.RunID `msgpack:"command,omitempty"`
	// Lingers is the last run that has outlasted its stop or its time limit.
	Lingers events.RunID `msgpack:"lingers,omitempty"`
	// CommandIsLast means that the latest command to have begun is Terms.Then.
	CommandIsLast bool `msgpack:"last,omitempty"`
	// LimitsLiftedAt is when a person last asked to try at once, whatever usage limits were known.
	LimitsLiftedAt events.Time `msgpack:"lifted,omitempty"`

	Crew   crew              `msgpack:"crew,omitempty"`
	Talk   talk              `msgpack:"talk,omitempty"`
	Work   taskWork          `msgpack:"work,omitempty"`
	Budget budget            `msgpack:"budget,omitempty"`
	End    events.TaskEnding `msgpack:"end,omitempty"`

	Status    taskStatus   `msgpack:"status"`
	NeedSince events.Time  `msgpack:"needSince,omitempty"`
	Entries   []taskEntry  `msgpack:"entries,omitempty"`
	History   []taskChange `msgpack:"history,omitempty"`
	CreatedAt events.Time  `msgpack:"created"`
	SettledAt events.Time  `msgpack:"settled,omitempty"`
	// ErasedAt is when its text was last forgotten.
	ErasedAt events.Time `msgpack:"erased,omitempty"`
	Revision uint64      `msgpack:"rev,omitempty"`

	view    bus.Task
	touched bool
}

// taskWork is what git has said of a task's work.
type taskWork struct {
	// Tip and Start are as in events.TaskPrepared. They are empty until the branch has been made.
	Tip     events.Commit `msgpack:"tip,omitempty"`
	Start   events.Commit `msgpack:"start,omitempty"`
	IsSetUp bool          `msgpack:"setUp,omitempty"`
	Head    events.Commit `msgpack:"head,omitempty"`
	HasWork bool          `msgpack:"hasWork,omitempty"`
	// TakesBaseAsItIs means that a person has retried a task whose branch could not be made, so the base need not have its dependencies' work.
	TakesBaseAsItIs bool `msgpack:"asItIs,omitempty"`
	// Cuts counts the commands in a row that were cut short.
	Cuts int `msgpack:"cuts,omitempty"`
	// Barrier is the last that the task has raised. Mended lists what ccbus has done in the worktree since.
	Barrier events.BarrierID   `msgpack:"barrier,omitempty"`
	Mended  []events.TaskPhase `msgpack:"mended,omitempty"`

	// Staged is the commit that is checked, and Onto the base's tip that it was merged onto. Passed means that it may land.
	Onto   events.Commit `msgpack:"onto,omitempty"`
	Staged events.Commit `msgpack:"staged,omitempty"`
	Passed bool          `msgpack:"passed,omitempty"`
	// Failed is set while the base alone is tried, and Base says how that last went.
	Failed *events.TaskCheckFailed `msgpack:"failed,omitempty"`
	Base   events.TaskBaseTried    `msgpack:"base,omitempty"`

	// HasTurn means that no other task may land on the base. MayHaveLanded is set from the start of a landing until git's answer.
	HasTurn       bool `msgpack:"turn,omitempty"`
	MayHaveLanded bool `msgpack:"mayHaveLanded,omitempty"`
	// Hindrances counts the landings in a row that the user's checkout has stopped, and Overtaken those of this work for which the base had moved, since another task last went first.
	Hindrances int           `msgpack:"hindrances,omitempty"`
	Overtaken  int           `msgpack:"overtaken,omitempty"`
	LandedAs   events.Commit `msgpack:"landed,omitempty"`
	// Delivered means that only the last command is left.
	Delivered bool `msgpack:"delivered,omitempty"`
}

func (t *task) of() events.OfTask { return events.OfTask{Task: t.ID} }

func (t *task) in(phases ...events.TaskPhase) bool { return slices.Contains(phases, t.Phase) }

// addedOn returns the machine on which the task was added.
func (t *task) addedOn(st *State) bus.Machine {
	if t.By.Remote {
		return t.By.Machine
	}
	return st.machine
}

// isOver reports whether the task has settled.
func (t *task) isOver() bool { return t.in(settled, removing) }

// meantToLand reports whether a task with these terms lands its work, if it has any.
func meantToLand(terms events.TaskTerms) bool {
	return terms.Merge || terms.Push != "" || terms.URL != ""
}

func (t *task) lands() bool { return meantToLand(t.Terms) && t.Work.HasWork }

// landingPlace is a base on which one task lands at a time.
type landingPlace struct{ repo, remote, base string }

func (t *task) landingPlace() landingPlace {
	return landingPlace{t.Terms.Repo, t.Terms.Push, t.Terms.Base}
}

// baseName is the base as git commands in the worktree name it.
func (t *task) baseName() string {
	if t.Terms.Push != "" {
		return t.Terms.Push + "/" + t.Terms.Base
	}
	return t.Terms.Base
}

func (t *task) site() Site {
	return Site{
		Task: t.ID, Name: t.Name, Repo: t.Terms.Repo, Base: t.Terms.Base, Remote: t.Terms.Push,
		Branch: TaskBranch(t.Name), Worktree: t.Worktree, Stage: t.Worktree + ".stage", Path: t.Path, step: t.Step,
		Machine: cmp.Or(t.LocatedOn, t.KeptOn), Searched: t.Work.Tip, Silence: firstSilence * time.Duration(1+t.Outages+t.Delays),
	}
}

// afterSetup is the phase for which the worktree is made ready.
func (t *task) afterSetup() events.TaskPhase {
	if t.Work.Delivered {
		return finishing
	}
	return working
}

// serial numbers a task's messages, runs and barriers, so that none has the id of one from an earlier stay on this machine.
func (t *task) serial(n uint64) string {
	if t.Arrival == 0 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%d-%d", t.Arrival, n)
}

func (t *task) nextRun() events.RunID {
	return events.RunID(string(t.ID) + "-" + t.serial(uint64(t.Runs+1)))
}

func (t *task) move(phase events.TaskPhase) events.Event {
	return events.TaskMoved{OfTask: t.of(), Phase: phase}
}

func (t *task) note(format string, args ...any) events.TaskNoted {
	return events.TaskNoted{OfTask: t.of(), Text: fmt.Sprintf(format, args...)}
}

// taskEntity takes a task through its phases.
type taskEntity events.TaskID

func (id taskEntity) Key() events.EffectKey  { return taskKey(events.TaskID(id)) }
func (taskEntity) Session() events.SessionID { return "" }

func (id taskEntity) plan(a *agenda) {
	t := a.tasksByID[events.TaskID(id)]
	if t == nil {
		return
	}
	if a.planLeftMail(t); a.taken || !a.pauseIsOver(t) || !t.in(closing, removing) && !a.mayActFor(t.By) {
		return
	}
	// A paused task gives up what others wait for: its turn at the base, or the place for a worker that it has yet to start.
	switch idle := t.Paused && t.Command == "" && !t.Work.MayHaveLanded; {
	case idle && t.Work.HasTurn:
		a.tellAt(a.now, t.move(inLine))
		return
	case idle && t.Crew.Placed && t.Phase != preparing:
		a.tellAt(a.now, t.move(queued))
		return
	}
	switch t.Phase {
	case locating:
		a.planLocating(t)
	case trusting, untrusted:
		a.run(AwaitTrust{t.site(), t.Crew.Agent.Profile, t.Phase == untrusted})
	case preparing:
		a.run(Prepare{t.site(), a.needs(t), t.Work.Head})
	case settingUp:
		a.planCommand(t, t.Terms.Setup, t.Worktree)
	case working:
		a.planWork(t)
	case sealing:
		a.planBarrier(t)
	case examining, committing, merging, rebasing, staging, readying, checking, verifying:
		a.planCheck(t)
	case releasing:
		a.planRelease(t)
	case confirming, landing, hindered, following, finishing:
		a.planLanding(t)
	case closing, removing:
		a.planEnd(t)
	}
}

// pauseIsOver reports whether the pause after a failure has passed. One that a clock which was set back has made too long is over.
func (a *agenda) pauseIsOver(t *task) bool {
	return t.NotBefore.Sub(a.now) > longestTaskPause || a.reached(t.NotBefore)
}

// tell logs events about tasks. Those that follow each other share a frame, so that no view shows half a step.
func (d *decision) tell(list ...events.Event) {
	if last := len(d.frames) - 1; last >= 0 && d.frames[last].Session == events.BusSession {
		d.frames[last].Events = append(d.frames[last].Events, list...)
	} else {
		d.log(events.BusSession, list...)
	}
}

// tellAt offers a step that only logs events about tasks.
func (a *agenda) tellAt(at events.Time, list ...events.Event) {
	if a.takeIfDue(at) {
		a.tell(list...)
	}
}

// run offers a step that starts an effect of a task.
func (a *agenda) run(e Effect, also ...events.Event) {
	if a.takeIfDue(a.now) {
		a.start(events.BusSession, e, also...)
	}
}

// at returns the task for which the result of an effect still counts, or nil.
func (st *State) at(site Site) *task {
	if t := st.tasksByID[site.Task]; t != nil && t.Step == site.step {
		return t
	}
	return nil
}

func (s Site) wanted(st *State) bool { return st.at(s) != nil }
