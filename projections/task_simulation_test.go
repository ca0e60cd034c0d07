package projections_test

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

var (
	schedules     = flag.Int("schedules", 40, "how many schedules of tasks to simulate")
	firstSchedule = flag.Uint64("first-schedule", 1, "the seed of the first")
)

// places is the max of each simulated profile.
const places = 2

// TestEverySchedule runs random plans through random troubles. The daemon can die between the start of any effect, its doing
// and its result. The world (task_world_test.go) checks each effect, and each task that is done is held against its git.
// Once the troubles stop, no task may be stuck without needing a person, and with that person's help all must be done.
func TestEverySchedule(t *testing.T) {
	seen := map[string]int{}
	for i := range uint64(*schedules) {
		w := newSimulation(t, *firstSchedule+i, seen)
		for range 100 + w.random.IntN(900) {
			w.trouble()
			w.step()
		}
		w.calm = true
		w.steer(projections.ResumeTask, w.order...)
		for round := 0; !w.settle(); round++ {
			if round > 2*len(w.order)+4 {
				w.failf("help does not finish the tasks")
			}
			w.help()
		}
		for _, b := range w.state.Barriers(bus.BarriersRequest{}, w.now) {
			if b.EndedAt.IsZero() {
				w.failf("the barrier %s outlasts its task", b.ID)
			}
		}
		w.checkReplay()
	}
	t.Logf("seen: %v", seen)
	for _, needed := range []string{"crash", "reboot", "done", "failed", "cancelled", "needs a person"} {
		if *schedules >= 40 && seen[needed] == 0 {
			t.Errorf("no schedule had %q", needed)
		}
	}
}

type simulation struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	seen   map[string]int
	// calm means that nothing goes wrong any more.
	calm bool
	now  events.Time

	// settings has all the profiles, of which a reload may leave some out.
	settings projections.Configure

	state   *projections.State
	log     []events.Frame
	effects []*pendingEffect
	// touched are the entities that the dispatcher would look at, with the time from which it would.
	touched map[projections.Entity]events.Time

	order   []events.TaskID
	specs   map[events.TaskID]bus.TaskSpec
	retries map[events.TaskID]int

	base     events.Commit
	commits  map[events.Commit]commit
	checked  map[events.Commit]bool
	trees    map[events.TaskID]*worktree
	inTheWay bool
	runs     map[events.RunID]*process
	clients  map[events.SessionID]*client
}

// pendingEffect has been logged. It has a way to its result once it has been performed.
type pendingEffect struct {
	projections.Effect
	entity projections.Entity
	result func() projections.Command
}

func newSimulation(t *testing.T, seed uint64, seen map[string]int) *simulation {
	w := &simulation{
		t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), seen: seen, now: epoch, state: projections.New("here"), touched: map[projections.Entity]events.Time{},
		specs: map[events.TaskID]bus.TaskSpec{}, retries: map[events.TaskID]int{}, commits: map[events.Commit]commit{}, checked: map[events.Commit]bool{},
		trees: map[events.TaskID]*worktree{}, runs: map[events.RunID]*process{}, clients: map[events.SessionID]*client{},
	}
	w.base = w.commit()
	settings := projections.Configure{StallAfter: events.MillisOf(20 * time.Minute)}
	for _, name := range []events.AgentName{"main", "spare", "boxed"}[:1+w.random.IntN(3)] {
		account := events.Account{Client: events.Claude, Dir: "/" + string(name)}
		settings.Agents, settings.Accounts = append(settings.Agents, events.Agent{Profile: name, Account: account, Max: places}), append(settings.Accounts, account)
	}
	w.settings = settings
	w.decide(settings)
	add := projections.AddTasks{Key: "plan"}
	for i := range 1 + w.random.IntN(6) {
		spec := bus.TaskSpec{Name: fmt.Sprint("t", i), Prompt: "Work.", Merge: w.chance(75), Setup: pick(w, "", "setup"), Check: pick(w, "", "check", "check"), Then: pick(w, "", "then")}
		for _, before := range add.Request.Tasks {
			if w.chance(25) && (before.Merge || !spec.Merge) {
				spec.After = append(spec.After, before.Name)
			}
		}
		add.Request.Tasks, add.Grounds = append(add.Request.Tasks, spec), append(add.Grounds, projections.Ground{Repo: "/repo", Base: "main"})
	}
	w.decide(add)
	for i, view := range w.state.AddedTasks(add).Tasks {
		w.order, w.specs[view.TaskID] = append(w.order, view.TaskID), add.Request.Tasks[i]
	}
	return w
}

