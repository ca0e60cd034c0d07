//go:build live

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/hosts"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
)

// The machines of a night over hosts. The sender runs the plan.
const sender, desk, rack bus.Machine = "laptop", "desk", "rack"

// fleetTasks meet the accidents of the network while the sender sleeps. They come after the task metrics.
var fleetTasks = []nightTask{
	{name: "backup", agents: "codex", on: rack, fate: awaited, after: []string{"metrics"}},
	{name: "restore", agents: anyClaude, on: desk, after: []string{"backup"}},
	{name: "left", agents: "codex", on: desk, fate: awaited, after: []string{"metrics"}},
	{name: "right", agents: "codex", on: rack, fate: awaited, after: []string{"metrics"}},
}

// The whole night, on the real clients and with each of its own accidents, is spread over three hosts by the seed.
func TestLiveOvernightOverHosts(t *testing.T) {
	onlyInLongRuns(t)
	t.Parallel()
	new(night).hireClients(t, livetest.Sandbox(t)) // This installs the clients, while their registry is in reach.
	random, plan := rand.New(rand.NewPCG(*accidentSeed, 1)), slices.Clone(wholeNight)
	for i, task := range plan {
		if task.name != "logging" && task.after == nil { // So the work cannot be half done before the sender sleeps.
			plan[i].after = []string{"logging"}
		}
		switch {
		case task.name == "logging" || task.name == "release": // The first and the last are the sender's own.
		case task.fate&rebooted != 0:
			plan[i].on = desk
		default:
			plan[i].on = []bus.Machine{desk, rack, bus.AnyMachine}[random.IntN(3)]
		}
	}
	onHosts(t, func(s site) {
		f := newFleetNight(s, append(plan, fleetTasks...), (*night).hireClients)
		f.killsDaemons = true
		f.pass(f.isHeld, func(name string) { f.actors[name].gate.Open() })
		f.wantEachFateMet()
	})
}

// This is the same night with only the accidents of the network, and simulated workers.
func TestLiveShortNightOverHosts(t *testing.T) {
	t.Parallel()
	plan := slices.Concat([]nightTask{
		{name: "logging", agents: "main"},
		{name: "metrics", agents: "main", on: bus.AnyMachine, after: []string{"logging"}},
	}, fleetTasks, []nightTask{{name: "release", agents: "main", after: []string{"restore", "left", "right"}}})
	onHosts(t, func(s site) {
		flags := t.TempDir()
		f := newFleetNight(s, plan, func(_ *night, t *testing.T, box *sandbox.Sandbox) []string { return hireSimulated(t, box, plan, flags) })
		f.pass(func(name string) bool { return livetest.Exists(filepath.Join(flags, name+".held")) },
			func(name string) { livetest.Put(t, filepath.Join(flags, name+".go"), "") })
	})
}

// hireSimulated gives a home the night's profiles, with workers that only do their tasks.
func hireSimulated(t *testing.T, box *sandbox.Sandbox, plan []nightTask, flags string) (env []string) {
	binary, err := buildBinary()
	livetest.Must(t, err)
	worker, err := simworker.Install(binary, box.Home)
	livetest.Must(t, err)
	account, config := simworker.Account(box.Path("account")), "agents:\n"
	for _, profile := range []string{"main", "spare", "codex"} {
		config += fmt.Sprintf("  - {name: %s, client: claude, command: %q, dir: %q}\n", profile, worker, account)
	}
	livetest.Put(t, filepath.Join(box.BusHome, "config.yaml"), config)
	for _, task := range plan {
		turn := simworker.Turn{simworker.Write(task.name+".txt", task.name), simworker.Commit("Add " + task.name)}
		if flag := filepath.Join(flags, task.name); task.fate&awaited != 0 {
			turn = append(turn, simworker.Write(flag+".held", ""), simworker.Await(flag+".go"))
		}
		livetest.Must(t, account.Script(task.name, turn))
	}
	return nil
}

// fleetNight is a night on three machines, whose tasks are pushed to a remote. The hub has three nodes.
type fleetNight struct {
	*night
	site   site
	hub    *hubRig
	remote *gitRemote
	began  time.Time
}

