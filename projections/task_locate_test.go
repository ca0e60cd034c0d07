package projections_test

import (
	"cmp"
	"strings"
	"time"

	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// taskArrives logs a task as one from the machine laptop is logged.
func (s *scenario) taskArrives(w words) {
	terms := events.TaskTerms{
		URL: events.RemoteURL(cmp.Or(w.get("url"), "git@host:app")), Base: "main", Rounds: 3, Then: map[bool]string{true: "then"}[w.has("then")],
		CheckTimeout: events.MillisOf(time.Hour), MaxTime: events.MillisOf(4 * time.Hour),
	}
	for name := range strings.FieldsSeq(w.get("agents")) {
		terms.Agents = append(terms.Agents, events.AgentName(name))
	}
	s.commit(events.Frame{Session: events.BusSession, Seq: s.state.Seq(events.BusSession) + 1, At: s.now, Events: []events.Event{events.TaskAdded{
		OfTask: events.OfTask{Task: events.TaskID("id-" + w[0])}, TaskName: w[0], Body: "Do " + w[0] + ".", Terms: terms,
		By: events.Party{Name: "person", Machine: "laptop", Remote: true}, Worktree: "/worktrees/" + w[0],
	}}})
}

func located(e projections.Locate, how string) projections.Located {
	e.Repo, e.Remote = "/repo", "upstream"
	if how == "clone" {
		e.Repo, e.Remote = "/clones/app", "origin"
	}
	return projections.Located{Site: e.Site, IsClone: how == "clone"}
}
