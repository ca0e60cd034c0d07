package service

import (
	"context"
	"time"

	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// errandPause paces the errands that are not due yet, or whose machine is out of reach.
const errandPause = 250 * time.Millisecond

// RunErrands does what falls due for requests to other machines, until ctx ends: it
// tells senders how their mail ended, and has barriers lifted that were given up.
func (s *Service) RunErrands(ctx context.Context) {
	for {
		var again <-chan time.Time
		if notices, barriers := s.sendNotices(), s.liftGivenUp(ctx); notices || barriers {
			again = time.After(errandPause)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.errandsDue:
		case <-again:
		}
	}
}

func (s *Service) wakeErrands() {
	select {
	case s.errandsDue <- struct{}{}:
	default:
	}
}

// sendNotices reports whether more will be due.
func (s *Service) sendNotices() (more bool) {
	// If the log is broken, the next start does it.
	_ = s.Engine.Commit(func(st *projections.State, now events.Time) (list []events.Frame, _ error) {
		var due []projections.Addition
		due, more = st.PostNotices(now)
		for _, addition := range due {
			list = append(list, engine.Frame(addition.Session, addition.Events...))
		}
		return list, nil
	})
	return more
}
