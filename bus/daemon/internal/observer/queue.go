package observer

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// target is one client's session.
type target struct {
	adapter adapters.Adapter
	id      events.SessionID
}

// job is the wish to observe a target. The queue's mutex guards it, but for history.
type job struct {
	target
	lane adapters.Depth
	// wanted counts the requests. taken is that count when the present observation
	// began, and done when the last one did that reached the end of the files.
	wanted, taken, done uint64
	// listed: it stands in its lane's line. busy: somebody observes it.
	listed, busy bool
	timer        *time.Timer
	failure      error
	// history is for whoever observes it: it is being read for the first time, and is old.
	history bool
}

// queue sees to it that a session is observed after each request, and by one worker at a time.
type queue struct {
	mu     sync.Mutex
	ready  [2]*sync.Cond
	lanes  [2][]*job
	jobs   map[target]*job
	closed bool
	// progress is closed and replaced when a job is released.
	progress chan struct{}
	// scanned counts the old sessions that have been read since none waited.
	scanned int
}

func (q *queue) open() {
	q.ready = [2]*sync.Cond{sync.NewCond(&q.mu), sync.NewCond(&q.mu)}
	q.jobs, q.progress = map[target]*job{}, make(chan struct{})
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for _, j := range q.jobs {
		j.stopTimer()
	}
	for _, lane := range q.ready {
		lane.Broadcast()
	}
}

func (j *job) stopTimer() {
	if j.timer != nil {
		j.timer.Stop()
		j.timer = nil
	}
}

// want notes a request. The caller holds mu.
func (q *queue) want(t target, lane adapters.Depth) *job {
	j := q.jobs[t]
	if j == nil {
		j = &job{target: t, lane: lane}
		q.jobs[t] = j
	}
	if j.wanted++; lane < j.lane {
		j.lane, j.listed = lane, false
	}
	return j
}

func (q *queue) add(t target, lane adapters.Depth) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.list(q.want(t, lane))
}

func (q *queue) list(j *job) {
	if !j.listed && !j.busy {
		j.listed, q.lanes[j.lane] = true, append(q.lanes[j.lane], j)
		q.ready[j.lane].Signal()
	}
}

// take returns the next job of a lane, or nil if the queue is closed or, without wait, empty.
func (q *queue) take(lane adapters.Depth, wait bool) *job {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.closed && (wait || len(q.lanes[lane]) > 0) {
		if len(q.lanes[lane]) == 0 {
			q.lanes[lane] = nil
			q.ready[lane].Wait()
			continue
		}
		j := q.lanes[lane][0]
		if q.lanes[lane] = q.lanes[lane][1:]; j.listed && j.lane == lane {
			j.listed, j.busy, j.taken = false, true, j.wanted
			return j
		}
	}
	return nil
}

// seize takes a target's job out of turn, as soon as nobody else has it.
func (q *queue) seize(ctx context.Context, t target) (*job, error) {
	for {
		q.mu.Lock()
		if j := q.jobs[t]; j == nil || !j.busy {
			defer q.mu.Unlock()
			j = q.want(t, adapters.Live)
			j.listed, j.busy, j.taken = false, true, j.wanted
			return j, nil
		}
		progress := q.progress
		q.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// release ends an observation. again is how soon another is due, or zero.
func (q *queue) release(j *job, more bool, again time.Duration, failure error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	j.busy, j.failure = false, failure
	if !more {
		if j.done, j.history = j.taken, false; j.lane == adapters.All {
			q.scanned++
		}
	}
	if j.stopTimer(); again > 0 && !q.closed {
		j.timer = time.AfterFunc(again, func() { q.add(j.target, adapters.Live) })
	}
	switch {
	case j.done < j.wanted:
		q.list(j)
	case j.timer == nil:
		delete(q.jobs, j.target)
	}
	close(q.progress)
	q.progress = make(chan struct{})
}

// debt is a request that has not been served.
type debt struct {
	job    *job
	wanted uint64
}

func (q *queue) debts(depth adapters.Depth) (list []debt) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, j := range q.jobs {
		if j.done < j.wanted && j.lane <= depth {
			list = append(list, debt{j, j.wanted})
		}
	}
	return list
}

func (d debt) paid() bool { return d.job.done >= d.wanted }

// outstanding returns the debts from the first that is not paid, and a channel for the next progress.
func (q *queue) outstanding(debts []debt) ([]debt, <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(debts) > 0 && debts[0].paid() {
		debts = debts[1:]
	}
	return debts, q.progress
}

// unpaid drops every debt that is paid. It takes too long to do at each progress.
func (q *queue) unpaid(debts []debt) []debt {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.DeleteFunc(debts, debt.paid)
}

func (q *queue) scan() *bus.Scan {
	q.mu.Lock()
	defer q.mu.Unlock()
	left := 0
	for _, j := range q.jobs {
		if j.done < j.wanted && j.lane == adapters.All {
			left++
		}
	}
	if left == 0 {
		return nil
	}
	return &bus.Scan{Done: q.scanned, Total: q.scanned + left}
}

// endScan returns how many old sessions have been read, once no more wait.
func (q *queue) endScan() (scanned int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lanes[adapters.All]) == 0 {
		scanned, q.scanned = q.scanned, 0
	}
	return scanned
}

func (q *queue) failures(client events.Client) (list []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, j := range q.jobs {
		if j.failure != nil && j.adapter.Client() == client {
			list = append(list, fmt.Sprintf("session %s cannot be read: %v", j.id, j.failure))
		}
	}
	slices.Sort(list)
	return list
}
