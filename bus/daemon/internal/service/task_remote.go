package service

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/projections"
)

// This file connects the tasks that are sent between machines to the link.

// prospects returns what the hub shows of the machines that some tasks name.
func (r *request) prospects(ctx context.Context, on []bus.Machine) projections.Prospects {
	prospects := projections.Prospects{At: engine.Now()}
	l := r.hub(ctx)
	if prospects.IsMember = l != nil; l == nil || len(on) == 0 {
		return prospects
	}
	if slices.Contains(on, bus.AnyMachine) {
		on = nil
	}
	for _, facts := range l.Presence(ctx, slices.Compact(slices.Sorted(slices.Values(on)))...) {
		c := projections.Candidate{MemberFacts: facts}
		c.Key, c.Barred = l.RecipientKey(facts.Name)
		prospects.Candidates = append(prospects.Candidates, c)
	}
	return prospects
}

// prospectsFor is prospects for tasks that are to be added.
func (r *request) prospectsFor(ctx context.Context, request bus.AddTasksRequest) (prospects projections.Prospects, err error) {
	var on []bus.Machine
	for _, spec := range request.Tasks {
		on = append(on, spec.On...)
	}
	if prospects = r.prospects(ctx, on); prospects.IsMember && query(r.Service, (*projections.State).ComesAfterOutsiders, request) {
		prospects.Tasks, err = r.link().Tasks(ctx)
	}
	return prospects, err
}

func (s *Service) worktrees() string { return s.Paths.Worktrees() + string(filepath.Separator) }

// retryTask gives a task to another machine if the request names any, and else has its owner retry it.
func (r *request) retryTask(ctx context.Context, request bus.RetryTaskRequest) (bus.Task, error) {
	retry := func() (bus.Task, error) {
		return steerOne(projections.RetryTask)(r, ctx, bus.TaskRequest{Task: request.Task})
	}
	if len(request.On) == 0 || r.member.Remote {
		return retry()
	}
	view, err := r.loggedTask(ctx, request.Task, projections.RetryTask)
	if err != nil {
		return view, err
	}
	move := projections.MoveTask{Key: r.Key, By: r.sender(ctx), Task: view.TaskID, On: request.On, Prospects: r.prospects(ctx, append([]bus.Machine{view.Machine}, request.On...))}
	if err = r.withClients(func() error { return r.commit(move) }); err == nil && !query(r.Service, (*projections.State).HasMoved, move) {
		if retried, err := retry(); !errors.Is(err, bus.ErrUnknownTask) {
			return retried, err
		}
		move.OwnerLacksIt = true
		err = r.commit(move)
	}
	return query(r.Service, (*projections.State).LatestTask, view), err
}

// steerOwners has the owners of some tasks take an action, and returns the tasks for which that is left to this machine.
func (r *request) steerOwners(ctx context.Context, c projections.SteerTasks) (here []bus.TaskID, err error) {
	l := r.link()
	var elsewhere map[bus.Machine][]bus.TaskID
	var former []bus.Machine
	for owner := range engine.Query(r.Engine, (*projections.State).TaskOutboxes) {
		if l == nil || l.IsFormerMember(owner) {
			former = append(former, owner)
		}
	}
	r.Engine.Read(func(st *projections.State) { here, elsewhere, err = st.SplitSteering(c, former) })
	for _, owner := range slices.Sorted(maps.Keys(elsewhere)) {
		failure := remote{r.Service, owner}.steer(ctx, r, elsewhere[owner])
		if c.Action == projections.RemoveTask && (failure == nil || errors.Is(failure, bus.ErrUnknownTask)) {
			here, failure = append(here, elsewhere[owner]...), nil
		}
		err = errors.Join(err, failure)
	}
	return here, err
}

// steer forwards r for some tasks of the owner, and logs its answer.
func (o remote) steer(ctx context.Context, r *request, ids []bus.TaskID) error {
	answer, err := o.askAboutTasks(ctx, r, ids)
	views, _ := answer.([]bus.Task)
	if view, isOne := answer.(bus.Task); isOne {
		views = append(views, view)
	}
	reported := projections.TasksReported{Owner: o.name}
	for _, view := range views {
		reported.Reports = append(reported.Reports, projections.TaskReport{ID: view.TaskID, View: &view})
	}
	if err != nil {
		return err
	}
	return o.commit(reported)
}