func (w *simulation) chance(percent int) bool { return !w.calm && w.random.IntN(100) < percent }

func pick[T any](w *simulation, list ...T) T { return list[w.random.IntN(len(list))] }

func (w *simulation) failf(format string, args ...any) {
	w.t.Helper()
	var story strings.Builder
	for _, frame := range w.log[max(len(w.log)-60, 0):] {
		fmt.Fprintf(&story, "%s %.8s", since(frame.At.Std()), frame.Session)
		for _, e := range frame.Events {
			fmt.Fprintf(&story, " %s%.120v", events.KindOf(e), fmt.Sprint(e))
		}
		story.WriteString("\n")
	}
	for _, view := range w.state.ListTasks(bus.TasksRequest{All: true}, w.now) {
		fmt.Fprintf(&story, "%s %s: %s\n", view.Name, view.TaskID, taskWords(view))
	}
	w.t.Fatalf("%swith -first-schedule %d -schedules 1: %s", story.String(), w.seed, fmt.Sprintf(format, args...))
}

// decide commits a command. A refusal is a person's request that does not fit, and changes nothing.
func (w *simulation) decide(c projections.Command) bool {
	frames, err := w.state.Decide(c, w.now)
	for _, frame := range frames {
		changes, _ := w.state.Apply(frame)
		w.log = append(w.log, frame)
		for _, e := range changes.Touched {
			w.touched[e] = 0
		}
		for _, view := range changes.Tasks {
			w.judge(view)
		}
	}
	return err == nil && len(frames) > 0
}

// judge holds a view against the world.
func (w *simulation) judge(view bus.Task) {
	if view.NeedsPerson {
		w.seen["needs a person"]++
	}
	if w.calm && strings.Contains(string(view.Detail), "stood still") {
		w.failf("%s is said to stand still, though nothing holds it up", view.Name)
	}
	if !view.State.Final() {
		return
	}
	w.seen[string(view.State)]++
	if w.mustBeAtRest(view.TaskID, "done"); view.State != bus.TaskDone {
		return
	}
	switch tree, spec := w.trees[view.TaskID], w.specs[view.TaskID]; {
	case tree.acks == 0 || tree.dirty && view.LandedAs == "" || view.Head != tree.head && view.LandedAs == "":
		w.failf("%s is done with work that was not acked, or is not committed", view.Name)
	case spec.Merge && (view.LandedAs == "" || w.commits[w.base].trailers[view.TaskID] != view.LandedAs):
		w.failf("%s is done, and the base does not have it", view.Name)
	case spec.Check != "" && !w.checked[cmp.Or(view.LandedAs, view.Head)]:
		w.failf("%s is done, and what it has delivered has not passed", view.Name)
	case spec.Then != "" && tree.thens == 0:
		w.failf("%s is done without its last command", view.Name)
	}
}

func (w *simulation) mustHaveDependencies(id events.TaskID, start events.Commit) {
	for _, name := range w.specs[id].After {
		before, _ := w.state.FindTask(name, nil)
		if before.State != bus.TaskDone || !w.contains(start, cmp.Or(before.LandedAs, before.Head)) {
			w.failf("%s starts without the work of %s", id, name)
		}
	}
}

// read logs what a client has written, as the daemon does now and then, and before it takes a step for its session.
func (w *simulation) read(id events.SessionID) bool {
	c := w.clients[id]
	if c == nil || len(c.unread) == 0 {
		return false
	}
	frame := events.Frame{Session: id, Client: events.Claude, Events: c.unread}
	c.unread = nil
	return w.decide(projections.Observe{{Frame: frame}})
}

