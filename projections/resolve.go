package projections

import (
	"cmp"
	"fmt"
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
// of the same name or alias. [Nearest] chooses between machines.
func Resolve(views iter.Seq[*bus.Session], query string) []bus.Session {
	var best []bus.Session
	bestRank := byPrefix
	for v := range views {
		r := rankOn(v, query)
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

// Nearest joins what Resolve has found on this machine and on the others. A name or an alias
// means this machine's session, even if that is dead and another machine's is alive.
func Nearest(query string, here, elsewhere []bus.Session) []bus.Session {
	if len(here) == 0 || len(elsewhere) == 0 {
		return append(here, elsewhere...)
	}
	switch own, other := rankOn(&here[0], query).kind(), rankOn(&elsewhere[0], query).kind(); {
	case own < other:
		return elsewhere
	case own > other || own == byName || own == byAlias:
		return here
	}
	return append(here, elsewhere...)
}

// StaysHere reports whether a query has nothing to look for on other machines, given what Resolve has found on this one.
func StaysHere(query string, machine bus.Machine, here []bus.Session) bool {
	_, isTask := TaskNamedBy(query, machine)
	return isTask || strings.HasSuffix(query, "@"+string(machine)) || len(here) > 0 && rankOn(&here[0], query).kind() >= byName
}

// maxQuery allows for the longest path of a folder.
const maxQuery = 4096

// CheckQuery refuses a query that can name no session.
func CheckQuery(query string) error {
	if query == "" || len(query) > maxQuery {
		return badRequest("name a session by its id, name, branch or folder, in at most %d bytes", maxQuery)
	}
	return nil
}

// ErrNoOwnSession refuses bus.Self from a caller that runs in no session.
var ErrNoOwnSession = bus.Errorf(bus.CodeUnknownSession, "this command does not run in an agent's session, so name one")

// IsSureSession reports whether the result of Resolve is certain, so that the files of old sessions
// could not change it. It is certain for an id, and for the name of a live session of this machine.
func (st *State) IsSureSession(query string, found []bus.Session) bool {
	return len(found) == 1 && (string(found[0].SessionID) == query ||
		found[0].Machine == st.machine && found[0].ExecutionState.Alive() && string(found[0].Name) == query)
}

// IsSureRemoteSession is IsSureSession for a query that ends in another machine's name.
// Any other match may have to give way to a session that has only just started there.
func IsSureRemoteSession(query string, found []bus.Session) bool {
	return len(found) == 1 && (found[0].ExecutionState.Alive() || found[0].Address() == query)
}

// OnlySession returns the one session that was found for a query, or refuses the query.
// If none was found, current lists those that the caller may have meant, and missed says what could not be read.
func OnlySession(query string, found, current []bus.Session, missed ...string) (bus.Session, error) {
	if len(found) == 1 {
		return found[0], nil
	}
	err := bus.Errorf(bus.CodeAmbiguousSession, "%d sessions match %q; use an id", len(found), query)
	if len(found) == 0 {
		err, found = bus.Errorf(bus.CodeUnknownSession, "no session matches %q%s%s", query, prefixHint(query), strings.Join(append([]string{""}, missed...), "; ")), current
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

// minPrefix is the length of the shortest prefix that names a session or a message. A shorter
// one could be a name or a key, such as "db" or "2940", that some id happens to begin with.
const minPrefix = 8

func isPrefix[ID ~string](prefix, id ID) bool {
	return len(prefix) >= minPrefix && strings.HasPrefix(string(id), string(prefix))
}

// prefixHint is the end of a refusal, for a query that may have been meant as a prefix and is too short.
func prefixHint(query string) string {
	if start, _, _ := strings.Cut(query, "@"); len(start) < minPrefix && strings.Trim(start, "0123456789abcdef") == "" {
		return fmt.Sprintf("; the start of an id needs at least %d characters", minPrefix)
	}
	return ""
}

// fit says how well a query fits a session. It is a kind of match, plus up to 3 for a session that is
// more alive. Zero is no match.
type fit int

const byPrefix, byName, byAlias, byID fit = 10, 20, 30, 40

func (f fit) kind() fit { return f - f%byPrefix }

// rankOn is rank for a query that may end in the session's machine.
func rankOn(v *bus.Session, query string) fit {
	if at := strings.LastIndexByte(query, '@'); at > 0 && query[at+1:] == string(v.Machine) {
		return max(rank(v, query), rank(v, query[:at]))
	}
	return rank(v, query)
}

func rank(v *bus.Session, name string) fit {
	var livenessRank fit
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
		return byID
	case slices.Contains(v.Aliases, name):
		return byAlias + livenessRank
	case string(v.Name) == name:
		return byName + livenessRank
	case isPrefix(name, string(v.SessionID)):
		return byPrefix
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
	return v.ExecutionState.Alive() || v.PID != nil || v.QueuedMessagesCount > 0 || v.Question != nil ||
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
		return (filter.Machine == "" || v.Machine == filter.Machine) &&
			(v.ExecutionState == filter.State || filter.State == "" && (filter.All || IsCurrent(v, now)))
	}, nil
}

// CheckMachineFilter refuses a filter for a machine that is neither this one nor, as isMember says, another member.
func CheckMachineFilter(filter bus.Filter, here bus.Machine, isMember bool) error {
	switch {
	case filter.Machine == "" || filter.Machine == here:
	case !isMember:
		return badRequest("no machine is named %.80q; `ccbus machines` lists them", filter.Machine)
	case filter.Repo != "":
		return badRequest("--repo names a folder of this machine, so it selects no session of %s", filter.Machine)
	}
	return nil
}
