package service

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

// reachEvery is how often a wait or a watch looks whether the owners of its tasks can still be heard.
const reachEvery = time.Second

// taskWait is a wait for tasks of any machine.
type taskWait struct {
	*request
	// followed has the release of each owner whose presence is kept current.
	followed map[bus.Machine]func()

	mu   sync.Mutex
	list []bus.Task
	// onHub has the tasks that the log lacks.
	onHub map[bus.TaskID]bool
}

func (r *request) waitTasks(ctx context.Context, request bus.WaitTasksRequest) ([]bus.Task, error) {
	w := &taskWait{request: r, followed: map[bus.Machine]func(){}, onHub: map[bus.TaskID]bool{}}
	if err := w.choose(ctx, request.TaskSelection); err != nil {
		return nil, err
	}
	var reading sync.WaitGroup
	defer reading.Wait()
	defer w.release()
	limited, cancel := within(ctx, request.Timeout)
	defer cancel()
	limited, fail := context.WithCancelCause(limited)
	defer fail(nil)
	for i, view := range slices.Clone(w.list) {
		if w.onHub[view.TaskID] && projections.MayChange(view) {
			reading.Go(func() { fail(w.readFromHub(limited, i, view)) })
		}
	}
	if r.link() != nil {
		reading.Go(func() { r.wakeEvery(limited, reachEvery) })
	}

	reported := make([]bus.Task, len(w.list))
	err := r.Engine.Await(limited, func() bool {
		for i, view := range w.look(limited) {
			if was := reported[i]; was.Revision != view.Revision || was.State != view.State {
				r.report(bus.Progress{Task: &view})
			}
			reported[i] = view
		}
		return !errors.Is(request.Outcome(reported), bus.ErrTimeout)
	})
	if errors.Is(err, errTimedOut) {
		err = nil // The client tells the outcome from the tasks.
	}
	return reported, err
}

// choose finds the tasks to wait for. All means those of the log.
func (w *taskWait) choose(ctx context.Context, selection bus.TaskSelection) (err error) {
	if err := projections.CheckSelection(selection); err != nil {
		return err
	} else if selection.All {
		w.list = w.listTasks(bus.TasksRequest{})
	}
	for _, name := range selection.Tasks {
		view, isLogged, err := w.fleetTask(ctx, name)
		if err != nil {
			return err
		}
		w.list, w.onHub[view.TaskID] = append(w.list, view), !isLogged
	}
	waiter := w.sender(ctx).Session
	w.Engine.Read(func(st *projections.State) { w.list, err = st.AwaitedTasks(w.list, selection.All, waiter) })
	return err
}

// readFromHub keeps a task of the list current, and follows it to another owner. It returns why it cannot go on.
func (w *taskWait) readFromHub(ctx context.Context, i int, view bus.Task) error {
	for owner, after := view.Machine, view.Revision; ; {
		l, err := w.linkTo(owner)
		if err != nil {
			return err
		}
		next, removed, err := l.NextTask(ctx, owner, view.TaskID, after)
		if errors.Is(err, projections.ErrLinkEnded) && ctx.Err() == nil {
			pause(ctx, reachEvery)
			continue // The machine may have joined again.
		} else if after = next.Revision; err != nil {
			return err
		} else if next.MovedTo != "" {
			owner, after = bus.Machine(next.MovedTo), 0
			pause(ctx, reachEvery) // Two leftovers may name each other until the hub has the live task.
			continue
		} else if removed {
			next = projections.RemovedTask(next)
		}
		w.mu.Lock()
		next.Revision = max(next.Revision, w.list[i].Revision+1) // Each owner counts from one.
		w.list[i] = next
		w.mu.Unlock()
		if w.Engine.Relay(nil, nil); removed {
			<-ctx.Done()
			return context.Cause(ctx)
		}
	}
}

// look returns the tasks as they are shown now.
func (w *taskWait) look(ctx context.Context) []bus.Task {
	w.mu.Lock()
	w.Engine.Read(func(st *projections.State) {
		for i, view := range w.list {
			if !w.onHub[view.TaskID] {
				w.list[i] = st.LatestTask(view)
			}
		}
	})
	list := slices.Clone(w.list)
	w.mu.Unlock()
	l, self := w.link(), w.machine()
	if l == nil {
		return projections.Reach{Self: self}.Tasks(list)
	}
	owners := projections.OwnersOf(list, self)
	if fresh := slices.DeleteFunc(slices.Clone(owners), func(m bus.Machine) bool { return w.followed[m] != nil }); len(fresh) > 0 {
		release := sync.OnceFunc(l.Follow(ctx, fresh...))
		for _, owner := range fresh {
			w.followed[owner] = release
		}
	}
	return l.ReachOfFollowed(owners).Tasks(list)
}

func (w *taskWait) release() {
	for _, release := range w.followed {
		release()
	}
}

// wakeEvery has the engine's waiters look again at intervals, until ctx ends.
func (s *Service) wakeEvery(ctx context.Context, interval time.Duration) {
	for pause(ctx, interval); ctx.Err() == nil; pause(ctx, interval) {
		s.Engine.Relay(nil, nil)
	}
}
