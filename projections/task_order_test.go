package projections_test

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func TestAnOwnerHoldsAnOrderToTheLimitsOfItsOwnTasks(t *testing.T) {
	id, other := events.TaskID(events.DeriveID("one")), events.TaskID(events.DeriveID("other"))
	type order = projections.TaskOrder
	after := func(p events.Prerequisite) func(*order) {
		return func(o *order) { o.After = []events.Prerequisite{p} }
	}
	for name, spoil := range map[string]func(*order){
		"":                    func(o *order) { o.Terms.Repo, o.Terms.Push, o.Terms.Merge = "/etc", "origin", true },
		"a path for an id":    func(o *order) { o.Task = "../../run" },
		"a path for a name":   func(o *order) { o.Name = "../api" },
		"no text":             func(o *order) { o.Prompt = " " },
		"an option for a URL": func(o *order) { o.Terms.URL = "--upload-pack=touch x" },
		"a command for a URL": func(o *order) { o.Terms.URL = "ext::sh -c true" },
		"an option as a base": func(o *order) { o.Terms.Base = "--force" },
		"a huge command":      func(o *order) { o.Terms.Check = strings.Repeat("x", 65<<10) },
		"no time limit":       func(o *order) { o.Terms.CheckTimeout = 0 },
		"after itself":        after(events.Prerequisite{Task: id, TaskName: "api", Owner: "desk"}),
		"after a wildcard":    after(events.Prerequisite{Task: other, TaskName: "web", Owner: "*"}),
		"after an option":     after(events.Prerequisite{Task: other, TaskName: "web", Owner: "desk", State: bus.TaskDone, LandedAs: "--all"}),
	} {
		s := newScenario(t)
		s.decide(projections.Configure{TasksFrom: []bus.Machine{bus.Everyone}})
		take := projections.TakeOrder{From: "laptop", Disk: s.disk(), Order: order{
			Task: id, Count: events.OrderCount{Start: 1, Revision: 1}, Name: "api", Prompt: "text",
			Terms: events.TaskTerms{URL: "https://example.com/repo", Base: "main", CheckTimeout: 1, MaxTime: 1},
		}}
		spoil(&take.Order)
		s.decide(take)
		report := s.state.OrderReceived(take)
		if name != "" {
			if tasks := s.state.TaskViews(); len(tasks) > 0 || report.Refusal == "" {
				t.Errorf("%s: the owner has %+v, and reports %+v", name, tasks, report)
			}
			continue
		}
		if log, err := s.state.TaskLog(id); err != nil || report.View == nil || log.Spec.Repo != "" || log.Spec.Push != "" || log.Spec.Merge {
			t.Errorf("a good order gave %+v, %v", log, err)
		}
		// Another member that has learnt the id from the hub can neither read the task nor withdraw it.
		take.From, take.Order = "rack", order{Task: id, Count: events.OrderCount{Start: 2, Revision: 2}, MovedTo: "rack"}
		s.decide(take)
		_, err := s.state.TaskOfSender(string(id), "rack", "")
		if view, _ := s.state.Task(id); view.Detail != report.View.Detail || s.state.OrderReceived(take).View != nil || s.state.ReportTask("rack", id).View != nil || err == nil {
			t.Errorf("another member has reached %+v", view)
		}
	}
}

func TestATasksIdGivesNoOtherMachineAHoldOnIt(t *testing.T) {
	s, id := newScenario(t), events.TaskID(events.DeriveID("one"))
	s.decide(projections.Configure{TasksFrom: []bus.Machine{"laptop"}})
	withdrawal := projections.TaskOrder{Task: id, Count: events.OrderCount{Start: 9, Revision: 9}, MovedTo: "rack"}
	s.decide(projections.TakeOrder{From: "rack", Disk: s.disk(), Order: withdrawal})
	s.decide(projections.TakeOrder{From: "laptop", Disk: s.disk(), Order: projections.TaskOrder{
		Task: id, Count: events.OrderCount{Start: 1, Revision: 1}, Name: "api", Prompt: "text",
		Terms: events.TaskTerms{URL: "https://example.com/repo", Base: "main", CheckTimeout: 1, MaxTime: 1},
	}})
	if _, err := s.state.TaskOfSender(string(id), "laptop", ""); err != nil {
		t.Errorf("after the order of a member without the grant, its sender gets %v", err)
	}

	s.decide(projections.MemberRevoked{Machine: "laptop", Key: "lost"})
	if view, err := s.state.TaskOfSender(string(id), "laptop", ""); err == nil || s.state.ReportTask("laptop", id).View != nil {
		t.Errorf("a machine that is given the revoked name gets %+v", view)
	}
}
