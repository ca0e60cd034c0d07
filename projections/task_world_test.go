package projections_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// This file has the world of the simulation: git, the runs and the clients. It keeps the promises of
// the effects, and fails the test when an effect is asked for that the rules must never start.

// commit is a commit of the simulated repository. Its tree is the set of the changes that it has.
type commit struct {
	changes map[string]bool
	// trailers has the merge commit of each task that has landed in its history.
	trailers map[events.TaskID]events.Commit
}

type worktree struct {
	head, staged          events.Commit
	dirty, deleted, isBad bool
	// clashesWith is a tip of the base that the branch cannot be merged with.
	clashesWith events.Commit
	// acks counts the turns that completed, and thens the runs of the last command.
	acks, thens   int
	thenHasPassed bool
}

// process is a run. One that was stopped before it started has only an end.
type process struct {
	task    events.TaskID
	end     events.RunEnd
	command *projections.RunCommand
	agent   events.AgentName
	client  *client
}

type client struct {
	id    events.SessionID
	task  events.TaskID
	alive bool
	// unread has the events of the records that the daemon has yet to read.
	unread  []events.Event
	inbox   []events.Delivery
	inTurn  bool
	carries events.MessageID
	started events.Time
}

func (w *simulation) commit(parents ...events.Commit) events.Commit {
	id := events.Commit(fmt.Sprint("c", len(w.commits)))
	c := commit{map[string]bool{string(id): true}, map[events.TaskID]events.Commit{}}
	for _, parent := range parents {
		maps.Copy(c.changes, w.commits[parent].changes)
		maps.Copy(c.trailers, w.commits[parent].trailers)
	}
	w.commits[id] = c
	return id
}

func (w *simulation) contains(tip, c events.Commit) bool { return w.commits[tip].changes[string(c)] }

// running returns the runs that have a process, in order.
func (w *simulation) running() (list []*process) {
	for _, id := range slices.Sorted(maps.Keys(w.runs)) {
		if w.runs[id].end == "" {
			list = append(list, w.runs[id])
		}
	}
	return list
}

func (w *simulation) mustBeAtRest(task events.TaskID, what string) {
	if slices.ContainsFunc(w.running(), func(p *process) bool {
		return p.task == task && (p.client != nil || what == "tidied" || what == "done")
	}) {
		w.failf("%s is %s while it has a process", task, what)
	}
}

// perform does what an effect does. It returns how to get the result, which gives nil for as long as the effect waits.
func (w *simulation) perform(effect projections.Effect) func() projections.Command {
	switch e := effect.(type) {
	case projections.Deliver:
		if c := w.clients[e.To]; c.alive {
			c.inbox = append(c.inbox, e.Delivery)
			return nil
		}
		return func() projections.Command {
			return projections.NotDelivered{Delivery: e.Delivery, Cause: errors.New("no socket")}
		}
	case projections.Wake:
		if view, _ := w.state.Task(w.clients[e.To].task); view.State != bus.TaskDone {
			w.failf("%s is woken beside its task", e.To)
		}
		return func() projections.Command {
			return projections.WakeEnded{Delivery: e.Delivery, Failure: errors.New("no folder")}
		}
	case projections.Ping:
		return func() projections.Command { return projections.Pinged{Session: e.Session} }
	case projections.Inspect:
		result := projections.Inspected{Inspect: e}
		if w.trees[w.clients[e.Session].task].deleted {
			result.Failure = errors.New("the folder does not exist")
		}
		return func() projections.Command { return result }
	case projections.StartWorker:
		w.startWorker(e)
		return func() projections.Command {
			if p := w.runs[e.ID]; p.end == "" {
				return projections.WorkerStarted{Run: e.Run, Session: p.client.id, InTerminal: true, CannotCommit: e.Agent == "boxed"}
			}
			return w.ended(e.Run, "")()
		}
	case projections.AwaitWorker:
		return w.ended(e.Run, e.Session)
	case projections.StopRun:
		if w.runs[e.ID] == nil {
			w.runs[e.ID] = &process{task: e.Task}
		}
		w.kill(w.runs[e.ID], events.RunStopped)
		return w.ended(e.Run, e.Session)
	case projections.RunCommand:
		if w.runs[e.ID] == nil {
			w.runs[e.ID] = w.commandBegins(e)
		}
		return w.ended(e.Run, "")
	case projections.AwaitWay:
		return func() projections.Command {
			if w.inTheWay {
				return nil
			}
			return projections.WayCleared{Site: e.Site}
		}
	}
	result := w.git(effect)
	return func() projections.Command { return result }
}

func (w *simulation) ended(run projections.Run, session events.SessionID) func() projections.Command {
	return func() projections.Command {
		if w.runs[run.ID].end == "" {
			return nil
		}
		w.read(session)
		return projections.RunEnded{Run: run, How: w.runs[run.ID].end}
	}
}

