package proc

import (
	"context"
	"os"
	"syscall"
	"time"
)

// End ends the processes that list gives, and returns nil once it gives none and no error. It sends SIGTERM only
// once, so that what the processes start in order to tidy up can finish. After grace it kills whatever is listed.
func End(ctx context.Context, grace time.Duration, list func() ([]ID, error)) error {
	var asked time.Time
	return Poll(ctx, nil, func() bool {
		alive, err := list()
		switch {
		case err != nil:
			return false
		case asked.IsZero():
			asked = time.Now()
			Signal(syscall.SIGTERM, alive...)
		case time.Since(asked) > grace:
			Signal(os.Kill, alive...)
		}
		return len(alive) == 0
	})
}

// Signal signals those of the processes that are alive. On Windows, which cannot send SIGTERM, it kills them.
func Signal(signal os.Signal, ids ...ID) {
	for _, id := range ids {
		if p, err := os.FindProcess(id.PID); err == nil {
			if Check(id).State == Alive && p.Signal(signal) != nil {
				_ = p.Kill() // The caller sees a process that stays.
			}
			_ = p.Release()
		}
	}
}

// Poll calls done until that returns true or ctx ends. It pauses for a twentieth of the time that has
// passed, and for half a second at most, or until it is woken.
func Poll(ctx context.Context, woken <-chan struct{}, done func() bool) error {
	const shortest, longest = 5 * time.Millisecond, 500 * time.Millisecond
	for began := time.Now(); !done(); {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-woken:
		case <-time.After(min(max(time.Since(began)/20, shortest), longest)):
		}
	}
	return nil
}
