package projections

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A person who starts a new session under an old name may not know that mail still waits for the old session. The
// mail stays, since the new session lacks the old one's conversation, but the new session's view tells of it.

// strandedName returns the session's name if it is gone and has mail that waits for a resume, and else "".
func (s *session) strandedName() string {
	if s.Presence.Liveness != events.Ended || s.Presence.Unresumable || s.SupersededBy != "" || s.wakes() ||
		!slices.ContainsFunc(s.Pending, func(m *message) bool { return m.Bus != nil && !s.keeps(m) }) {
		return ""
	}
	return s.name()
}

// indexStranded brings a session's place in the index up to date, and returns the names whose entries have changed.
func (st *State) indexStranded(s *session) (changed []string) {
	was, is := s.strandedAs, s.strandedName()
	if was == is {
		return nil
	}
	if s.strandedAs = is; was != "" {
		if st.stranded[was] = without(st.stranded[was], s.id); len(st.stranded[was]) == 0 {
			delete(st.stranded, was)
		}
		changed = append(changed, was)
	}
	if is != "" {
		i, _ := slices.BinarySearch(st.stranded[is], s.id)
		st.stranded[is], changed = slices.Insert(st.stranded[is], i, s.id), append(changed, is)
	}
	return changed
}

// touchNamesakes adds to a frame's sessions the live ones whose namesakes have become stranded, or are so no longer.
// Only such a change looks at all sessions.
func (f *fold) touchNamesakes() {
	var names []string
	for _, s := range f.sessions {
		names = append(names, f.indexStranded(s)...)
	}
	if len(names) == 0 {
		return
	}
	live := map[events.SessionID]bool{}
	for id, s := range f.Sessions {
		if s.Presence.Liveness == events.Alive && slices.Contains(names, s.name()) {
			live[id] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(live)) {
		f.session(id)
	}
}

// withNamesakes adds to a live session's inbox problem the mail that waits for gone sessions of its name. It
// leaves the name out, since the text crosses the hub.
func (st *State) withNamesakes(s *session, problem bus.Text) bus.Text {
	const most = 3
	gone := st.stranded[s.name()]
	if len(gone) == 0 {
		return problem
	}
	if problem != "" {
		problem += "; also, "
	}
	var commands []string
	for _, id := range gone[:min(len(gone), most)] {
		commands = append(commands, fmt.Sprintf("`ccbus move --from %s --to %s`", id, s.id))
	}
	if len(gone) == 1 {
		return problem + bus.Text("mail waits for a gone session of the same name; resume that, or bring the mail here with "+commands[0])
	}
	return problem + bus.Text(fmt.Sprintf("mail waits for %d gone sessions of the same name; wake each with `ccbus wake`, or bring the mail here with %s", len(gone), strings.Join(commands, ", ")))
}
