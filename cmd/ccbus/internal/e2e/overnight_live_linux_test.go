//go:build live

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/codextest"
	"github.com/ccbus/ccbus/adapters/rigs/copilottest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
)

// anyClaude are the profiles of the two accounts of Claude Code.
const anyClaude = "main,spare"

// shortNight starts Claude Code and Copilot CLI only once each, since they cost several times what Codex does.
var shortNight = []nightTask{
	{name: "schema", agents: "codex"},
	{name: "form", agents: "copilot"},
	{name: "api", agents: "main,codex", fate: limited | rebooted},
	{name: "store", agents: "codex", fate: rebooted, after: []string{"schema", "form"}},
	{name: "release", agents: "codex", fate: faulty, after: []string{"api", "store"}},
}

var wholeNight = []nightTask{
	{name: "schema", agents: anyClaude},
	{name: "config", agents: "codex"},
	{name: "logging", agents: "copilot"},
	{name: "users", agents: anyClaude, fate: crashed, after: []string{"schema"}},
	{name: "orders", agents: "codex", fate: crashed, after: []string{"schema", "config"}},
	{name: "metrics", agents: "copilot", fate: crashed, after: []string{"logging"}},
	{name: "auth", agents: anyClaude, fate: idle, after: []string{"schema"}},
	{name: "cache", agents: "copilot", fate: untidy, after: []string{"config"}},
	{name: "api", agents: anyClaude, fate: limited, after: []string{"users"}},
	{name: "queue", agents: "codex", fate: faulty, after: []string{"config"}},
	{name: "routes", agents: "copilot", after: []string{"auth"}},
	{name: "admin", agents: anyClaude, losesTo: "routes", after: []string{"auth"}},
	{name: "search", agents: anyClaude, fate: rebooted, after: []string{"api"}},
	{name: "mailer", agents: "codex", fate: rebooted, after: []string{"queue"}},
	{name: "export", agents: "copilot", fate: rebooted, after: []string{"orders", "cache"}},
	{name: "billing", agents: "codex", fate: idle, after: []string{"api", "orders"}},
	{name: "audit", agents: anyClaude, fate: untidy, after: []string{"api", "metrics"}},
	{name: "import", agents: "copilot", fate: faulty, after: []string{"api"}},
	{name: "menu", agents: anyClaude, after: []string{"search"}},
	{name: "theme", agents: "codex", losesTo: "menu", after: []string{"search"}},
	{name: "reports", agents: "copilot", after: []string{"export", "billing"}},
	{name: "manual", agents: anyClaude, fate: faulty, after: []string{"admin", "mailer"}},
	{name: "deploy", agents: "codex", after: []string{"audit", "import", "theme"}},
	{name: "release", agents: anyClaude, after: []string{"reports", "manual", "deploy", "menu", "routes"}},
}

// With one `ccbus run`, run again after a reboot, and no other help, each task of a plan lands once.
func TestLiveOvernight(t *testing.T) {
	t.Parallel()
	plan := shortNight
	if *long {
		plan = wholeNight
	}
	n := newNight(t, plan)
	n.startRun()
	n.until("the reboot", n.allAreHeld)
	n.reboot("", n.killAll)
	n.startRun()
	n.until("the end", nil)
	n.wantEachLandedOnce()
	n.wantEachFateMet()
}

// night is a repository, the real clients and a plan.
type night struct {
	*cli
	cast
	plan []nightTask
	repo string
	// workplaces are the machines that are awake, by their names on a hub.
	workplaces map[bus.Machine]*cli
	// ended gets the outcome of `ccbus run`.
	ended <-chan outcome
	// tasks are as they were last seen, by name. changedAt is when any last changed.
	tasks     map[string]bus.Task
	changedAt time.Time
	// cutSessions has the session that each task had when its worker was killed.
	cutSessions map[string]bus.SessionID

	random       *rand.Rand
	killsDaemons bool
	nextKill     time.Time
	daemonKills  int
}

func newNight(t *testing.T, plan []nightTask) *night {
	box := livetest.Sandbox(t)
	n := castNight(t, box, plan)
	n.cli = newCLI(t, box, n.hireClients(t, box)...)
	n.workplaces, n.killsDaemons = map[bus.Machine]*cli{"": n.cli}, *long
	t.Cleanup(n.end)
	n.git("checkout", "-q", "-b", "main")
	n.git("commit", "-q", "--allow-empty", "-m", "Begin")
	n.writePlan("merge: true")
	return n
}

