package projections

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/ccbus/ccbus/events"
)

// accountLimits has what is needed to say when an account was at a usage limit. Both lists are in order of time.
type accountLimits struct {
	Hits []hit `msgpack:"hits,omitempty"`
	// Work has the starts of the turns that completed. A turn that began before a limit does not show that the limit has lifted.
	Work []work `msgpack:"work,omitempty"`
}

// hit is a turn that ended at a usage limit.
type hit struct {
	At       events.Time `msgpack:"at"`
	ResetsAt events.Time `msgpack:"resets,omitempty"`
}

// work stands for a run of starts, each within workGap of the next.
type work struct {
	First events.Time `msgpack:"f"`
	Last  events.Time `msgpack:"l"`
}

const (
	// workGap keeps the list of work short. A limit that is read later, and lies within a run, counts as lifted at once.
	workGap = 5 * time.Minute
	// maxLimitFacts bounds each list between two prunings.
	maxLimitFacts = 4096
)

// outage is a time for which an account was at a limit. until is zero if no end is known.
type outage struct {
	since, until events.Time
	// lifted means that a turn has shown the limit to be over, whatever the clock says.
	lifted bool
}

func (l *accountLimits) noteHit(h hit) {
	i, found := slices.BinarySearchFunc(l.Hits, h, func(a, b hit) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.ResetsAt, b.ResetsAt)) })
	if !found {
		l.Hits = lastOf(slices.Insert(l.Hits, i, h), maxLimitFacts)
	}
}

func (l *accountLimits) noteWork(began events.Time) {
	i := sort.Search(len(l.Work), func(i int) bool { return l.Work[i].Last >= began })
	if i < len(l.Work) && l.Work[i].First <= began {
		return
	}
	l.Work = slices.Insert(l.Work, i, work{began, began})
	l.join(i)
	l.join(i - 1)
	l.Work = lastOf(l.Work, maxLimitFacts)
}

// join makes one run of the run at i and the next, if they are close and no limit lies between them.
func (l *accountLimits) join(i int) {
	if i < 0 || i+1 >= len(l.Work) {
		return
	}
	a, b := l.Work[i], l.Work[i+1]
	next := sort.Search(len(l.Hits), func(i int) bool { return l.Hits[i].At >= a.Last })
	if b.First.Sub(a.Last) <= workGap && (next == len(l.Hits) || l.Hits[next].At >= b.First) {
		l.Work = slices.Replace(l.Work, i, i+2, work{a.First, b.Last})
	}
}

// outages returns the times at a limit, in order. No two overlap. Each ends at the latest reset that was named
// during it, or when the next turn began that went on to complete.
func (l *accountLimits) outages() (list []outage) {
	for _, h := range l.Hits {
		if n := len(list); n == 0 || list[n-1].until != 0 && list[n-1].until <= h.At {
			list = append(list, outage{since: h.At})
		}
		o := &list[len(list)-1]
		if h.ResetsAt != 0 {
			o.until = max(o.until, h.ResetsAt, h.At)
		}
		if i := sort.Search(len(l.Work), func(i int) bool { return l.Work[i].Last > h.At }); i < len(l.Work) {
			o.until, o.lifted = o.until.Sooner(max(l.Work[i].First, h.At)), true
		}
	}
	return list
}

// current returns the outage that the account is in.
func (l *accountLimits) current(now events.Time) (_ outage, limited bool) {
	list := l.outages()
	if len(list) == 0 {
		return outage{}, false
	}
	o := list[len(list)-1]
	return o, !o.lifted && (o.until == 0 || o.until > now)
}

// lost returns how long the account was at a limit from since until now.
func (l *accountLimits) lost(since, now events.Time) (sum time.Duration) {
	for _, o := range l.outages() {
		sum += max(now.Sooner(o.until).Sub(max(o.since, since)), 0)
	}
	return sum
}

// latest returns the last time that the lists name.
func (l *accountLimits) latest() (at events.Time) {
	for _, h := range l.Hits {
		at = max(at, h.At, h.ResetsAt)
	}
	for _, w := range l.Work {
		at = max(at, w.Last)
	}
	return at
}

// prune forgets the outages that ended before a time. The last work stays, since an old limit may be read again.
func (l *accountLimits) prune(before events.Time) {
	for _, o := range l.outages() {
		if o.until == 0 || o.until >= before {
			before = min(before, o.since)
		}
	}
	l.Hits = slices.DeleteFunc(l.Hits, func(h hit) bool { return h.At < before })
	for len(l.Work) > 1 && l.Work[0].Last < before {
		l.Work = l.Work[1:]
	}
}
