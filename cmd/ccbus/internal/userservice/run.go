package userservice

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/gofrs/flock"

	"github.com/ccbus/ccbus/config/paths"
)

const (
	// standbyPoll is how often the service looks whether another daemon has ended.
	standbyPoll = 250 * time.Millisecond
	// firstRetry and longestRetry bound the pause after a daemon has failed.
	firstRetry, longestRetry = time.Second, 30 * time.Second
	// lockPoll is the pause after finding a lock held by a command that only looks at it.
	lockPoll = 5 * time.Millisecond
)

// Attempt runs a daemon until it ends, and calls ready once it serves. It returns nil if the daemon was stopped.
type Attempt func(ready func()) error

// Keep is the service's process. It returns nil once its daemon is stopped, and otherwise only when ctx ends.
// It stands by while another daemon runs, and tries again after a failure, as for a bad config.yaml at boot.
// Were it to exit then, the manager would start it again and again.
func Keep(ctx context.Context, p paths.Paths, log *slog.Logger, attempt Attempt) error {
	active := flock.New(p.ServiceLock())
	defer active.Close()
	if _, err := active.TryLockContext(ctx, standbyPoll); err != nil {
		return err
	}
	said, retry := "", firstRetry
	for ctx.Err() == nil {
		if paths.Locked(p.Lock()) {
			pause(ctx, standbyPoll)
			continue
		}
		serving := flock.New(p.ServingLock())
		err := attempt(func() {
			_, _ = serving.TryLockContext(ctx, lockPoll) // Without the lock, only the service's status is wrong.
			said, retry = "", firstRetry
		})
		if _ = serving.Close(); err == nil {
			break
		}
		if ctx.Err() == nil && err.Error() != said {
			said = err.Error()
			log.Error("the daemon has failed, and the service will try again", "cause", err)
		}
		pause(ctx, retry)
		retry = min(2*retry, longestRetry)
	}
	return ctx.Err()
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// startWithin is how long the service's process may go without taking the daemon's lock.
const startWithin = 10 * time.Second

// errNoStart says that the manager took the order, and no daemon came of it.
var errNoStart = errors.New("the daemon has not started")

// Start has the manager start the service, unless a daemon runs, and returns once answers reports true.
func (s *Service) Start(ctx context.Context, answers func() bool) error {
	for deadline := (time.Time{}); !answers(); pause(ctx, 4*lockPoll) {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case paths.Locked(s.paths.Lock()): // A daemon is starting or stopping.
		case deadline.IsZero():
			if err := s.Run(ctx, s.Restart()); err != nil {
				return err
			}
			deadline = time.Now().Add(startWithin)
		case time.Now().After(deadline):
			return errNoStart
		}
	}
	return nil
}

// EndWait stops a service that is waiting to run the daemon. One that runs it ends when that daemon is stopped.
func (s *Service) EndWait(ctx context.Context) error {
	if !IsActive(s.paths) || IsServing(s.paths) {
		return nil
	}
	return s.Run(ctx, s.manager.commands(s).stop)
}