// castNight returns a night that has its agents, and no machine yet. box is the home of whoever runs the plan.
func castNight(t *testing.T, box *sandbox.Sandbox, plan []nightTask) *night {
	n := &night{
		cast: cast{actors: map[string]*actor{}, never: livetest.NewGate(t, box)},
		plan: plan, repo: box.Path("proj"), tasks: map[string]bus.Task{}, cutSessions: map[string]bus.SessionID{}, random: rand.New(rand.NewPCG(*accidentSeed, 0)),
	}
	for _, task := range plan {
		a := &actor{nightTask: task}
		if n.actors[task.name] = a; task.losesTo != "" {
			winner := n.actors[task.losesTo]
			a.rival, a.shared, a.gate = winner, task.name+".list", livetest.NewGate(t, box)
			winner.rival, winner.shared, winner.gate = a, a.shared, livetest.NewGate(t, box)
		} else if task.fate&awaited != 0 {
			a.gate = livetest.NewGate(t, box)
		}
	}
	return n
}

// hireClients sets up the real clients and their profiles in a home, with the cast as their models. It returns the variables that they need.
func (n *night) hireClients(t *testing.T, box *sandbox.Sandbox) (env []string) {
	main, codex, copilot := claudetest.NewIn(t, box), codextest.New(t, box), copilottest.New(t, box)
	spare, spareModel := main.Account(".claude-spare"), claudetest.NewModel(t)
	codex.Sandbox("workspace-write")
	for profile, model := range map[string]*claudetest.Model{"main": main.Model, "spare": spareModel} {
		model.Route(func(r claudetest.Request) (claudetest.Reply, bool) {
			m := n.move(profile, r.Text)
			if m.limit {
				return claudetest.UsageLimit(time.Now().Add(3 * time.Hour)), true
			} else if m.command != "" {
				return claudetest.Bash(m.command), true
			}
			return claudetest.Text("done").After(m.gate), true
		})
	}
	play := func(profile string, shell func(string) openaimock.Reply) func(string) openaimock.Reply {
		return func(conversation string) openaimock.Reply {
			m := n.move(profile, conversation)
			if m.command != "" {
				return shell(m.command)
			}
			return openaimock.Text("done").After(m.gate)
		}
	}
	codex.Model.Route(play("codex", codextest.Shell))
	copilot.Model.Route(play("copilot", copilottest.Shell))

	livetest.Put(t, box.Path("ccbus", "config.yaml"), fmt.Sprintf(`agents:
  - {name: main, client: claude, args: [--permission-mode, acceptEdits]}
  - {name: spare, client: claude, args: [--permission-mode, acceptEdits], dir: %q, env: ["ANTHROPIC_BASE_URL=%s"]}
  - {name: codex, client: codex}
  - {name: copilot, client: copilot, args: [--allow-all-tools]}
`, spare.ConfigDir, spareModel.URL))
	livetest.Put(t, box.Path(".gitconfig"), "[user]\nname = A\nemail = a@example.invalid\n")
	return slices.Concat(codex.Env(), copilot.Env(), main.Env(claudetest.Options{}))
}

// writePlan takes the key by which the tasks land.
func (n *night) writePlan(landing string) {
	text := fmt.Sprintf("defaults:\n  repo: %q\n  %s\n  check: %q\ntasks:\n", n.repo, landing,
		`if git grep -q -e '^broken' -e '^<<<<<<<'; then echo a-file-''is-broken; exit 1; fi`)
	for _, task := range n.plan {
		text += fmt.Sprintf("  - {name: %s, prompt: 'Do night-task:%[1]s.', agents: [%s], after: [%s], on: [%s]}\n", task.name, task.agents, strings.Join(task.after, ", "), task.on)
	}
	livetest.Put(n.t, n.box.Path("plan.yaml"), text)
}

func (n *night) git(args ...string) string {
	n.t.Helper()
	return strings.TrimSpace(n.launch(n.command("git", append([]string{"-C", n.repo}, args...)...))().want(n.t, 0))
}

// startRun starts `ccbus run`.
func (n *night) startRun() {
	cmd := exec.CommandContext(n.t.Context(), n.path, "run", n.box.Path("plan.yaml"))
	cmd.Dir, cmd.Env, cmd.WaitDelay = n.box.Home, n.env, time.Second
	wait, ended := n.launch(cmd), make(chan outcome, 1)
	go func() { ended <- wait() }()
	n.ended = ended
}

