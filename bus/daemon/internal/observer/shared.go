package observer

import "sync/atomic"

// shared lets concurrent callers share the runs of one job, such as a survey. Hundreds of
// waiters reconnect at once, and a survey for each would cost their number times that of the sessions.
type shared struct {
	// turn is full while a caller runs the job, or finds that it need not.
	turn  chan struct{}
	begun atomic.Uint64
}

func newShared() *shared { return &shared{turn: make(chan struct{}, 1)} }

// run returns once a run of job that began after the call has ended.
func (s *shared) run(job func()) {
	before := s.begun.Load()
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if s.begun.CompareAndSwap(before, before+1) {
		job()
	}
}