func (w *simulation) startWorker(e projections.StartWorker) {
	if w.runs[e.ID] != nil {
		return
	}
	w.mustBeAtRest(e.Task, "given a worker")
	if others := slices.DeleteFunc(w.running(), func(p *process) bool { return p.agent != e.Agent }); len(others) >= places {
		w.failf("the profile %s gets more workers than its max", e.Agent)
	}
	p := &process{task: e.Task, agent: e.Agent}
	if w.runs[e.ID] = p; w.chance(3) {
		p.end = pick(w, events.RunFailed, events.RunNotStarted)
		return
	}
	if w.clients[e.Session] == nil {
		w.clients[e.Session] = &client{id: e.Session, task: e.Task}
	}
	p.client = w.clients[e.Session]
	p.client.alive, p.client.started = true, w.now
	p.client.write(events.Described{Profile: events.Profile{Account: events.Stay{Dir: "/" + string(e.Agent)}}}, p.client.presence(events.Idle))
}

func (c *client) write(list ...events.Event) { c.unread = append(c.unread, list...) }

func (c *client) presence(activity events.Activity) events.Event {
	return events.PresenceChanged{Presence: events.Presence{Liveness: events.Alive, PID: 1, Started: c.started, Activity: activity}}
}

// clear has a person give /clear to a worker that is at rest.
func (w *simulation) clear(p *process) {
	old := p.client
	if old == nil || old.inTurn || len(old.inbox) > 0 {
		return
	}
	p.client = &client{id: events.SessionID(fmt.Sprint("cleared", len(w.clients))), task: p.task, alive: true, started: old.started}
	w.clients[p.client.id], old.alive = p.client, false
	old.write(events.Superseded{By: p.client.id}, events.PresenceChanged{Presence: events.Presence{Liveness: events.Ended}})
	p.client.write(events.Described{Profile: events.Profile{Account: events.Stay{Dir: "/" + string(p.agent)}}}, p.client.presence(events.Idle))
}

func (w *simulation) kill(p *process, how events.RunEnd) {
	if p.end != "" {
		return
	}
	if p.end = how; p.client != nil {
		p.client.alive, p.client.inTurn, p.client.inbox = false, false, nil
		p.client.write(events.PresenceChanged{Presence: events.Presence{Liveness: events.Ended}})
	}
}

func (w *simulation) commandBegins(e projections.RunCommand) *process {
	p, tree := &process{task: e.Task, command: &e}, w.trees[e.Task]
	if strings.HasSuffix(e.Dir, ".stage") {
		return p
	}
	if w.mustBeAtRest(e.Task, "given a command in its worktree"); tree.deleted {
		p.end = events.RunNotStarted
	} else if e.Shell == "then" {
		if tree.thens++; tree.thens > 1+w.retries[e.Task] || tree.thenHasPassed {
			w.failf("the last command of %s runs again, unasked or after a success", e.Task)
		}
	}
	return p
}

// goOn has a run take its next step.
func (w *simulation) goOn(p *process) {
	tree, c := w.trees[p.task], p.client
	switch {
	case p.command != nil:
		switch p.end = events.RunSucceeded; {
		case p.command.Shell == "check" && tree.isBad && w.contains(tree.staged, tree.head) || w.chance(4):
			p.end = pick(w, events.RunFailed, events.RunTimedOut)
		case p.command.Shell == "check":
			w.checked[tree.staged] = true
		case p.command.Shell == "then":
			tree.thenHasPassed = true
		}
	case c.inTurn:
		w.endTurn(p, tree)
	case len(c.inbox) > 0:
		d := c.inbox[0]
		c.inbox, c.inTurn, c.carries = c.inbox[1:], true, d.ID
		c.write(events.TurnStarted{At: w.now}, events.MessageTaken{Message: events.Message{ID: d.ID, Source: events.FromBus, Attempt: d.Attempt, At: w.now}}, c.presence(events.Busy))
	}
}

func (w *simulation) endTurn(p *process, tree *worktree) {
	c, end := p.client, events.TurnEnded{At: w.now, Outcome: events.Completed}
	switch {
	case w.chance(9):
		end.Outcome, end.ResetsAt = events.UsageLimited, pick(w, 0, w.now.Add(time.Minute), w.now.Add(5*time.Hour))
	case w.chance(7):
		end.Outcome, end.Incurable = pick(w, events.Errored, events.Interrupted, events.Unconfirmed), w.chance(30)
	case w.chance(6):
		c.write(events.Nacked{ID: c.carries, Reason: pick(w, events.ReasonNeedsInput, events.ReasonNeedsInput, events.ReasonDeclined)})
	case w.chance(8):
	case p.agent == "boxed" || w.chance(8):
		tree.dirty, tree.isBad = true, w.chance(15)
	default:
		tree.head, tree.dirty, tree.isBad, tree.clashesWith = w.commit(tree.head), false, w.chance(15), ""
	}
	if end.Outcome == events.Completed {
		tree.acks++
	}
	c.inTurn = false
	c.write(end, c.presence(events.Idle))
}