// newFleetNight takes the function that gives a home its workers.
func newFleetNight(s site, plan []nightTask, hire func(*night, *testing.T, *sandbox.Sandbox) (env []string)) *fleetNight {
	t, home := s.t, livetest.Sandbox(s.t)
	f := &fleetNight{night: castNight(t, home, plan), site: s, hub: s.newHub(ownCluster), remote: s.newRemote()}
	f.workplaces = map[bus.Machine]*cli{}
	for machine, box := range map[bus.Machine]*sandbox.Sandbox{sender: home, desk: livetest.Sandbox(t), rack: livetest.Sandbox(t)} {
		c := s.newCLI(string(machine), box, hire(f.night, t, box)...)
		config := filepath.Join(box.BusHome, "config.yaml")
		livetest.Put(t, config, livetest.Read(t, config)+fmt.Sprintf("repos: [%q]\n", box.Path("proj")))
		livetest.Put(t, box.Path(".gitconfig"), fmt.Sprintf("[user]\nname = %s\nemail = a@example.invalid\n", machine))
		c.launch(c.command("sh", "-ec", `git init -q proj; cd proj; git remote add origin "$0"; git fetch -q; git checkout -q main`, f.remote.url))().want(t, 0)
		f.hub.join(c, string(machine))
		f.workplaces[machine] = c
	}
	f.cli = f.workplaces[sender]
	t.Cleanup(f.end)
	t.Cleanup(s.host(f.cli).Wake)
	f.workplaces[desk].run(0, "accept", "--tasks", string(sender))
	f.workplaces[rack].run(0, "accept", "--tasks", string(sender))
	livetest.Poll(t, pollInterval, "the sender to hear of its grants", func() bool {
		members := query[[]bus.Member](f.cli, "machines")
		return len(slices.DeleteFunc(members, func(m bus.Member) bool { return m.State != bus.MachineOnline || !slices.Contains(m.TasksFrom, sender) })) == 2
	})
	f.writePlan("push: origin")
	return f
}

func (f *fleetNight) isHeld(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.actors[name].isHeld
}

// landed asks the remote for the ids of the tasks that it has.
func (f *fleetNight) landed() []string {
	return strings.Fields(f.git("--git-dir", f.remote.dir, "log", "--format=%(trailers:key=Ccbus-Task,valueonly)", "--first-parent", "main"))
}

func (f *fleetNight) isDone(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return f.tasks[name].State != bus.TaskDone })
}

func (f *fleetNight) note(format string, args ...any) {
	f.t.Helper()
	f.t.Logf("%3.0fs, %d landed: %s", time.Since(f.began).Seconds(), len(f.landed()), fmt.Sprintf(format, args...))
}

// pass runs the plan through the night. isHeld and letGo are for the workers of awaited tasks.
func (f *fleetNight) pass(isHeld func(name string) bool, letGo func(name string)) {
	laptop := f.site.host(f.cli)
	f.began = time.Now()
	f.startRun()
	f.until("the sender's first task has let another start", func() bool { return len(f.tasks) == len(f.plan) && f.tasks["metrics"].Attempts > 0 })

	laptop.Sleep()
	delete(f.workplaces, sender)
	before := f.landed()
	f.note("the sender sleeps")
	f.until("the worker that is to be cut off is in mid-turn", func() bool { return isHeld("backup") })
	f.cutOff(func() { letGo("backup") })
	f.until("both racers are in mid-turn", func() bool { return isHeld("left") && isHeld("right") })
	f.racePushes(func() { letGo("left"); letGo("right") })
	if slices.ContainsFunc(f.plan, func(task nightTask) bool { return task.fate&rebooted != 0 }) {
		host := f.site.host(f.workplaces[desk])
		f.until("the reboot", f.allAreHeld)
		f.reboot(desk, host.Crash)
		host.Wake()
		f.note("%s has rebooted", desk)
	}
	f.until("half of the tasks have landed during the sleep", func() bool {
		return f.isDone("restore", "left", "right") && 2*(len(f.landed())-len(before)) >= len(f.plan)
	})
	f.wantHandOvers(before)

	laptop.Wake()
	f.workplaces[sender] = f.cli
	f.note("the sender wakes")
	f.until("the end", nil)
	f.note("the run has ended")
	f.git("pull", "-q", "--ff-only")
	f.wantEachLandedOnce()
	f.wantEachWhereItWasSent()
}

