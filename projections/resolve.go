package projections

import (
	"cmp"
	"iter"
	"path/filepath"
	"slices"
	"sort"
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

// CheckQuery refuses a query that can name no session.
func CheckQuery(query string) error {
	if query == "" || len(query) > maxName {
		return badRequest("name a session by its id or name, of at most %d bytes", maxName)
	}
	return nil
}

// ErrNoOwnSession refuses bus.Self from a caller that runs in no session.
var ErrNoOwnSession = bus.Errorf(bus.CodeUnknownSession, "this command does not run in an agent's session, so name one")

// IsSureSession reports whether the result of Resolve is certain, so that the files of old sessions
// could not change it. It is certain for an id, and for the name of a live session.
func IsSureSession(query string, found []bus.Session) bool {
	return len(found) == 1 && (found[0].ExecutionState.Alive() && string(found[0].Name) == query || string(found[0].SessionID) == query)
}

// IsSureRemoteSession is IsSureSession for a query that ends in another machine's name.
// Any other match may have to give way to a session that has only just started there.
func IsSureRemoteSession(query string, found []bus.Session) bool {
	return len(found) == 1 && (found[0].ExecutionState.Alive() || found[0].Address() == query)
}

// OnlySession returns the one session that was found for a query, or refuses the query.
// If none was found, current lists those that the caller may have meant.
func OnlySession(query string, found, current []bus.Session) (bus.Session, error) {
	if len(found) == 1 {
		return found[0], nil
	}
	err := bus.Errorf(bus.CodeAmbiguousSession, "%d sessions match %q; use an id", len(found), query)
	if len(found) == 0 {
		err, found = bus.Errorf(bus.CodeUnknownSession, "no session matches %q", query), current
	}
	const maxCandidates = 20
	for _, v := range found[:min(len(found), maxCandidates)] {
		err.Candidates = append(err.Candidates, bus.Candidate{SessionID: v.SessionID, Machine: v.Machine, Name: v.Name, ExecutionState: v.ExecutionState, Cwd: v.Cwd})
	}
	return bus.Session{}, err
}

// NoneKnown refuses a query for another machine's session when that machine cannot be asked.
func NoneKnown(query string, outOfReach error) error {
	return bus.Errorf(bus.CodeUnknownSession, "no session is known to match %q, and %v", query, outOfReach)
}

// NoLongerKnown refuses a session that its machine has forgotten.
func NoLongerKnown(at events.Address) error {
	return bus.Errorf(bus.CodeUnknownSession, "the session %s is no longer known on the hub", at)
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

// IsCurrent reports whether a session has a process, has messages waiting, or was active in the day
// before now and is not archived.
func IsCurrent(v *bus.Session, now time.Time) bool {
	return v.ExecutionState.Alive() || v.PID != nil || v.QueuedMessagesCount > 0 ||
		!v.IsArchived && now.Sub(lastHeardOf(v)) < 24*time.Hour
}

// SortByRecency puts the most recently active sessions first.
func SortByRecency(views []bus.Session) {
	// Unlike slices.SortFunc, sort.Slice compares the large views without copying them.
	sort.Slice(views, func(i, j int) bool {
		a, b := &views[i], &views[j]
		return cmp.Or(lastHeardOf(b).Compare(lastHeardOf(a)), cmp.Compare(a.SessionID, b.SessionID), cmp.Compare(a.Machine, b.Machine)) < 0
	})
}

// Selection returns the test by which a filter selects sessions, or refuses the filter.
// The daemon applies Repo and Limit.
func Selection(filter bus.Filter, now time.Time) (func(*bus.Session) bool, error) {
	states := []bus.ExecutionState{bus.Running, bus.Waiting, bus.Idle, bus.Dormant, bus.Gone, bus.Unknown}
	switch {
	case filter.State != "" && !slices.Contains(states, filter.State):
		return nil, badRequest("%.40q is no state; use one of %v", filter.State, states)
	case filter.Repo != "" && !filepath.IsAbs(filter.Repo):
		return nil, badRequest("repo must be a folder's full path")
	case filter.Limit < 0:
		return nil, badRequest("limit must not be negative")
	}
	return func(v *bus.Session) bool {
		return v.ExecutionState == filter.State || filter.State == "" && (filter.All || IsCurrent(v, now))
	}, nil
}
