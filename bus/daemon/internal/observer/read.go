package observer

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

const (
	batchFrames = 500
	// bigScan is how many sessions make it worth giving memory back afterwards.
	bigScan = 200
)

// batchTime is how long the readings of each depth are gathered, to share an fsync.
var batchTime = [...]time.Duration{adapters.Live: 5 * time.Millisecond, adapters.All: 50 * time.Millisecond}

// reading is one observation that is not committed yet.
type reading struct {
	*job
	adapters.Observation
	from events.Cursor
	at   events.Time
	// failure says why the files could not be read, and err why the reading could not be logged.
	failure, err error
	// unreadCause is the failure that the log has for the session, or "".
	unreadCause string
	// followed means that the reader has taken its next job, so another reading is coming.
	followed bool
	// replaces means that an outdated session was read again from its start.
	replaces bool
}

// runLanes observes every client's sessions of one depth until the queue is closed. The
// readers go on while a batch waits for the disk, so a slower disk gets larger batches.
func (o *Observer) runLanes(depth adapters.Depth, readersPerClient int) {
	made := make(chan reading, batchFrames)
	var running sync.WaitGroup
	for _, c := range o.clients {
		for range readersPerClient {
			running.Go(func() { o.readLane(c, depth, made) })
		}
	}
	go func() {
		running.Wait()
		close(made)
	}()
	for r := range made {
		// The next reading may never come, and must not hold up those that are made.
		batch, deadline := []reading{r}, time.After(batchTime[depth])
		for len(batch) < batchFrames && (len(made) > 0 || r.followed && deadline != nil) {
			select {
			case r = <-made:
				batch = append(batch, r)
			case <-deadline:
				deadline = nil
			}
		}
		o.commit(batch)
		for _, r := range batch {
			o.finish(r)
		}
		if depth == adapters.All && o.queue.endScan(o.clients) >= bigScan {
			time.AfterFunc(2*time.Second, debug.FreeOSMemory)
		}
	}
}

func (o *Observer) readLane(c *client, depth adapters.Depth, made chan<- reading) {
	for j := o.queue.take(c, depth, true); j != nil; {
		r := o.read(j)
		j = o.queue.take(c, depth, false)
		r.followed = j != nil
		if made <- r; j == nil {
			j = o.queue.take(c, depth, true)
		}
		// A commit passes through several goroutines, and each would wait for a whole time slice.
		runtime.Gosched()
	}
}

// refresh reads and commits a target to the end of its files, in the caller's goroutine.
func (o *Observer) refresh(ctx context.Context, t target) error {
	j, err := o.queue.seize(ctx, t)
	if err != nil {
		return err
	}
	for {
		batch := []reading{o.read(j)}
		o.commit(batch)
		if r := batch[0]; !r.More || r.err != nil || ctx.Err() != nil {
			o.finish(r)
			return cmp.Or(r.err, r.failure, context.Cause(ctx))
		}
	}
}

func (o *Observer) read(j *job) reading {
	r := reading{job: j, at: engine.Now()}
	var client events.Client
	var logged, outdated, measures bool
	var measured events.Growth
	var former events.Cursor
	o.Engine.Read(func(st *projections.State) {
		client, r.from = st.Cursor(j.id)
		r.unreadCause = st.UnreadCause(j.id)
		measured, measures = st.NeedsGrowth(j.id, r.at)
		s, _ := st.Session(j.id)
		logged, outdated, former = !s.LastActivityAt.IsZero(), st.Outdated(j.id), st.FormerCursor(j.id)
	})
	if client != "" && client != j.name || !events.SubjectSafe(j.id) || j.id == events.BusSession {
		return reading{job: j}
	}
	switch {
	case outdated && o.reread(&r, logged):
		r.replaces, j.history = true, true
	case r.from != nil:
		r.observe(r.from, false)
	default:
		r.observe(former, true)
		j.history = logged || projections.IsHistory(r.Events, events.At(o.Born), r.at)
	}
	if measures {
		r.measure(measured)
	}
	return r
}

// observe has the adapter read on from a cursor. With rewind it reads from the start of
// the files, and keeps only what the cursor knows that the files no longer show.
func (r *reading) observe(cursor events.Cursor, rewind bool) {
	var err error
	adapter := r.adapter()
	panicked := r.guarded(func() {
		if rewinder, ok := adapter.(adapters.Rewinder); ok && rewind && cursor != nil {
			cursor = rewinder.Rewind(cursor)
		} else if rewind {
			cursor = nil
		}
		r.Observation, err = adapter.Observe(r.id, cursor, r.at)
	})
	if r.failure = nil; panicked != nil || err != nil {
		r.failure, r.More = fmt.Errorf("%w: %w", ErrUnread, cmp.Or(panicked, err)), false
	}
}

// reread reads an outdated session from its start, and reports whether it could. The events
// replace the receipts in the same frame, so a session whose transcript is gone or cannot be
// read keeps its receipts, and is tried again at the daemon's next start.
func (o *Observer) reread(r *reading, hasHistory bool) bool {
	if _, failed := o.notReread.Load(r.id); failed {
		return false
	}
	if r.observe(r.from, true); r.failure != nil || !r.Found && hasHistory {
		o.notReread.Store(r.id, struct{}{})
		return false
	}
	return true
}

func (r *reading) hasNews() bool {
	if r.failure != nil {
		return r.failure.Error() != r.unreadCause
	}
	return len(r.Events) > 0 || r.replaces || r.More && r.Cursor != nil || r.unreadCause != ""
}

// commit logs the readings that have news. The cursor of any other reading is dropped,
// so the next observation starts where this one did.
func (o *Observer) commit(readings []reading) {
	var some []*reading
	for i := range readings {
		if r := &readings[i]; r.hasNews() {
			some = append(some, r)
		}
	}
	// The readings need not commit together, and a few are written sooner one by one.
	size := 1
	if len(some) >= store.BatchCost {
		size = len(some)
	}
	for batch := range slices.Chunk(some, size) {
		var observed projections.Observe
		for _, r := range batch {
			frame := events.Frame{Session: r.id, At: r.at, Client: r.name, History: r.history, Cursor: r.Cursor, Events: r.Events}
			observed = append(observed, projections.Reading{
				From: r.from, Frame: frame, Replaces: r.replaces, Pruned: o.Engine.PrunedBefore, More: r.More, Failure: r.failure,
			})
		}
		frames, err := o.Engine.Commit(observed)
		for _, r := range batch {
			// A reading that a rescan has made stale gets no frame, and its session is read again.
			stale := len(frames) < len(batch) && !slices.ContainsFunc(frames, func(f events.Frame) bool { return f.Session == r.id })
			r.err, r.More = err, r.More || stale && r.failure == nil
		}
	}
}

func (o *Observer) finish(r reading) {
	var again time.Duration
	switch {
	case r.err != nil:
		r.More = false
		o.Logger.Warn("cannot log a reading", "session", r.id, "cause", r.err)
	case r.Again != 0:
		again = max(r.Again.Sub(engine.Now()), 0) + time.Millisecond
	}
	if r.unreadCause != "" && r.failure == nil {
		r.recovered.Store(true)
	}
	o.queue.release(r.job, r.More, again, cmp.Or(r.err, r.failure))
}