// cutOff cuts the rack from everything while it works on the task backup, and kills the hub's leader meanwhile. That stays dead.
func (f *fleetNight) cutOff(letGo func()) {
	c := f.workplaces[rack]
	host, observer := f.site.host(c), f.hub.observe("watcher")
	host.Cut(hosts.Both)
	letGo()
	f.until("the cut holds up the work", func() bool { return f.tasks["backup"].State != bus.TaskWorking })
	id := string(f.tasks["backup"].TaskID)
	f.until("the desk has lost sight of the rack", func() bool {
		task, err := f.workplaces[desk].poller().Task(f.t.Context(), id)
		return err == nil && task.State == bus.TaskUnknown
	})
	f.note("%s is cut off, with backup %s", rack, f.tasks["backup"].State)

	leader := f.hub.leaderOf(observer, "CCBUS_HUB_TASKS")
	f.site.host(leader.machine).Crash()
	leader.kill()
	f.note("%s is killed, and %s leads", leader.name, f.hub.leaderOf(observer, "CCBUS_HUB_TASKS").name)
	if host.Dropped() == 0 || slices.Contains(f.landed(), id) || f.tasks["restore"].Attempts > 0 {
		f.t.Errorf("the cut has dropped %d packets and held up nothing: %+v\n%+v", host.Dropped(), f.tasks["backup"], f.tasks["restore"])
	}
	host.Mend()
}

// meetingHook holds a push until one from another host has come too. It notes each one's host, old commit and new commit.
const meetingHook = `#!/bin/sh
read old new ref
echo $old $new >>pushes/$REMOTE_ADDR
for i in $(seq 3000); do
	test $(ls pushes | wc -l) -ge 2 && exit
	sleep 0.1
done
exit 1
`

// racePushes has the remote take a push from each owner at the same time, both onto one commit.
func (f *fleetNight) racePushes(letGo func()) {
	hook, folder := filepath.Join(f.remote.dir, "hooks", "pre-receive"), filepath.Join(f.remote.dir, "pushes")
	livetest.Must(f.t, os.Mkdir(folder, 0o700))
	livetest.Put(f.t, hook+".new", meetingHook)
	livetest.Must(f.t, os.Chmod(hook+".new", 0o700))
	livetest.Must(f.t, os.Rename(hook+".new", hook))
	letGo()
	f.until("both racers have landed", func() bool { return f.isDone("left", "right") })

	var ontos []string
	history, winners := f.git("--git-dir", f.remote.dir, "rev-list", "main"), 0
	for _, machine := range []bus.Machine{desk, rack} {
		first := strings.Fields(livetest.Read(f.t, filepath.Join(folder, f.site.host(f.workplaces[machine]).IP)))
		if ontos = append(ontos, first[0]); strings.Contains(history, first[1]) {
			winners++
		}
	}
	if f.note("two hosts have pushed onto %.8q, and %d has won", ontos, winners); ontos[0] != ontos[1] || winners != 1 {
		f.t.Error("that was no race")
	}
}

// wantHandOvers requires that a task has landed during the sleep after one that another machine has landed during it.
func (f *fleetNight) wantHandOvers(before []string) {
	during := slices.DeleteFunc(f.landed(), func(id string) bool { return slices.Contains(before, id) })
	handOvers := 0
	for _, task := range f.plan {
		for _, name := range task.after {
			first, second := f.tasks[name], f.tasks[task.name]
			if first.Machine != second.Machine && slices.Contains(during, string(first.TaskID)) && slices.Contains(during, string(second.TaskID)) {
				handOvers++
			}
		}
	}
	if f.note("%d have landed during the sleep, with %d dependencies across machines", len(during), handOvers); handOvers == 0 {
		f.t.Error("that is too few")
	}
}

// wantEachWhereItWasSent asks git who has landed each task, and whether its work began from that of the tasks before it.
func (f *fleetNight) wantEachWhereItWasSent() {
	for _, task := range f.plan {
		view := f.tasks[task.name]
		by := bus.Machine(f.git("log", "-1", "--format=%cn", string(view.LandedAs)))
		if by != view.Machine || (by == sender) != (task.on == "") || task.on != "" && task.on != bus.AnyMachine && by != task.on {
			f.t.Errorf("%s was sent to %q, is said to be on %s, and was landed by %s", task.name, task.on, view.Machine, by)
		}
		for _, before := range task.after {
			f.git("merge-base", "--is-ancestor", string(f.tasks[before].LandedAs), string(view.LandedAs)+"^2")
		}
	}
}
