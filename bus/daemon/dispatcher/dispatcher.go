// Package dispatcher takes the steps that the projections say are due, and runs every
// effect. It decides nothing.
//
// Each step has a goroutine of its own, and each effect a time limit, so a client that
// hangs holds up only the steps that need its key.
//
// It is not a stable API; use package bus.
package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

const (
	// longestSleep keeps timers to the wall clock, which runs on while a laptop sleeps.
	longestSleep = time.Second
	// failurePause is how long an entity is left alone after one of its steps has failed.
	failurePause = 5 * time.Second
)

// Log is the daemon's log, with the state that it folds to.
type Log interface {
	Read(func(*projections.State))
	Commit(projections.Command) ([]events.Frame, error)
}

// World is everything outside the log.
type World interface {
	Now() events.Time
	// Refresh reads a session's files to their end, and logs what they show.
	Refresh(ctx context.Context, session events.SessionID) error
	// Do runs an effect until ctx ends, and returns its result, or nil if it has none.
	Do(ctx context.Context, effect projections.Effect) projections.Command
}

// Dispatcher is safe for concurrent use.
type Dispatcher struct {
	log    Log
	world  World
	logger *slog.Logger
	woken  chan struct{}

	mu sync.Mutex
	// waiting has the entities that may have a step to take, now or later.
	waiting map[projections.Entity]schedule
	// held has the keys of the steps in progress, with the effect that runs under each, if one does.
	held map[events.EffectKey]*running
	// last is the time of the latest Claim. It shows when the clock is set back.
	last events.Time
}

// schedule says when to ask what is due for an entity. A change resets due, but not a pause.
type schedule struct{ due, pausedUntil events.Time }

type running struct {
	effect projections.Effect
	cancel context.CancelFunc
}

// New returns a dispatcher that will look at every entity in the log. Tell it of each later change with Touch.
func New(log Log, world World, logger *slog.Logger) *Dispatcher {
	return &Dispatcher{log: log, world: world, logger: logger, woken: make(chan struct{}, 1), held: map[events.EffectKey]*running{}}
}

// Touch says that other steps may now be due for some entities. It never blocks.
func (d *Dispatcher) Touch(entities ...projections.Entity) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range entities {
		if d.waiting != nil {
			d.waiting[e] = schedule{pausedUntil: d.waiting[e].pausedUntil}
		}
	}
	select {
	case d.woken <- struct{}{}:
	default:
	}
}

// Run takes steps as they fall due, until ctx ends. It returns when every step that it began has ended.
func (d *Dispatcher) Run(ctx context.Context) {
	var steps sync.WaitGroup
	defer steps.Wait()
	for ctx.Err() == nil {
		due, next := d.Claim()
		for _, e := range due {
			steps.Go(func() { d.Step(ctx, e) })
		}
		var timer <-chan time.Time
		if next != 0 {
			timer = time.After(min(next.Sub(d.world.Now()), longestSleep))
		}
		select {
		case <-ctx.Done():
		case <-d.woken:
		case <-timer:
		}
	}
}

// Claim returns the entities that have a step due, and takes their keys: the caller must
// call Step for each. next is when another step falls due, or zero. Claim also ends the
// effects that are no longer wanted.
func (d *Dispatcher) Claim() (due []projections.Entity, next events.Time) {
	d.log.Read(func(st *projections.State) {
		d.mu.Lock()
		defer d.mu.Unlock()
		now := d.world.Now()
		if d.waiting == nil || now < d.last {
			d.waiting = map[projections.Entity]schedule{}
			for _, e := range st.Entities() {
				d.waiting[e] = schedule{}
			}
		}
		d.last = now
		for _, r := range d.held {
			if r != nil && !st.Wants(r.effect) {
				r.cancel()
			}
		}
		for e, when := range d.waiting {
			if at := max(when.due, when.pausedUntil); at > now {
				next = next.Sooner(at)
				continue
			} else if d.holds(e.Key()) {
				continue
			}
			switch step, at := st.Due(e, now); {
			case step == nil && at == 0:
				delete(d.waiting, e)
			case step == nil:
				d.waiting[e], next = schedule{due: at}, next.Sooner(at)
			case step.Effect == nil || !d.holds(step.Effect.Terms().Key):
				d.held[e.Key()], due = nil, append(due, e)
			}
		}
	})
	return due, next
}