// askAboutTasks forwards r once the owner has the tasks.
func (o remote) askAboutTasks(ctx context.Context, r *request, ids []bus.TaskID) (any, error) {
	l, err := o.linkTo(o.name)
	if err == nil {
		err = l.WhileInReach(ctx, o.name, func(ctx context.Context) error {
			return o.await(ctx, func(st *projections.State) bool { return !slices.ContainsFunc(ids, st.TaskOrderIsOnItsWay) })
		})
	}
	if err != nil {
		return nil, err
	}
	return o.ask(ctx, r, r.verb, func() any {
		if _, several := r.fields.(*bus.TaskSelection); !several {
			return bus.TaskRequest{Task: string(ids[0])}
		}
		var selection bus.TaskSelection
		for _, id := range ids {
			selection.Tasks = append(selection.Tasks, string(id))
		}
		return selection
	})
}

// withOwnersLog adds to a sent task's log what has happened on its owner.
func (r *request) withOwnersLog(ctx context.Context, log bus.TaskLog) bus.TaskLog {
	if !query(r.Service, (*projections.State).OwnerHasTask, log.Task.TaskID) {
		return log
	}
	patience, cancel := within(ctx, reportWithin)
	defer cancel()
	answer, err := remote{r.Service, log.Task.Machine}.askAboutTasks(patience, r, []bus.TaskID{log.Task.TaskID})
	owners, _ := answer.(bus.TaskLog)
	return projections.WithOwnersLog(log, owners, err, engine.Now())
}

func (s *Service) awaitPrerequisite(ctx context.Context, e projections.AwaitPrerequisite) projections.Command {
	result := projections.PrerequisiteChanged{AwaitPrerequisite: e}
	l, err := s.linkTo(e.Known.Owner)
	if result.Failure = err; err == nil {
		result.View, result.Removed, result.Failure = l.NextTask(ctx, e.Known.Owner, e.Known.Task, e.Known.Revision)
	}
	if ctx.Err() != nil {
		return nil
	}
	return result
}

// shareTasks passes the changes of the log on to the owners and the senders of tasks.
func (s *Service) shareTasks(l *link.Link, changes projections.Changes) {
	for _, owner := range changes.OrderedTo {
		l.OutboxChanged(owner)
	}
	for _, view := range changes.Tasks {
		if view.AddedOn != s.machine() {
			l.SendTaskReport(view.AddedOn, host{s}.ReportTask(view.AddedOn, view.TaskID))
		}
	}
}

func (h host) Workload() projections.Workload {
	return query(h.s, (*projections.State).Workload, engine.Now())
}

func (h host) TaskOutboxes() map[bus.Machine]*projections.TaskOutbox {
	return engine.Query(h.s.Engine, (*projections.State).TaskOutboxes)
}

func (h host) TasksReported(owner bus.Machine, reports []projections.TaskReport) error {
	return h.s.commit(projections.TasksReported{Owner: owner, Reports: reports})
}

func (h host) LoseTasks(lose projections.LoseTasks) error { return h.s.commit(lose) }

func (h host) RecountTask(recount projections.RecountTask) error { return h.s.commit(recount) }

func (h host) TakeOrder(from bus.Machine, order projections.TaskOrder) (report projections.TaskReport, err error) {
	h.s.Settings.Reload()
	order.By = link.SenderOf(order.By).On(from)
	take := projections.TakeOrder{From: from, Order: order, Worktrees: h.s.worktrees(), Disk: h.s.disk()}
	err = h.s.withClientsOn(nil, func() error {
		return h.s.Engine.CommitAndRead(take, func(st *projections.State) { report = st.OrderReceived(take) })
	})
	return report, err
}

func (h host) ReportTask(to bus.Machine, id bus.TaskID) projections.TaskReport {
	return engine.Query(h.s.Engine, func(st *projections.State) projections.TaskReport { return st.ReportTask(to, id) })
}