func (w *simulation) git(effect projections.Effect) projections.Command {
	site := siteOf(effect)
	tree := w.trees[site.Task]
	_, tidies := effect.(projections.Tidy)
	if _, prepares := effect.(projections.Prepare); !tidies && w.chance(3) {
		if land, ok := effect.(projections.Land); ok && w.chance(50) {
			w.land(land) // The answer is lost.
		}
		return projections.GitFailed{Site: site, Cause: errors.New("git has failed"), Lasting: w.chance(30)}
	} else if prepares {
		return w.prepare(effect.(projections.Prepare))
	}
	switch e := effect.(type) {
	case projections.Examine:
		if tree.deleted {
			return projections.GitFailed{Site: site, Cause: errors.New("the worktree has gone"), Lasting: true}
		}
		return projections.Examined{Site: site, Head: tree.head, HasWork: tree.head != e.Start, Dirty: map[bool]string{true: "M file"}[tree.dirty]}
	case projections.Mend:
		if tree.clashesWith = ""; e.What == projections.BeginMerge {
			tree.dirty = true
			return projections.Mended{Mend: e, Obstacle: "file"}
		}
		tree.head, tree.dirty = w.commit(tree.head), false
		return projections.Mended{Mend: e}
	case projections.Stage:
		return w.stage(e, tree)
	case projections.Verify:
		return projections.Verified{Site: site}
	case projections.Land:
		return w.land(e)
	}
	w.mustBeAtRest(site.Task, "tidied")
	return projections.Tidied{Site: site}
}

func siteOf(effect projections.Effect) projections.Site {
	switch e := effect.(type) {
	case projections.Prepare:
		return e.Site
	case projections.Examine:
		return e.Site
	case projections.Mend:
		return e.Site
	case projections.Stage:
		return e.Site
	case projections.Verify:
		return e.Site
	case projections.Land:
		return e.Site
	}
	return effect.(projections.Tidy).Site
}

func (w *simulation) prepare(e projections.Prepare) projections.Command {
	w.mustBeAtRest(e.Task, "prepared")
	tree := w.trees[e.Task]
	if tree == nil {
		tree = &worktree{head: w.base}
		for _, need := range e.Needs {
			if !w.contains(tree.head, need.Commit) {
				tree.head = w.commit(tree.head, need.Commit)
			}
		}
		w.trees[e.Task] = tree
		w.mustHaveDependencies(e.Task, tree.head)
	}
	remade := tree.deleted
	tree.deleted = false
	return projections.Prepared{Site: e.Site, Tip: w.base, Start: tree.head, Remade: remade}
}

func (w *simulation) stage(e projections.Stage, tree *worktree) projections.Command {
	switch landed := w.commits[w.base].trailers[e.Task]; {
	case !e.Merge:
		tree.staged = e.Commit
		return projections.Staged{Site: e.Site, Commit: e.Commit}
	case landed != "":
		return projections.Staged{Site: e.Site, LandedAs: landed}
	case tree.clashesWith == w.base || w.chance(6):
		tree.clashesWith = w.base
		return projections.Staged{Site: e.Site, Onto: w.base, Conflict: "file"}
	}
	tree.staged = w.commit(w.base, e.Commit)
	w.commits[tree.staged].trailers[e.Task] = tree.staged
	return projections.Staged{Site: e.Site, Onto: w.base, Commit: tree.staged}
}

func (w *simulation) land(e projections.Land) projections.Command {
	tree := w.trees[e.Task]
	switch landed := w.commits[w.base].trailers[e.Task]; {
	case landed != "" || e.OnlyLook || w.base != e.Onto:
		return projections.Landed{Site: e.Site, As: landed}
	case w.inTheWay:
		return projections.Landed{Site: e.Site, InTheWay: "an edit"}
	case w.specs[e.Task].Check != "" && !w.checked[e.Commit]:
		w.failf("%s lands %s, which has not passed its check", e.Task, e.Commit)
	case !w.contains(e.Commit, w.base) || !w.contains(e.Commit, tree.head) || tree.dirty:
		w.failf("%s lands %s, which lacks the base or some of its work", e.Task, e.Commit)
	}
	w.mustBeAtRest(e.Task, "landing")
	w.base = e.Commit
	return projections.Landed{Site: e.Site, As: e.Commit}
}
