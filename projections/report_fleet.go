package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// This file has a report's lines about other machines. They are made from views that have crossed the hub, so they have no text that this machine may not see.

// lastChange is when a task came to its state. One that has not reached its owner has no history.
func lastChange(t bus.Task) bus.Time {
	if len(t.History) == 0 {
		return t.CreatedAt
	}
	return t.History[len(t.History)-1].At
}

// addFleet adds the other machines' tasks, and their sessions that need a person. It comes before the lines that those stand for.
func (r *report) addFleet() {
	others := r.Beside(r.fleet)
	r.movedAway = liveTasks(others)
	open, named := map[bus.TaskID]bool{}, map[string]int{}
	for _, t := range slices.Concat(r.TaskViews(), others) {
		open[t.TaskID] = open[t.TaskID] || !t.State.Final()
		named[t.Name+"@"+string(t.Machine)]++
	}
	calls := map[bus.SessionID]bus.Attention{}
	for _, s := range r.fleet.Sessions {
		if open[s.TaskID] {
			calls[s.SessionID] = s.Attention
		} else {
			r.addOthersSession(s)
		}
	}
	for _, t := range others {
		handle := t.Name + "@" + string(t.Machine)
		if named[handle] > 1 {
			handle = string(t.TaskID) + "@" + string(t.Machine)
		}
		r.addOthersTask(r.fleet.Reach.Task(t), handle, calls[t.SessionID])
	}
}

// addOthersTask gives a task its line. worker is what its worker's session calls for.
func (r *report) addOthersTask(t bus.Task, handle string, worker bus.Attention) {
	item := bus.ReportItem{
		Kind: bus.ItemTask, TaskID: t.TaskID, TaskName: bus.Text(t.Name), SessionID: t.SessionID, Machine: t.Machine, State: bus.Text(t.State), Reason: bus.Text(t.Reason),
		At: lastChange(t), Detail: t.Detail, Head: bus.Text(cmp.Or(t.LandedAs, t.Head)), Next: "ccbus task show " + events.ShellWord(handle),
	}
	switch {
	case t.NeedsPerson:
		item.Attention, item.Detail = cmp.Or(worker, bus.AttentionBlocked), bus.Text(fmt.Sprintf("it needs a person; machine %s has the cause", t.Machine))
		r.add(&r.page.NeedsPerson, item)
	case t.State == bus.TaskFailed:
		r.add(&r.page.Failed, item)
	case !t.State.Final():
		r.add(&r.page.Pending, item)
	case t.State == bus.TaskDone && !t.SettledAt.Before(r.page.Since.Time):
		if t.LandedAs != "" && t.RemoteURL != "" {
			item.Detail = bus.Text("it has landed on the remote's " + t.Base)
		} else if t.LandedAs != "" {
			item.Detail = bus.Text("it has landed on " + t.Base)
		}
		r.add(&r.page.Done, item)
	}
}

func (r *report) addOthersSession(s bus.Session) {
	at := events.Address{Machine: s.Machine, Session: s.SessionID}
	item := bus.ReportItem{
		Kind: bus.ItemSession, SessionID: s.SessionID, Machine: s.Machine, State: bus.Text(s.ExecutionState), Attention: s.Attention,
		At: s.LastActivityAt, Next: "ccbus show " + at.String(),
	}
	switch {
	case s.Attention == "":
		return
	case s.Attention == bus.AttentionUnanswered:
		if count := s.UnansweredCount - r.unansweredFromHere(at); count > 0 && s.TaskID == "" && !s.LastActivityAt.Before(r.page.Since.Time) {
			item.Detail, item.Next = bus.Text(fmt.Sprintf("messages that it has not answered: %d", count)), "ccbus receipts "+at.String()
			r.add(&r.page.Failed, item)
		}
		return
	case s.Attention == bus.AttentionHeld:
		item.Detail = "it holds a message for approval"
	case s.Attention == bus.AttentionBlocked:
		item.Detail = s.LastTurnError
	case s.Attention == bus.AttentionQuestion && s.Question != nil:
		item.At, item.MessageID = s.Question.Since, s.Question.MessageID
	case s.WaitingFor != nil:
		item.At, item.Preview, item.Detail = cmp.Or(s.WaitingFor.Since, item.At), s.WaitingFor.Tool, bus.Text(cmp.Or(wordsOfWait[s.WaitingFor.Kind], "a dialog is open"))
	case s.Stall != nil:
		item.At = s.Stall.Since
	}
	r.spokenFor[at] = true
	r.add(&r.page.NeedsPerson, item)
}

// unansweredFromHere counts this machine's messages that another machine's session has not answered. Each has a line of its own.
func (r *report) unansweredFromHere(at events.Address) (count int) {
	for _, p := range r.Outbox.Settled {
		if receipt := p.receipt(); receipt.IsUnanswered && receipt.Machine == at.Machine && receipt.SessionID == at.Session {
			count++
		}
	}
	return count
}
