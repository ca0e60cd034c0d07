package observer

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// target is one client's session.
type target struct {
	*client
	id events.SessionID
}

// job holds the requests to observe a target. The queue's mutex guards every field but history.
type job struct {
	target
	depth adapters.Depth
	// wanted counts the requests. taken is that count when the present observation began, and
	// done is that count when the last observation began that reached the end of the files.
	wanted, taken, done uint64
	// listed means that the job waits in its lane, and busy that a reader has it.
	listed, busy bool
	timer        *time.Timer
	failure      error
	// history marks the frames of a first reading as history. Only the job's reader uses it.
	history bool
}

// lane is the jobs of one client and depth that wait for a reader, oldest first.
type lane struct {
	ready sync.Cond
	jobs  []*job
}

// queue has a session observed after each request, and by one reader at a time.
type queue struct {
	mu     sync.Mutex
	jobs   map[target]*job
	closed bool
	// progress is closed and replaced when a job is released.
	progress chan struct{}
	// scanned counts the old sessions that have been read in the present scan.
	scanned int
}

func newQueue() *queue {
	return &queue{jobs: map[target]*job{}, progress: make(chan struct{})}
}

func (q *queue) close(clients []*client) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for _, j := range q.jobs {
		j.stopTimer()
	}
	for _, c := range clients {
		c.lanes[adapters.Live].ready.Broadcast()
		c.lanes[adapters.All].ready.Broadcast()
	}
}

func (j *job) stopTimer() {
	if j.timer != nil {
		j.timer.Stop()
		j.timer = nil
	}
}

// want notes a request, and moves an old session to the live lane if asked to. The caller holds mu.
func (q *queue) want(t target, depth adapters.Depth) *job {
	j := q.jobs[t]
	if j == nil {
		j = &job{target: t, depth: depth}
		q.jobs[t] = j
	}
	if j.wanted++; depth < j.depth {
		j.depth, j.listed = depth, false
	}
	return j
}

func (q *queue) add(t target, depth adapters.Depth) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.list(q.want(t, depth))
}

func (q *queue) list(j *job) {
	if !j.listed && !j.busy {
		l := &j.lanes[j.depth]
		j.listed, l.jobs = true, append(l.jobs, j)
		l.ready.Signal()
	}
}

// take returns the next job of a lane. It returns nil once the queue is closed, or if
// the lane is empty and wait is not set.
func (q *queue) take(c *client, depth adapters.Depth, wait bool) *job {
	q.mu.Lock()
	defer q.mu.Unlock()
	for l := &c.lanes[depth]; !q.closed && (wait || len(l.jobs) > 0); {
		if len(l.jobs) == 0 {
			l.jobs = nil
			l.ready.Wait()
			continue
		}
		j := l.jobs[0]
		if l.jobs = l.jobs[1:]; j.listed && j.depth == depth {
			j.listed, j.busy, j.taken = false, true, j.wanted
			return j
		}
	}
	return nil
}

// seize takes a target's job out of turn, as soon as no reader has it.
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
		if j.done, j.history = j.taken, false; j.depth == adapters.All {
			q.scanned++
		}
	}
	if mayPass(failure) && j.depth == adapters.Live {
		again = retryEvery
	}
	if j.stopTimer(); again > 0 && !q.closed {
		j.timer = time.AfterFunc(again, func() { j.Touch(j.id) })
	}
	switch {
	case j.done < j.wanted:
		q.list(j)
	case j.timer == nil && failure == nil:
		delete(q.jobs, j.target)
	}
	close(q.progress)
	q.progress = make(chan struct{})
}

// request is a job's latest request at some moment.
type request struct {
	job    *job
	wanted uint64
}

func (r request) served() bool { return r.job.done >= r.wanted }

// requests returns a client's requests, down to a depth, that have not been served.
func (q *queue) requests(c *client, depth adapters.Depth) (list []request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, j := range q.jobs {
		if j.client == c && j.done < j.wanted && j.depth <= depth {
			list = append(list, request{j, j.wanted})
		}
	}
	return list
}

// skipServed returns the list from its first unserved request on, and a channel for the next progress.
func (q *queue) skipServed(list []request) ([]request, <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(list) > 0 && list[0].served() {
		list = list[1:]
	}
	return list, q.progress
}

// dropServed removes every served request. That takes too long to do at each progress.
func (q *queue) dropServed(list []request) []request {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.DeleteFunc(list, request.served)
}

func (q *queue) scan() *bus.Scan {
	q.mu.Lock()
	defer q.mu.Unlock()
	left := 0
	for _, j := range q.jobs {
		if j.done < j.wanted && j.depth == adapters.All {
			left++
		}
	}
	if left == 0 {
		return nil
	}
	return &bus.Scan{Done: q.scanned, Total: q.scanned + left}
}

// endScan returns how many old sessions the scan has read, or zero while more wait for a reader.
func (q *queue) endScan(clients []*client) (scanned int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if slices.ContainsFunc(clients, func(c *client) bool { return len(c.lanes[adapters.All].jobs) > 0 }) {
		return 0
	}
	scanned, q.scanned = q.scanned, 0
	return scanned
}
