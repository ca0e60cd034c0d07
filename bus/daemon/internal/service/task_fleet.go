package service

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/projections"
)

// This file gathers what the hub shows of other machines' tasks.

// reach asks how the owners of some tasks stand.
func (s *Service) reach(ctx context.Context, tasks []bus.Task) projections.Reach {
	self := s.machine()
	if l, owners := s.link(), projections.OwnersOf(tasks, self); l != nil && len(owners) > 0 {
		return l.ReachOf(l.Presence(ctx, owners...))
	}
	return projections.Reach{Self: self}
}

// shownTasks returns tasks as an answer has them: unknown where the owner is out of reach.
func (s *Service) shownTasks(ctx context.Context, tasks ...bus.Task) []bus.Task {
	return s.reach(ctx, tasks).Tasks(tasks)
}

// fleet reads the other members' tasks, and how their owners and those of the log's tasks stand.
func (r *request) fleet(ctx context.Context) (f projections.Fleet) {
	if l := r.hub(ctx); l != nil {
		f.Tasks, f.Unread = l.Tasks(ctx)
	}
	f.Reach = r.reach(ctx, slices.Concat(f.Tasks, host{r.Service}.Tasks()))
	return f
}

// wholeFleet is fleet with every member's presence and sessions, which stay current until release is called.
func (r *request) wholeFleet(ctx context.Context) (f projections.Fleet, release func()) {
	l := r.hub(ctx)
	if l == nil {
		return r.fleet(ctx), func() {}
	}
	release = l.Follow(ctx)
	f.Tasks, f.Unread = l.Tasks(ctx)
	f.Reach, f.Sessions = l.ReachOf(l.Presence(ctx)), l.Sessions(true)
	return f, release
}

func (r *request) fleetTasks(ctx context.Context, request bus.TasksRequest) (list bus.TaskList, err error) {
	var f projections.Fleet
	if request.Machine != r.machine() {
		f = r.fleet(ctx)
	}
	r.Engine.Read(func(st *projections.State) { list = st.FleetTasks(request, f, engine.Now()) })
	if l := r.link(); request.Machine != "" && request.Machine != r.machine() && len(list.Tasks)+len(list.Warnings) == 0 && (l == nil || !l.Knows(request.Machine)) {
		return list, projections.UnknownOwner(request.Machine)
	}
	return list, context.Cause(ctx)
}

// fleetTask returns the task of any machine that the caller means by a name, an id or NAME@MACHINE. The log's tasks come
// first. isLogged is false for one that only the hub knows. The view is as its owner last gave it, so an answer needs shownTasks.
func (r *request) fleetTask(ctx context.Context, name string) (view bus.Task, isLogged bool, err error) {
	view, err = r.task(ctx, name)
	if err == nil && view.MovedTo == "" || err != nil && !errors.Is(err, bus.ErrUnknownTask) {
		return view, err == nil, err
	} else if err == nil {
		name = string(view.TaskID)
	}
	f := r.fleet(ctx)
	r.Engine.Read(func(st *projections.State) {
		view, err = st.FindFleetTask(name, f)
		logged, known := st.Task(view.TaskID)
		isLogged = known && logged.Machine == view.Machine
	})
	return view, isLogged, err
}

func (r *request) showTask(ctx context.Context, request bus.TaskRequest) (bus.Task, error) {
	view, _, err := r.fleetTask(ctx, request.Task)
	if err != nil {
		return view, err
	}
	return r.shownTasks(ctx, view)[0], nil
}

func (r *request) taskLog(ctx context.Context, request bus.TaskRequest) (log bus.TaskLog, err error) {
	var view bus.Task
	isLogged := true
	if r.member.Remote {
		view, err = r.loggedTask(ctx, request.Task, "")
	} else {
		view, isLogged, err = r.fleetTask(ctx, request.Task)
	}
	if err != nil {
		return log, err
	}
	if log = projections.PublicTaskLog(view); isLogged {
		r.Engine.Read(func(st *projections.State) { log, err = st.TaskLog(view.TaskID) })
	}
	if err != nil {
		return log, err
	}
	log.Task = r.shownTasks(ctx, log.Task)[0]
	return r.withOwnersLog(ctx, log), nil
}

// serveTaskSubscriber has the other machines' tasks relayed, if a subscriber's filter covers any.
func (s *Service) serveTaskSubscriber(filter string) {
	if l := s.link(); l != nil && server.SubjectsCollide(filter, wire.TaskSubject("*", "*")) && !strings.HasPrefix(filter, wire.TaskSubject(s.machine(), "")) {
		l.WantTasks()
	}
}

func (h host) ShowTasks(ctx context.Context, f projections.Fleet, removed []bus.Task) error {
	return h.s.Engine.RelayTasks(ctx, f, removed)
}

func (h host) WithdrawTasks() { h.s.Engine.WithdrawTasks() }
