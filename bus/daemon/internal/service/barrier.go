package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func init() {
	handle("barrier", (*request).barrier)
	handle("conclude", (*request).conclude)
	handle("barriers", (*request).barriers)
	handle("admit", (*request).admit)
}

// barrier raises a barrier, and waits while the dispatcher takes its steps.
func (r *request) barrier(ctx context.Context, request bus.BarrierRequest) (bus.BarrierResult, error) {
	run := rand.Text()
	err := r.beginBarrier(ctx, local{r.Service}, &request, func(caller events.Process) projections.Command {
		return projections.RaiseBarrier{
			Session: r.session.SessionID, Request: request, By: r.sender(ctx), Caller: caller, Key: r.Key, Run: run, Awaited: r.awaited, Disk: r.disk(),
		}
	})
	if err != nil {
		return bus.BarrierResult{}, err
	}
	result, err := r.awaitBarrier(ctx, request.ID, request.Hold)
	if err != nil && !stopping(ctx) {
		err = errors.Join(err, r.commit(projections.GiveUpBarrier{Session: r.session.SessionID, ID: request.ID, By: r.sender(ctx), Run: run}))
	}
	return result, err
}

// beginBarrier gives a request its id and its session after any /clear, commits the command that
// begins the barrier, and watches the caller's process. From then on the caller waits for the session.
func (r *request) beginBarrier(ctx context.Context, o owner, request *bus.BarrierRequest, begin func(caller events.Process) projections.Command) (err error) {
	if r.session, err = o.latest(ctx, r.session.SessionID); err != nil {
		return err
	}
	request.Session, request.ID = string(r.session.SessionID), cmp.Or(request.ID, bus.BarrierID(rand.Text()))
	if err := r.beginWait(ctx, r.session.SessionID); err != nil {
		return err
	}
	var caller proc.ID // Without a process, the barrier ends with its request.
	if !r.member.Remote {
		caller, _ = proc.Identify(cmp.Or(request.HolderPID, r.Caller.PID))
	}
	// The barrier that is in the way may be that of a process which has just ended.
	command := begin(events.Process(caller))
	if err = r.commit(command); errors.Is(err, bus.ErrSealed) {
		err = cmp.Or(r.checkCallers(), r.commit(command))
	}
	if err == nil {
		r.callers.Add(caller)
	}
	return err
}

func (r *request) awaitBarrier(ctx context.Context, id bus.BarrierID, hold bool) (bus.BarrierResult, error) {
	var progress projections.BarrierProgress
	err := r.Engine.Await(ctx, func() bool {
		before := progress.WaitsFor
		r.Engine.Read(func(st *projections.State) { progress = st.BarrierProgress(r.session.SessionID, id, hold) })
		if progress.WaitsFor != "" && progress.WaitsFor != before {
			r.report(bus.Progress{Step: progress.WaitsFor})
		}
		return progress.Done
	})
	return progress.Result, cmp.Or(err, progress.Err)
}

// conclude ends a barrier that was held up for its caller's command.
func (r *request) conclude(ctx context.Context, request bus.ConcludeRequest) (bus.BarrierResult, error) {
	session := r.session.SessionID
	if request.Failed {
		giveUp := projections.GiveUpBarrier{Session: session, ID: request.ID, By: r.sender(ctx), Failure: request.Detail}
		err := r.commit(giveUp)
		return query(r.Service, (*projections.State).GivenUp, giveUp), err
	}
	if err := r.commit(projections.ConcludeBarrier{Session: session, ID: request.ID, By: r.sender(ctx), KeepSeal: request.KeepSeal}); err != nil {
		return bus.BarrierResult{}, err
	}
	return r.awaitBarrier(ctx, request.ID, false)
}

func (r *request) barriers(_ context.Context, request bus.BarriersRequest) ([]bus.Barrier, error) {
	err := r.checkCallers()
	list := engine.Query(r.Engine, func(st *projections.State) []bus.Barrier { return st.Barriers(request, engine.Now()) })
	for i, b := range list {
		list[i].SessionName = r.nameOf(b.Machine, b.SessionID)
	}
	return list, err
}

// checkCallers logs the end of each process that holds a barrier or a claim, without waiting for the watcher to report it.
func (s *Service) checkCallers() (err error) {
	for _, caller := range engine.Query(s.Engine, (*projections.State).Callers) {
		if proc.Check(proc.ID(caller)).State == proc.Ended {
			err = cmp.Or(err, s.commit(projections.CallerEnded(caller)))
		}
	}
	return err
}

// inspect asks git about a drained session's folder.
func (s *Service) inspect(ctx context.Context, e projections.Inspect) projections.Command {
	tool := s.Git
	if e.Path != "" {
		env := s.commandEnv(e.Path)
		tool.Env = env
		tool.Program, _ = env.LookPath("git") // If there is none, the daemon's is tried.
	}
	checkout, err := tool.Inspect(ctx, e.Dir, git.Counts{Unpushed: e.CountUnpushed, Dirty: e.CountDirty})
	if stopping(ctx) {
		return nil // The stop has cut git short, which says nothing of the folder.
	}
	return projections.Inspected{Inspect: e, Head: checkout.Head, Unpushed: checkout.Unpushed, Dirty: checkout.Dirty, Failure: err}
}

// admit answers a prompt hook.
func (r *request) admit(ctx context.Context, request bus.AdmitRequest) (bus.Admission, error) {
	screener, hasHook := r.Observer.Adapter(request.Client).(adapters.Screener)
	if !hasHook {
		return bus.Admission{}, projections.NoPromptHook(request.Client)
	}
	// A session that /clear has just begun may not have inherited its seal yet.
	if view, _ := r.view(request.Session); !view.ExecutionState.Alive() && events.SubjectSafe(request.Session) {
		if err := r.sync(ctx, adapters.Live, request.Client); err != nil {
			return bus.Admission{}, err
		}
	}
	return engine.Query(r.Engine, func(st *projections.State) bus.Admission {
		var prompt events.Message
		if st.Current(request.Session).IsSealed {
			prompt = screener.Screen(request.Prompt)
		}
		return st.Admit(request.Session, prompt)
	}), nil
}
