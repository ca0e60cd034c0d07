package observer

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// ErrUnread marks a reading that failed. The log has the failure, and so calls the session unknown.
var ErrUnread = errors.New("its files cannot be read")

const (
	// retryEvery is how often a live session is read again after a failure, since a repair
	// may cause no file event. An old session waits for the next survey of all sessions.
	retryEvery = 2 * time.Second
	// mostNamed bounds a list of failures, since one accident can fail every session.
	mostNamed = 5
)

// noteSurvey keeps what a survey could not read, and queues the sessions whose last reading failed. What the survey
// missed may concern any session, so all are read again whenever that changes. Each reading shows whether it does.
func (c *client) noteSurvey(depth adapters.Depth, failures []error) {
	var causes []string
	for _, err := range failures {
		causes = append(causes, err.Error())
	}
	slices.Sort(causes)
	causes = slices.Compact(causes)

	c.missing.Lock()
	// A session that has recovered since the last survey shows that a failure with the same cause is a new one.
	changed := c.recovered.Swap(false) && len(causes) > 0 || !slices.Equal(c.missed[depth], causes)
	c.missed[depth] = causes
	c.missed[adapters.Live] = slices.DeleteFunc(slices.Clone(c.missed[adapters.Live]), func(cause string) bool { return !slices.Contains(causes, cause) })
	c.missing.Unlock()
	if changed {
		if len(causes) > 0 {
			c.o.Logger.Warn("cannot read a client's files", "client", c.name, "causes", abridged(causes))
		}
		c.touchAll()
	}
	c.o.queue.retry(c, depth)
}

// mayPass reports whether a reading has failed, and another may succeed with the same settings.
func mayPass(failure error) bool { return failure != nil && !errors.Is(failure, adapters.ErrUnwatched) }

// retry queues a client's jobs that have failed, down to a depth.
func (q *queue) retry(c *client, depth adapters.Depth) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, j := range q.jobs {
		if j.client == c && mayPass(j.failure) && j.depth <= depth {
			q.list(q.want(j.target, j.depth))
		}
	}
}

func (q *queue) failures(c *client) map[events.SessionID]error {
	q.mu.Lock()
	defer q.mu.Unlock()
	failures := map[events.SessionID]error{}
	for _, j := range q.jobs {
		if j.client == c && j.failure != nil {
			failures[j.id] = j.failure
		}
	}
	return failures
}

// unknown names the sessions that cannot be read. It leaves out the old ones whose folder is
// missing or unwatched, since a client that has been removed leaves those behind for good.
func (c *client) unknown() (list []string) {
	failures := c.o.queue.failures(c)
	c.o.Engine.Read(func(st *projections.State) {
		for id, failure := range failures {
			if view, known := st.Session(id); !known || mayPass(failure) && !errors.Is(failure, tail.ErrMissing) || projections.IsCurrent(&view, time.Now()) {
				list = append(list, fmt.Sprintf("session %s is unknown: %v", id, failure))
			}
		}
	})
	slices.Sort(list)
	return list
}

func abridged(list []string) []string {
	if len(list) <= mostNamed {
		return list
	}
	return append(list[:mostNamed:mostNamed], fmt.Sprintf("and %d more like these", len(list)-mostNamed))
}

// Missed says what the latest surveys of a client could not read.
func (o *Observer) Missed(name events.Client) (list []string) {
	c := o.client(name)
	c.missing.Lock()
	defer c.missing.Unlock()
	for _, cause := range slices.Concat(c.missed[:]...) {
		list = append(list, fmt.Sprintf("sessions of %s may be missing: %s", name, cause))
	}
	slices.Sort(list)
	return abridged(slices.Compact(list))
}

// Problems names what keeps a client's sessions from being read.
func (o *Observer) Problems(name events.Client) []string {
	c := o.client(name)
	return slices.Concat(o.Missed(name), abridged(c.unknown()), o.watcher.problems(c))
}