// step does one thing that the daemon or the world can do now. If there is none it lets time pass, and reports whether anything is due.
func (w *simulation) step() bool {
	w.now++
	w.effects = slices.DeleteFunc(w.effects, func(e *pendingEffect) bool {
		if !w.state.Wants(e.Effect) {
			w.touched[e.entity] = 0
		}
		return !w.state.Wants(e.Effect)
	})
	var choices []func() bool
	var next events.Time
	for _, e := range slices.SortedFunc(maps.Keys(w.touched), func(a, b projections.Entity) int {
		return cmp.Or(cmp.Compare(a.Key(), b.Key()), cmp.Compare(a.Session(), b.Session()))
	}) {
		if w.touched[e] > w.now {
			next = next.Sooner(w.touched[e])
		} else if w.holds(e.Key()) {
			continue
		} else if step, at := w.state.Due(e, w.now); step != nil && (step.Effect == nil || !w.holds(step.Effect.Terms().Key)) {
			choices = append(choices, func() bool { return w.take(e) })
		} else if next, w.touched[e] = next.Sooner(at), at; at == 0 && step == nil {
			delete(w.touched, e)
		}
	}
	for _, e := range w.effects {
		choices = append(choices, func() bool { return w.advance(e) })
	}
	for _, p := range w.running() {
		if p.command != nil || p.client.inTurn || len(p.client.inbox) > 0 {
			choices = append(choices, func() bool { w.goOn(p); return true })
		}
	}
	for _, id := range slices.Sorted(maps.Keys(w.clients)) {
		choices = append(choices, func() bool { return w.read(id) })
	}
	for _, i := range w.random.Perm(len(choices)) {
		if choices[i]() {
			return true
		}
	}
	w.now = max(w.now, next-1)
	return next != 0
}

func (w *simulation) holds(key events.EffectKey) bool {
	return slices.ContainsFunc(w.effects, func(e *pendingEffect) bool { return e.Terms().Key == key })
}

func (w *simulation) take(e projections.Entity) bool {
	w.read(e.Session())
	step, _ := w.state.Due(e, w.now)
	if step != nil && w.decide(projections.TakeStep{Entity: e, Effect: step.EffectID(), SkipsReading: step.SkipsReading}) && step.Effect != nil {
		w.effects = append(w.effects, &pendingEffect{Effect: step.Effect, entity: e})
	}
	return true
}

// advance performs an effect, or commits its result.
func (w *simulation) advance(e *pendingEffect) bool {
	var result projections.Command
	if e.result == nil {
		if e.result = w.perform(e.Effect); e.result != nil {
			return true
		}
	} else if result = e.result(); result == nil {
		return false
	}
	if w.effects, w.touched[e.entity] = slices.DeleteFunc(w.effects, func(other *pendingEffect) bool { return other == e }), 0; result != nil {
		w.decide(result)
	}
	return true
}

func (w *simulation) steer(action projections.TaskAction, ids ...events.TaskID) {
	if w.decide(projections.SteerTasks{Key: events.RequestKey(fmt.Sprint(len(w.log))), Action: action, Tasks: ids}) && action == projections.RetryTask {
		w.retries[ids[0]]++
	}
}

func (w *simulation) send(view bus.Task) {
	if session, known := w.state.Session(view.SessionID); known {
		w.decide(projections.Send{ID: events.MessageID(fmt.Sprint("m", len(w.log))), Message: bus.Message{Body: "A word.", Wake: true}, To: projections.Recipient{Session: session}})
	}
}

// trouble has something happen to the daemon, the processes or the repository, or has a person step in.
func (w *simulation) trouble() {
	task, running := pick(w, w.order...), w.running()
	switch roll := w.random.IntN(1000); {
	case roll < 25:
		w.crash()
	case roll < 29:
		w.seen["reboot"]++
		for _, p := range running {
			w.kill(p, events.RunCut)
		}
		w.now = w.now.Add(pick(w, time.Second, time.Minute, 9*time.Hour))
		w.crash()
	case roll < 37 && len(running) > 0:
		w.kill(pick(w, running...), events.RunFailed)
	case roll < 42 && len(running) > 0:
		w.typePrompt(pick(w, running...).client)
	case roll < 50:
		w.base = w.commit(w.base)
	case roll < 56:
		w.inTheWay = !w.inTheWay
	case roll < 58 && w.trees[task] != nil:
		w.trees[task].deleted, w.trees[task].dirty = true, false
	case roll < 63:
		view, _ := w.state.Task(task)
		w.send(view)
	case roll < 90:
		w.steer(pick(w, projections.CancelTask, projections.PauseTask, projections.ResumeTask, projections.ResumeTask, projections.RetryTask, projections.RetryTask, projections.RetryTask), task)
	case roll < 100:
		w.now = w.now.Add(pick(w, time.Second, 15*time.Second, time.Minute))
	case roll < 103 && len(running) > 0:
		w.clear(pick(w, running...))
	case roll < 109:
		view, _ := w.state.Task(task)
		w.call(pick[projections.Verb](w, "seal", "unseal", "cancel"), view)
	case roll < 111:
		settings := w.settings
		settings.Agents = settings.Agents[w.random.IntN(len(settings.Agents)):]
		w.decide(settings)
	}
}

