package service

import (
	"context"
	"errors"
	"time"

	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/runs"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// prunePatience bounds the wait for a forgotten run that cannot be killed.
const prunePatience = 30 * time.Second

func (s *Service) openRuns() (ids []events.RunID) {
	for _, run := range engine.Query(s.Engine, (*projections.State).Runs) {
		ids = append(ids, run.ID)
	}
	return ids
}

// PruneRuns removes the files of the runs that the log has seen end, or does not know.
func (s *Service) PruneRuns(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, prunePatience)
	defer cancel()
	return s.Runs.Prune(ctx, s.openRuns)
}

func runEnded(run projections.Run, end runs.End, cut error) projections.Command {
	if cut != nil {
		return nil
	}
	return projections.RunEnded{Run: run, How: end.How, Cause: end.Cause, Output: end.Output}
}

func (s *Service) startWorker(ctx context.Context, e projections.StartWorker) projections.Command {
	client, job, err := s.job(e.Agent, e.Path)
	if err != nil {
		if end, refused, cut := s.Runs.Refuse(ctx, e.ID, err); refused {
			return runEnded(e.Run, end, cut)
		}
	}
	job.Name, job.Repo, job.Dir, job.Session, job.Resume = e.Name, e.Repo, e.Dir, e.Session, e.Resume
	started, end, cut := s.Runs.Start(ctx, e.ID, runs.Worker{Client: client, Job: job})
	if started == nil {
		return runEnded(e.Run, end, cut)
	}
	return projections.WorkerStarted{Run: e.Run, Session: started.Session, InTerminal: started.InTerminal, CannotCommit: started.CannotCommit}
}

// expectWorkerFor is how long a new worker's session is looked for. After that the sweeps find it.
const expectWorkerFor = 20 * time.Second

// awaitWorker also looks for the worker's session, which no file event announces if its account's folder is new.
func (s *Service) awaitWorker(ctx context.Context, e projections.AwaitWorker) projections.Command {
	expecting, found := context.WithTimeout(ctx, expectWorkerFor)
	defer found()
	s.Observer.Expect(expecting)
	go func() {
		defer found()
		_ = s.Engine.Await(expecting, func() bool { // An error only ends the looking.
			return !engine.Query(s.Engine, func(st *projections.State) bool { return st.AwaitsSession(e.Task) })
		})
	}()
	return s.endRun(ctx, e.Run, e.Session, s.Runs.Await)
}

// endRun has a session's files read once await has given its run's end.
func (s *Service) endRun(ctx context.Context, run projections.Run, session events.SessionID, await func(context.Context, events.RunID) (runs.End, error)) projections.Command {
	end, cut := await(ctx, run.ID)
	if cut == nil && session != "" && s.Refresh(ctx, session) != nil {
		cut = ctx.Err() // Any other failure is in the log, and has made the session unknown.
	}
	return runEnded(run, end, cut)
}

// orLingers gives a result to an effect that has waited in vain for a run's end until its time limit.
func orLingers(ctx context.Context, run projections.Run, result projections.Command) projections.Command {
	if result == nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return projections.RunLingers{Run: run}
	}
	return result
}

func (s *Service) runCommand(ctx context.Context, e projections.RunCommand) projections.Command {
	end, cut := s.Runs.Run(ctx, e.ID, runs.Command{Shell: e.Shell, Dir: e.Dir, Env: s.commandEnv(e.Path), Added: e.Env, Timeout: e.Timeout})
	return runEnded(e.Run, end, cut)
}
