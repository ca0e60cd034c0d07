package projections

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Resolve returns the sessions that query may mean, the most recent first. That
// is one session unless the query is unknown or ambiguous. An id outranks an
// alias, then a name, then an id prefix; and a live session outranks a dead one
// of the same name or alias.
func Resolve(views iter.Seq[*bus.Session], query string) []bus.Session {
	name, machine := query, events.Machine("")
	if i := strings.LastIndexByte(query, '@'); i > 0 {
		name, machine = query[:i], events.Machine(query[i+1:])
	}
	var best []bus.Session
	bestRank := 1
	for v := range views {
		r := rank(v, query)
		if v.Machine == machine {
			r = max(r, rank(v, name))
		}
		if r > bestRank {
			best, bestRank = nil, r
		}
		if r == bestRank {
			best = append(best, *v)
		}
	}
	SortByRecency(best)
	return best
}

// rank says how well name fits a session; zero is not at all.
func rank(v *bus.Session, name string) int {
	const prefix, named, aliased, exact = 1, 10, 20, 30
	livenessRank := 0
	switch {
	case v.ExecutionState != bus.Gone && v.ExecutionState != bus.Dormant && (v.ExecutionState != bus.Unknown || v.PID != nil):
		livenessRank = 3
	case v.ExecutionState != bus.Gone:
		livenessRank = 2
	case v.SupersededBy == "":
		livenessRank = 1
	}
	switch {
	case name == "":
		return 0
	case string(v.SessionID) == name:
		return exact
	case slices.Contains(v.Aliases, name):
		return aliased + livenessRank
	case string(v.Name) == name:
		return named + livenessRank
	case strings.HasPrefix(string(v.SessionID), name):
		return prefix
	}
	return 0
}

// lastHeardOf is when the session was last active, or else created.
func lastHeardOf(v *bus.Session) time.Time {
	if v.LastActivityAt.After(v.CreatedAt.Time) {
		return v.LastActivityAt.Time
	}
	return v.CreatedAt.Time
}

// IsCurrent reports whether a session has a process, has mail waiting, or was
// active in the day before now and is not archived.
func IsCurrent(v *bus.Session, now time.Time) bool {
	return v.ExecutionState.Alive() || v.PID != nil || v.QueuedMessagesCount > 0 ||
		!v.IsArchived && now.Sub(lastHeardOf(v)) < 24*time.Hour
}

// SortByRecency puts the most recently active sessions first.
func SortByRecency(views []bus.Session) {
	order := make([]*bus.Session, len(views))
	for i := range views {
		order[i] = &views[i]
	}
	slices.SortFunc(order, func(a, b *bus.Session) int {
		return cmp.Or(lastHeardOf(b).Compare(lastHeardOf(a)), cmp.Compare(a.SessionID, b.SessionID), cmp.Compare(a.Machine, b.Machine))
	})
	sorted := make([]bus.Session, len(views))
	for i, v := range order {
		sorted[i] = *v
	}
	copy(views, sorted)
}