// until brings on the night's accidents until enough returns true. If that is nil, it waits for `ccbus run` to succeed.
func (n *night) until(what string, enough func() bool) {
	n.t.Helper()
	for n.changedAt = time.Now(); enough == nil || !enough(); {
		select {
		case o := <-n.ended:
			if o.want(n.t, 0); strings.Contains(strings.ToLower(o.stderr), "warning") {
				n.t.Errorf("it has warned of a set-up that works: %s", o.stderr)
			}
			if enough != nil {
				n.t.Fatalf("the run has ended before %s", what)
			}
			return
		case <-time.After(3 * pollInterval):
		}
		for machine, c := range n.workplaces {
			n.look(machine, c)
		}
		if time.Since(n.changedAt) > time.Duration(len(n.workplaces))*livetest.Timeout {
			n.t.Fatalf("no task has moved for a long time, before %s", what)
		}
	}
}

// look reads a machine's own tasks and acts on them, unless its daemon is away. It starts none for whoever runs the plan.
func (n *night) look(machine bus.Machine, c *cli) {
	ctx, cancel := context.WithTimeout(n.t.Context(), 10*time.Second)
	defer cancel()
	client, err := bus.Connect(ctx, bus.Options{Home: c.box.BusHome, NoStart: c == n.cli, Command: c.path, Env: c.env})
	if err != nil {
		return
	}
	defer client.Close()
	tasks, _ := client.Tasks(ctx, bus.TasksRequest{All: true, Machine: machine}) // The next look tries again.
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, task := range tasks {
		if task.NeedsPerson || task.State == bus.TaskFailed {
			n.t.Fatalf("%s needs help: %s", task.Name, task.Detail)
		}
		if task.Revision != n.tasks[task.Name].Revision {
			n.tasks[task.Name], n.changedAt = task, time.Now()
		}
		switch a := n.actors[task.Name]; {
		case a.losesTo != "" && n.tasks[a.losesTo].State == bus.TaskDone, a.rival != nil && a.losesTo == "" && a.rival.began:
			a.gate.Open()
		case a.fate&crashed != 0 && a.isHeld && !a.wasCut:
			if s, err := client.Get(ctx, string(task.SessionID)); err == nil && s.PID != nil && s.ExecutionState == bus.Running {
				a.wasCut, n.cutSessions[a.name] = syscall.Kill(*s.PID, syscall.SIGKILL) == nil, task.SessionID
			}
		}
	}
	if n.killsDaemons && time.Now().After(n.nextKill) {
		if status, err := client.Status(ctx); err == nil && len(tasks) > 0 && syscall.Kill(status.PID, syscall.SIGKILL) == nil {
			n.daemonKills, n.nextKill = n.daemonKills+1, time.Now().Add(time.Duration(n.random.Int64N(int64(12*time.Second))))
		}
	}
}

// allAreHeld reports whether each worker that the reboot must cut off is in mid-turn.
func (n *night) allAreHeld() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return !slices.ContainsFunc(n.plan, func(task nightTask) bool { return task.fate&rebooted != 0 && !n.actors[task.name].isHeld })
}

// reboot takes the function that ends all of a machine's processes.
func (n *night) reboot(machine bus.Machine, killAll func()) {
	c := n.workplaces[machine]
	n.look(machine, c)
	c.wantMarkedServers()
	killAll()
	livetest.Must(n.t, os.RemoveAll(c.box.RuntimeDir))
	livetest.Must(n.t, os.Mkdir(c.box.RuntimeDir, 0o700))
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, a := range n.actors {
		if a.isHeld = false; a.fate&rebooted != 0 {
			a.wasCut, n.cutSessions[a.name] = true, n.tasks[a.name].SessionID
		}
	}
}

// killAll kills the processes that have the sandbox as their home, which only the test's descendants do. It
// stops them all first, so that none sees the end of another.
func (c *cli) killAll() {
	ours := func() (pids []int) {
		all, err := process.Processes()
		livetest.Must(c.t, err)
		for _, p := range all {
			if env, _ := p.Environ(); slices.Contains(env, "HOME="+c.box.Home) { // A process that has ended has no variables.
				pids = append(pids, int(p.Pid))
			}
		}
		return pids
	}
	signal := func(pids []int, s syscall.Signal) bool {
		for _, pid := range pids {
			_ = syscall.Kill(pid, s) // It may have ended.
		}
		return len(pids) == 0
	}
	var stopped []int
	livetest.WaitFor(c.t, "all processes to stop", func() bool {
		running := slices.DeleteFunc(ours(), func(pid int) bool { return slices.Contains(stopped, pid) })
		stopped = append(stopped, running...)
		return signal(running, syscall.SIGSTOP)
	})
	livetest.WaitFor(c.t, "all processes to end", func() bool { return signal(ours(), syscall.SIGKILL) })
}