func (d *Dispatcher) holds(key events.EffectKey) bool {
	_, held := d.held[key]
	return held
}

// Step takes one step for an entity that Claim has returned, and returns when the step's effect has ended.
func (d *Dispatcher) Step(ctx context.Context, e projections.Entity) {
	key := e.Key()
	effect, err := d.logStep(ctx, e)
	if effect != nil {
		if own := effect.Terms().Key; own != key {
			d.release(key, e, nil)
			key = own
		}
		err = d.run(ctx, effect)
	}
	if err != nil && ctx.Err() == nil {
		d.logger.Warn("cannot do what is due", "for", e.Key(), "cause", err)
	}
	d.release(key, e, err)
}

// logStep logs the step that is due, and returns its effect with that effect's key held.
// The session's files are read first, since they may show that the step is not needed.
func (d *Dispatcher) logStep(ctx context.Context, e projections.Entity) (projections.Effect, error) {
	var step *projections.Step
	look := func(st *projections.State) { step, _ = st.Due(e, d.world.Now()) }
	if d.log.Read(look); step != nil && !step.SkipsReading && e.Session() != "" {
		err := d.world.Refresh(ctx, e.Session())
		if ctx.Err() != nil {
			return nil, nil
		}
		// A failure has made the session unknown, which leaves most steps no longer due.
		if d.log.Read(look); err != nil && step != nil && !step.SkipsReading {
			_, logErr := d.log.Commit(projections.Unreadable{Entity: e, Cause: err})
			return nil, errors.Join(err, logErr)
		}
	}
	if step == nil {
		return nil, nil
	}
	ownKey := step.Effect != nil && step.Effect.Terms().Key != e.Key()
	if ownKey && !d.take(step.Effect.Terms().Key) {
		return nil, nil
	}
	frames, err := d.log.Commit(projections.TakeStep{Entity: e, Effect: step.EffectID(), SkipsReading: step.SkipsReading})
	if len(frames) > 0 {
		return step.Effect, nil
	}
	if ownKey {
		d.release(step.Effect.Terms().Key, e, nil)
	}
	return nil, err
}

// run runs an effect whose start is in the log, and logs its result.
func (d *Dispatcher) run(ctx context.Context, effect projections.Effect) (err error) {
	terms := effect.Terms()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s failed: %v", terms.ID, cause)
		}
	}()
	limited, cancel := context.WithTimeout(ctx, terms.Limit.Std())
	defer cancel()
	d.mu.Lock()
	d.held[terms.Key] = &running{effect, cancel}
	d.mu.Unlock()
	d.Touch() // The effect may have become unwanted already.

	result := d.world.Do(limited, effect)
	// If a stop has cut the effect short, and the next daemon will repeat it, its result says nothing.
	if result == nil || ctx.Err() != nil && !projections.KeepsResultAtStop(effect, result) {
		return nil
	}
	_, err = d.log.Commit(result)
	return err
}

func (d *Dispatcher) take(key events.EffectKey) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.holds(key) {
		return false
	}
	d.held[key] = nil
	return true
}

// release frees a key that a step of e has held. After a failure, e is left alone for a while.
func (d *Dispatcher) release(key events.EffectKey, e projections.Entity, failure error) {
	d.mu.Lock()
	if delete(d.held, key); failure != nil {
		d.waiting[e] = schedule{pausedUntil: d.world.Now().Add(failurePause)}
	}
	d.mu.Unlock()
	d.Touch(e)
}
