package service

import (
	"cmp"
	"context"
	"errors"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func init() {
	handle("tasks", (*request).fleetTasks)
	handle("task", (*request).showTask)
	handle("task_log", (*request).taskLog)
	handle("wait_tasks", (*request).waitTasks)
	handle("cancel_task", steerOne(projections.CancelTask))
	handle("retry_task", (*request).retryTask)
	handle("remove_task", steerOne(projections.RemoveTask))
	handle("pause_tasks", steerSome(projections.PauseTask))
	handle("resume_tasks", steerSome(projections.ResumeTask))
}

func (s *Service) listTasks(request bus.TasksRequest) []bus.Task {
	return engine.Query(s.Engine, func(st *projections.State) []bus.Task { return st.ListTasks(request, engine.Now()) })
}

// task returns the task of the log that the caller means by a name or an id.
func (r *request) task(ctx context.Context, name string) (view bus.Task, err error) {
	here := r.folder(ctx, ".")
	r.Engine.Read(func(st *projections.State) {
		view, err = st.FindTask(name, func(repo string) bool { return here != "" && git.Within(repo)(here) })
	})
	return view, err
}

// loggedTask returns a task of this machine's log that the caller may take an action on. The action is empty for a reading.
func (r *request) loggedTask(ctx context.Context, name string, action projections.TaskAction) (view bus.Task, err error) {
	if r.member.Remote {
		r.Engine.Read(func(st *projections.State) { view, err = st.TaskOfSender(name, r.member.Machine, action) })
	} else if view, err = r.task(ctx, name); errors.Is(err, bus.ErrUnknownTask) {
		var isLogged bool
		if view, isLogged, err = r.fleetTask(ctx, name); err == nil && !isLogged {
			err = projections.NotSteeredHere(view)
		}
	}
	return view, err
}

func (r *request) selectedTasks(ctx context.Context, selection bus.TaskSelection, action projections.TaskAction) (list []bus.Task, err error) {
	if err := projections.CheckSelection(selection); err != nil || selection.All && !r.member.Remote {
		return r.listTasks(bus.TasksRequest{}), err
	}
	for _, name := range selection.Tasks {
		view, err := r.loggedTask(ctx, name, action)
		if err != nil {
			return nil, err
		}
		list = append(list, view)
	}
	return list, nil
}

// update replaces each view with the latest.
func (s *Service) update(list []bus.Task) {
	s.Engine.Read(func(st *projections.State) {
		for i := range list {
			list[i] = st.LatestTask(list[i])
		}
	})
}

func (r *request) steer(ctx context.Context, action projections.TaskAction, list []bus.Task) error {
	c := projections.SteerTasks{Key: r.Key, By: r.sender(ctx), Action: action, Path: r.Caller.Env["PATH"]}
	for _, view := range list {
		c.Tasks = append(c.Tasks, view.TaskID)
	}
	var err error
	if c.Tasks, err = r.steerOwners(ctx, c); len(c.Tasks) == 0 {
		return err
	} else if action == projections.RetryTask {
		return r.withClients(func() error { return r.commit(c) })
	}
	return cmp.Or(r.commit(c), err)
}

func steerSome(action projections.TaskAction) func(*request, context.Context, bus.TaskSelection) ([]bus.Task, error) {
	return func(r *request, ctx context.Context, selection bus.TaskSelection) ([]bus.Task, error) {
		list, err := r.selectedTasks(ctx, selection, action)
		if err == nil {
			err = r.steer(ctx, action, list)
		}
		r.update(list)
		return r.shownTasks(ctx, list...), err
	}
}

// steerOne answers once the dispatcher has done what the action leaves to it.
func steerOne(action projections.TaskAction) func(*request, context.Context, bus.TaskRequest) (bus.Task, error) {
	return func(r *request, ctx context.Context, request bus.TaskRequest) (bus.Task, error) {
		view, err := r.loggedTask(ctx, request.Task, action)
		if err != nil {
			return view, err
		}
		list := []bus.Task{view}
		err = r.steer(ctx, action, list)
		if err == nil && action != projections.RetryTask {
			err = r.awaitSteered(ctx, view.TaskID)
		}
		if r.update(list); action == projections.CancelTask {
			err = cmp.Or(err, projections.NotCancelledTask(list[0]))
		}
		return r.shownTasks(ctx, list...)[0], err
	}
}

func (s *Service) awaitSteered(ctx context.Context, id events.TaskID) error {
	return s.await(ctx, func(st *projections.State) bool { return st.IsSteered(id) })
}
