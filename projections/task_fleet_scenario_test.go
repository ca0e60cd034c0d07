package projections_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// TestFleetScenarios runs each file in testdata/fleet. A line "> MACHINE: COMMAND" is a scenario's command, or one
// of those in fleet.run. After each, the machines that are awake exchange all that they have for each other.
func TestFleetScenarios(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join("testdata", "fleet", "*.txt"))
	if len(files) == 0 {
		t.Fatal("no scenarios")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			data, err := os.ReadFile(file)
			must(t, err)
			want, f := strings.ReplaceAll(string(data), "\r\n", "\n"), &fleet{t: t, members: map[bus.Machine]*member{}}
			for line := range strings.Lines(want) {
				if !strings.HasPrefix(line, "  ") {
					f.out.WriteString(line)
				}
				if command, ok := strings.CutPrefix(line, "> "); ok {
					name, rest, _ := strings.Cut(command, ":")
					f.run(f.member(bus.Machine(name)), strings.Fields(rest))
					f.exchange()
				}
			}
			for _, m := range f.members {
				m.checkReplay()
			}
			if *update {
				must(t, os.WriteFile(file, []byte(f.out.String()), 0o644))
			} else if got := f.out.String(); got != want {
				t.Errorf("got this, which -update would write:\n%s", got)
			}
		})
	}
}

type fleet struct {
	t       *testing.T
	members map[bus.Machine]*member
	out     strings.Builder
}

// member is a machine, and what the hub holds of it and for it.
type member struct {
	*scenario
	// isUnheard means that the hub keeps none of its views.
	asleep, isUnheard bool
	// mail waits in the hub, and all is every packet that ever has. sent has what this machine has put there already.
	mail, all []func()
	sent      map[string]bool
	views     map[bus.TaskID]bus.Task
	heartbeat projections.Heartbeat
	// removed has the views that are tombstones, and backup a copy of the log.
	removed map[bus.TaskID]bool
	backup  [][]byte
}

func (f *fleet) member(name bus.Machine) *member {
	if f.members[name] == nil {
		m := &member{scenario: newScenarioOn(f.t, name), sent: map[string]bool{}, views: map[bus.TaskID]bus.Task{}, removed: map[bus.TaskID]bool{}}
		m.showsOnlyTasks, m.fleet, f.members[name] = true, func() projections.Prospects { return f.seenBy(m) }, m
	}
	return f.members[name]
}

func (f *fleet) inOrder() (list []*member) {
	for _, name := range slices.Sorted(maps.Keys(f.members)) {
		list = append(list, f.members[name])
	}
	return list
}

func (f *fleet) seenBy(viewer *member) projections.Prospects {
	seen := projections.Prospects{IsMember: true, At: viewer.now}
	for _, m := range f.inOrder() {
		if m != viewer {
			facts := projections.MemberFacts{Name: m.machine, Live: !m.asleep, Last: m.heartbeat}
			seen.Candidates, seen.Tasks = append(seen.Candidates, projections.Candidate{MemberFacts: facts, Key: string(m.machine)}), slices.AppendSeq(seen.Tasks, maps.Values(m.views))
		}
	}
	return seen
}

func machines(list string) (names []bus.Machine) {
	for _, name := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) {
		names = append(names, bus.Machine(name))
	}
	return names
}

func (f *fleet) run(m *member, w words) {
	switch w[0] {
	case "sleeps", "wakes":
		m.asleep = w[0] == "sleeps"
	case "grants":
		settings := m.state.Settings
		settings.TasksFrom = machines(strings.Join(w[1:], ","))
		m.decide(projections.Configure(settings))
	case "hears-all-again":
		m.mail = slices.Clone(m.all)
		slices.Reverse(m.mail)
	case "loses-its-store":
		delete(f.members, m.machine)
		f.member(m.machine).heartbeat = m.heartbeat
		for _, other := range f.members {
			clear(other.sent)
		}
	case "is-backed-up":
		m.backup = slices.Clone(m.log)
	case "is-restored":
		m.state, m.restored, m.log, m.running = projections.New(m.machine), projections.New(m.machine), slices.Clone(m.backup), nil
		for _, data := range m.log {
			m.apply(m.state, data)
			m.apply(m.restored, data)
		}
		clear(m.sent)
	case "asks-again":
		for _, other := range f.members {
			clear(other.sent)
		}
	case "hears-revoked":
		m.decide(projections.MemberRevoked{Machine: bus.Machine(w[1]), Key: w[1]})
		m.decide(projections.LoseTasks{Key: w[1], Cause: projections.TaskOwnerLeft})
	case "loses-its-views":
		m.isUnheard = true
		clear(m.views)
	case "gives-up":
		m.decide(projections.LoseTasks{Key: w[1], Cause: projections.TaskOwnerLeft})
	case "move":
		m.calls++
		move := projections.MoveTask{Key: events.RequestKey(fmt.Sprint(m.calls)), By: events.Party{Name: "person"}, Task: m.findTask(w[1]).TaskID, On: machines(w[2]), Prospects: m.fleet()}
		if m.decide(move) && !m.state.HasMoved(move) {
			m.printf("it stays with its owner")
		}
	case "next":
		report, _ := m.state.Report(bus.ReportRequest{}, projections.Fleet{}, m.now)
		for _, item := range report.Failed {
			if string(item.TaskName) == w[1] {
				m.printf("%s", item.Next)
			}
		}
	case "where":
		for _, v := range m.state.ListTasks(bus.TasksRequest{All: true}, m.now) {
			m.printf("%s is on %s%s", v.Name, v.Machine, word(v.MovedTo != "", "and has moved to %s", v.MovedTo))
		}
	default:
		m.run(w)
	}
	f.settle(m)
}