// call has a person seal or unseal a task's session, or cancel the first message that waits for it.
func (w *simulation) call(verb projections.Verb, view bus.Task) {
	c := projections.Call{Verb: verb, Key: events.RequestKey(fmt.Sprint(len(w.log))), By: events.Party{Name: "person"}, Session: view.SessionID, Request: bus.SessionRequest{}}
	if _, known := w.state.Session(view.SessionID); !known {
		return
	} else if verb != "cancel" {
		w.decide(c)
	} else if pending := w.state.PendingReceipts(view.SessionID); len(pending) > 0 {
		c.Receipt, c.Request = pending[0], bus.MessageRequest{}
		w.decide(c)
	}
}

// typePrompt has a person type into a worker's terminal, which no seal keeps them from.
func (w *simulation) typePrompt(c *client) {
	if c != nil && !c.inTurn {
		c.inTurn, c.carries = true, events.MessageID(fmt.Sprint("typed", w.now))
		c.write(events.TurnStarted{At: w.now}, events.MessageTaken{Message: events.Message{ID: c.carries, Source: events.FromUser, At: w.now}}, c.presence(events.Busy))
	}
}

// crash loses the effects that are under way. The next daemon may start from a snapshot.
func (w *simulation) crash() {
	if w.seen["crash"]++; w.chance(20) {
		var snapshot bytes.Buffer
		err := w.state.Snapshot(&snapshot)
		must(w.t, err)
		w.state, err = projections.Restore("here", &snapshot)
		must(w.t, err)
	}
	w.effects = nil
	w.decide(projections.Restarted{})
	for _, e := range w.state.Entities() {
		w.touched[e] = 0
	}
}

// settle runs until nothing more happens, and reports whether every task is done. One that is not must be final or need a person, or come after such a task.
func (w *simulation) settle() (allDone bool) {
	for steps := 0; w.step(); steps++ {
		if steps > 20000 {
			w.failf("the tasks never come to rest")
		}
	}
	allDone = true
	list := w.state.ListTasks(bus.TasksRequest{All: true}, w.now)
	explained := slices.ContainsFunc(list, func(v bus.Task) bool { return v.NeedsPerson })
	for _, view := range list {
		if allDone = allDone && view.State == bus.TaskDone; !view.State.Final() && !view.NeedsPerson && !view.IsBlocked && (view.State != bus.TaskPending || !explained) {
			w.failf("%s is stuck, and does not say that it needs a person", view.Name)
		}
	}
	return allDone
}

// help does what the tasks ask of a person.
func (w *simulation) help() {
	w.inTheWay = false
	for _, u := range w.state.Unanswered(bus.UnansweredRequest{Since: 1 << 60}, w.now) {
		w.decide(projections.Call{Verb: "dismiss", Key: events.RequestKey(fmt.Sprint(len(w.log))), Receipt: u.Receipt, Request: bus.MessageRequest{}})
	}
	for _, id := range w.order {
		switch view, _ := w.state.Task(id); {
		case strings.Contains(string(view.Detail), "ccbus send"):
			w.call("unseal", view) // A send to a sealed session is refused with that advice.
			w.send(view)
		case strings.Contains(string(view.Detail), "ccbus unseal"):
			w.call("unseal", view)
		case view.NeedsPerson && view.State != bus.TaskLanding || view.State.Final():
			w.steer(projections.RetryTask, id)
		}
	}
}

func (w *simulation) checkReplay() {
	replayed := projections.New("here")
	for _, frame := range w.log {
		data, err := frame.Encode()
		must(w.t, err)
		frame, err = events.Decode(data)
		must(w.t, err)
		_, err = replayed.Apply(frame)
		must(w.t, err)
	}
	all := bus.TasksRequest{All: true}
	if got, want := replayed.ListTasks(all, w.now), w.state.ListTasks(all, w.now); !reflect.DeepEqual(got, want) {
		w.failf("a replay gives\n%+v\nand not\n%+v", got, want)
	}
}