// end leaves no process, and shows the story and the screen of each task that is not done.
func (n *night) end() {
	defer n.killAll()
	ctx, cancel := context.WithTimeout(context.Background(), 40*time.Second)
	defer cancel()
	for name, task := range n.tasks {
		if !n.t.Failed() || task.State == bus.TaskDone {
			continue
		}
		if n.t.Logf("%s is %s on %s: %s", name, task.State, task.Machine, task.Detail); len(task.History) < 2 {
			continue
		}
		c := cmp.Or(n.workplaces[task.Machine], n.cli)
		sockets, _ := filepath.Glob(filepath.Join(c.box.RuntimeDir, "ccbus-*", "tmux-*"))
		for _, args := range [][]string{{"task", "log", name}, {"show", string(task.SessionID)}} {
			cmd := exec.CommandContext(ctx, c.path, args...)
			cmd.Env = c.env
			out, _ := cmd.CombinedOutput() // The output has any error.
			n.t.Logf("%s", out)
		}
		for _, socket := range sockets {
			screen, _ := exec.CommandContext(ctx, "tmux", "-S", socket, "capture-pane", "-p", "-t", name+"-*:").Output() // It may have no worker.
			n.t.Logf("%s", bytes.TrimSpace(screen))
		}
	}
}

// wantEachLandedOnce asks git, and takes from ccbus only the tasks' ids.
func (n *night) wantEachLandedOnce() {
	for _, task := range query[[]bus.Task](n.cli, "task", "ls", "--all") {
		n.tasks[task.Name] = task
	}
	landings := strings.Fields(n.git("log", "--reverse", "--format=%(trailers:key=Ccbus-Task,valueonly)", "--merges", "--topo-order", "main"))
	if own := n.git("rev-list", "--count", "--first-parent", "main"); len(landings) != len(n.plan) || own != fmt.Sprint(len(n.plan)+1) {
		n.t.Errorf("main has %d landings, and %s commits of its own", len(landings), own)
	}
	files := map[string]string{}
	for _, task := range n.plan {
		view := n.tasks[task.name]
		at := slices.Index(landings, string(view.TaskID))
		if at < 0 || view.State != bus.TaskDone || livetest.Exists(string(view.Worktree)) {
			n.t.Errorf("%s has landed at %d: %+v", task.name, at, view)
		}
		for _, before := range task.after {
			if slices.Index(landings, string(n.tasks[before].TaskID)) > at {
				n.t.Errorf("%s has landed before %s", task.name, before)
			}
		}
		if files[task.name+".txt"] = task.name; task.losesTo != "" {
			files[task.name+".list"] = task.losesTo + " " + task.name
		}
	}
	for _, file := range strings.Fields(n.git("ls-tree", "-r", "--name-only", "main")) {
		if content := n.git("show", "main:"+file); content != files[file] {
			n.t.Errorf("%s has %q", file, content)
		}
		delete(files, file)
	}
	// No commit of main's own has had what the check refuses.
	unchecked := n.git("log", "--format=%h", "--first-parent", "-G^(broken|<<<<<<<)", "main")
	if status := n.git("status", "--porcelain"); len(files) > 0 || status+unchecked != "" {
		n.t.Errorf("main lacks %q; the checkout has %q; unchecked: %q", files, status, unchecked)
	}
}

// wantEachFateMet requires that the accidents have really happened.
func (n *night) wantEachFateMet() {
	n.mu.Lock()
	defer n.mu.Unlock()
	landedBy := map[bus.Text]int{}
	for name, a := range n.actors {
		task, met := n.tasks[name], true
		landedBy[task.Agent]++
		for f, complaint := range complaints {
			met = met && (a.fate&f == 0 || slices.Contains(a.told, complaint) && task.Rounds > 0)
		}
		met = met && (a.losesTo == "" || slices.Contains(a.told, conflictComplaint) && task.Rounds > 0)
		met = met && (a.fate&limited == 0 || n.isLimited && task.Agent != "main" && task.Attempts > 1)
		met = met && (a.fate&(crashed|rebooted) == 0 || a.wasCut && a.wasToldAgain && task.Attempts > 1)
		// A session is resumed, unless a limit has it replaced.
		met = met && (!a.wasCut || task.SessionID == n.cutSessions[name] || a.fate&crashed != 0 && task.Agent == "spare")
		if !met {
			n.t.Errorf("%s has not met its fate: %+v\n%s", name, *a, n.run(0, "task", "log", name))
		}
	}
	if n.t.Logf("landed by %v, through %d kills of the daemon", landedBy, n.daemonKills); n.killsDaemons && (n.daemonKills < 2 || len(landedBy) < 4) {
		n.t.Error("that is too few")
	}
}
