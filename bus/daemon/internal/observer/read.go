package observer

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

const (
	batchFrames = 500
	// recent is how old the past of a session that turns up may be and still be news.
	recent = 24 * time.Hour
	// bigScan is how many sessions make it worth giving memory back afterwards.
	bigScan = 200
)

// batchTime is how long each lane gathers sessions that are waiting, to share an fsync.
var batchTime = [...]time.Duration{adapters.Live: 5 * time.Millisecond, adapters.All: 50 * time.Millisecond}

// reading is one observation that is not committed yet.
type reading struct {
	*job
	adapters.Observation
	from events.Cursor
	at   events.Time
	err  error
	// followed: its reader is at another already.
	followed bool
}

// runLane observes the sessions of one lane until the queue is closed. Its readers go on
// while a batch waits for the disk, so a slower disk gets larger batches.
func (o *Observer) runLane(lane adapters.Depth, readers int) {
	made := make(chan reading, batchFrames)
	var running sync.WaitGroup
	for range readers {
		running.Go(func() { o.readLane(lane, made) })
	}
	go func() {
		running.Wait()
		close(made)
	}()
	for r := range made {
		began, batch := time.Now(), []reading{r}
		for len(batch) < batchFrames && (len(made) > 0 || r.followed && time.Since(began) < batchTime[lane]) {
			r = <-made
			batch = append(batch, r)
		}
		o.commit(batch)
		for _, r := range batch {
			o.finish(r)
		}
		if lane == adapters.All && o.queue.endScan() >= bigScan {
			time.AfterFunc(2*time.Second, debug.FreeOSMemory)
		}
	}
}

func (o *Observer) readLane(lane adapters.Depth, made chan<- reading) {
	for j := o.queue.take(lane, true); j != nil; {
		r := o.read(j)
		j = o.queue.take(lane, false)
		r.followed = j != nil
		if made <- r; j == nil {
			j = o.queue.take(lane, true)
		}
		// A commit passes through several goroutines, and each would wait for a whole time slice.
		runtime.Gosched()
	}
}

func (o *Observer) read(j *job) reading {
	r := reading{job: j, at: engine.Now()}
	var client events.Client
	var logged, outdated bool
	var former events.Cursor
	o.Engine.Read(func(st *projections.State) {
		client, r.from = st.Cursor(j.id)
		s, _ := st.Session(j.id)
		logged, outdated, former = !s.LastActivityAt.IsZero(), st.Outdated(j.id), st.FormerCursor(j.id)
	})
	if client != "" && client != j.adapter.Client() || !events.SubjectSafe(j.id) || j.id == events.BusSession {
		return r
	}
	if outdated && o.reread(&r, logged) {
		return r
	}
	r.err = o.guarded(j.adapter, func() (err error) {
		cursor := r.from
		if cursor == nil {
			cursor = rewound(j.adapter, former)
		}
		r.Observation, err = j.adapter.Observe(j.id, cursor, r.at)
		return err
	})
	if r.from == nil {
		j.history = logged || earliest(r.Events, r.at) < max(events.At(o.Born), r.at.Add(-recent))
	}
	return r
}

// earliest returns about when a session's events begin.
func earliest(list []events.Event, otherwise events.Time) events.Time {
	for _, e := range list {
		switch e := e.(type) {
		case events.TurnStarted:
			return e.At
		case events.MessageQueued:
			return e.Message.At
		case events.PresenceChanged:
			if e.At != 0 {
				return e.At
			}
		}
	}
	return otherwise
}

// commit logs the readings that have news. One without is simply made again.
func (o *Observer) commit(readings []reading) {
	news := func(r *reading) bool { return r.err == nil && (len(r.Events) > 0 || r.More && r.Cursor != nil) }
	var some []*reading
	for i := range readings {
		if news(&readings[i]) {
			some = append(some, &readings[i])
		}
	}
	if len(some) == 0 {
		return
	}
	err := o.Engine.Commit(func(st *projections.State, _ events.Time) (frames []events.Frame, _ error) {
		for _, r := range some {
			if _, cursor := st.Cursor(r.id); !bytes.Equal(cursor, r.from) {
				// A rescan has come in between.
				r.More = true
				continue
			}
			frames = append(frames, events.Frame{
				Session: r.id, At: r.at, Client: r.adapter.Client(), History: r.history, Cursor: r.Cursor, Events: r.Events,
			})
		}
		return frames, nil
	})
	for _, r := range some {
		r.err = err
	}
}

func (o *Observer) finish(r reading) {
	var again time.Duration
	switch {
	case r.err != nil:
		again, r.More = time.Minute, false
		o.Logger.Warn("cannot read a session", "session", r.id, "cause", r.err)
	case r.Again != 0:
		again = max(r.Again.Sub(engine.Now()), 0) + time.Millisecond
	}
	o.queue.release(r.job, r.More, again, r.err)
}