// settle lets a machine do what is due, and prints its views, its refusals and what its branches start with.
func (f *fleet) settle(m *member) {
	m.doWhatIsDue(m.now)
	m.checkSnapshot()
	for line := range strings.Lines(m.out.String()) {
		line = strings.TrimPrefix(line, "  ")
		isStep, isLetter := strings.HasPrefix(line, "+"), strings.Contains(line, ": Do ")
		passes := strings.HasSuffix(line, ": checking\n") || strings.Contains(line, ": landing") || strings.HasSuffix(line, "a free worker\n") || strings.HasSuffix(line, " or cloned\n")
		if !isStep && !isLetter && !passes || strings.Contains(line, "prepare with") {
			fmt.Fprintf(&f.out, "  %s: %s", m.machine, line)
		}
	}
	m.out.Reset()
}

func (f *fleet) exchange() {
	for busy := true; busy; {
		busy = false
		for _, m := range f.inOrder() {
			if !m.asleep {
				before := len(m.log) + len(m.sent)
				f.receive(m)
				f.publish(m)
				busy = busy || len(m.log)+len(m.sent) != before
			}
		}
	}
}

func (f *fleet) receive(m *member) {
	for ; len(m.mail) > 0; m.mail = m.mail[1:] {
		m.mail[0]()
	}
	for _, effect := range slices.Clone(m.running) {
		e, awaits := effect.(projections.AwaitPrerequisite)
		if !awaits {
			continue
		}
		owner := f.members[e.Known.Owner]
		if view, removed := owner.views[e.Known.Task], owner.removed[e.Known.Task]; projections.IsLaterView(view, removed, e.Known.Revision) {
			m.running = slices.DeleteFunc(m.running, func(other projections.Effect) bool { return other.Terms() == e.Terms() })
			m.decide(projections.PrerequisiteChanged{AwaitPrerequisite: e, View: view, Removed: removed})
		}
	}
	f.settle(m)
}

// post puts a packet in the hub, unless the same one has been put there before.
func (f *fleet) post(from *member, to bus.Machine, key string, handle func(*member)) {
	if key = string(to) + key; !from.sent[key] {
		packet, m := func() { handle(f.members[to]) }, f.members[to]
		from.sent[key], m.mail, m.all = true, append(m.mail, packet), append(m.all, packet)
	}
}

func (f *fleet) report(from *member, to bus.Machine, r projections.TaskReport) {
	key := fmt.Sprint("report", r.ID, r.Order, r.Refusal)
	if r.View != nil {
		r.View, key = new(withRealCommit(*r.View)), fmt.Sprint(key, r.View.Revision)
	}
	f.post(from, to, key, func(m *member) {
		m.decide(projections.TasksReported{Owner: from.machine, Reports: []projections.TaskReport{r}})
	})
}

// withRealCommit replaces a scenario's name for a commit, which no machine would take from another.
func withRealCommit(v bus.Task) bus.Task {
	v.LandedAs = events.Commit(fmt.Sprintf("%x", v.LandedAs[max(len(v.LandedAs)-1, 0):]))
	return v
}

func (f *fleet) publish(m *member) {
	m.heartbeat = projections.Heartbeat{TasksFrom: m.state.Settings.TasksFrom, Workload: m.state.Workload(m.now)}
	for id, last := range m.views {
		if v, _ := m.state.Task(id); v.Machine != m.machine && !m.removed[id] {
			m.views[id], m.removed[id] = projections.TaskTombstone(last, v.Machine), true
		}
	}
	for _, v := range m.state.ListTasks(bus.TasksRequest{All: true}, m.now) {
		if v.Machine == m.machine && !m.isUnheard {
			m.views[v.TaskID], m.removed[v.TaskID] = withRealCommit(v), false
		}
		if v.AddedOn != m.machine {
			f.report(m, v.AddedOn, m.state.ReportTask(v.AddedOn, v.TaskID))
		}
	}
	boxes := m.state.TaskOutboxes()
	for _, owner := range slices.Sorted(maps.Keys(boxes)) {
		for _, o := range boxes[owner].Orders {
			f.post(m, owner, fmt.Sprint("order", o.Task, o.Count), func(to *member) {
				take := projections.TakeOrder{From: m.machine, Order: o.TaskOrder, Worktrees: "/worktrees/", Disk: to.disk()}
				to.decide(take)
				f.report(to, m.machine, to.state.OrderReceived(take))
			})
		}
		for _, id := range slices.Sorted(maps.Keys(boxes[owner].Known)) {
			f.post(m, owner, fmt.Sprint("ask", id), func(to *member) {
				to.decide(projections.RecountTask{From: m.machine, Task: id, Known: boxes[owner].Known[id]})
				f.report(to, m.machine, to.state.ReportTask(m.machine, id))
			})
		}
	}
}
