//go:build unix

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
)

// workshop is a daemon whose profiles run the simulated worker. The profile "late" runs the program of that name in bin, which is missing.
type workshop struct {
	*cli
	client  *bus.Client
	account simworker.Account
	// bin is the PATH, after ccbus's own folder.
	bin string
}

// newWorkshop runs some workers at once. They are headless unless tmux is among the programs.
func newWorkshop(t testing.TB, box *sandbox.Sandbox, workers int, programs ...string) *workshop {
	t.Helper()
	w := &workshop{account: simworker.Account(box.Path("account")), bin: box.Path("bin")}
	livetest.Must(t, os.Mkdir(w.bin, 0o700))
	for _, name := range append(programs, "git", "sleep", "yes", "head") {
		path, err := exec.LookPath(name)
		livetest.Must(t, err)
		livetest.Must(t, os.Symlink(path, filepath.Join(w.bin, name)))
	}
	w.cli = newCLI(t, box, "PATH="+w.bin, "GIT_CONFIG_NOSYSTEM=1")
	worker, err := simworker.Install(w.path, box.Home)
	livetest.Must(t, err)
	livetest.Put(t, box.Path(".gitconfig"), "[user]\nname = Tester\nemail = tester@localhost\n[init]\ndefaultBranch = main\n")
	livetest.Put(t, filepath.Join(box.BusHome, "config.yaml"), fmt.Sprintf(`agents:
  - {name: main, client: claude, command: %[1]q, dir: %[2]q, max: %[3]d}
  - {name: late, client: claude, command: %[4]q, dir: %[2]q}
`, worker, w.account, workers, filepath.Join(w.bin, filepath.Base(worker))))
	w.client = w.connect()
	return w
}

// story is a test in a repository of its own. Those that cost more run only with -long.
type story struct {
	name string
	long bool
	tell func(*project)
}

// tellAll runs stories at the same time, beside one daemon.
func tellAll(t *testing.T, stories []story) {
	t.Parallel()
	w := newWorkshop(t, livetest.Sandbox(t), 2*len(stories))
	for i, s := range stories {
		if !s.long || *long {
			t.Run(s.name, func(t *testing.T) {
				t.Parallel()
				s.tell(w.project(t, fmt.Sprint("s", i)))
			})
		}
	}
}

// project is a repository with one commit on main, which is checked out. Its folder is also what its tasks' names begin with.
type project struct {
	*workshop
	t    testing.TB
	ctx  context.Context
	repo string
}

func (w *workshop) project(t testing.TB, name string) *project {
	caller := bus.Caller{Name: "tester", Env: map[string]string{"PATH": binDir + ":" + w.bin}}
	p := &project{workshop: w, t: t, ctx: bus.WithCaller(t.Context(), caller), repo: w.box.Path(name)}
	p.gitIn(w.box.Home, "init", "--quiet", p.repo)
	p.commit("README", "A project.\n")
	return p
}

func (p *project) gitIn(dir string, args ...string) string {
	p.t.Helper()
	git := exec.CommandContext(p.ctx, "git", args...)
	git.Dir, git.Env = dir, p.env
	out, err := git.CombinedOutput()
	if err != nil {
		p.t.Fatalf("git %q: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (p *project) git(args ...string) string {
	p.t.Helper()
	return p.gitIn(p.repo, args...)
}

// commit is the user's own commit.
func (p *project) commit(file, text string) {
	livetest.Put(p.t, filepath.Join(p.repo, file), text)
	p.git("add", file)
	p.git("commit", "--quiet", "--message", "Write "+file)
}

// flag is the path of a file beside the repository, which a worker or a command waits for or writes.
func (p *project) flag(name string) string { return p.repo + "." + name }

// letGo raises the flag "go".
func (p *project) letGo() { livetest.Put(p.t, p.flag("go"), "") }

func (p *project) awaitFlag(flag string) {
	p.t.Helper()
	livetest.WaitFor(p.t, "the flag "+flag, func() bool { return livetest.Exists(p.flag(flag)) })
}

// work is a turn that commits a file, and then takes more steps.
func work(file string, then ...simworker.Step) simworker.Turn {
	return append(simworker.Turn{simworker.Write(file, "work"), simworker.Commit("Add " + file)}, then...)
}

// halt is the steps by which a worker raises the flag "halted", and waits for the flag "go".
func (p *project) halt() []simworker.Step {
	return []simworker.Step{simworker.Write(p.flag("halted"), ""), simworker.Await(p.flag("go"))}
}

// haltCommand is halt for a shell.
func (p *project) haltCommand() string {
	return fmt.Sprintf(": > %s; until test -e %s; do sleep 0.1; done", p.flag("halted"), p.flag("go"))
}

// job is a task of a project.
type job struct {
	*project
	name string
}

// add adds a task whose worker plays some turns. Its log is shown if the test fails.
func (p *project) add(spec bus.TaskSpec, turns ...simworker.Turn) job {
	p.t.Helper()
	spec.Name, spec.Prompt, spec.Repo = filepath.Base(p.repo)+spec.Name, cmp.Or(spec.Prompt, "Do the work."), p.repo
	if spec.Agents == nil {
		spec.Agents = []bus.AgentName{"main"}
	}
	livetest.Must(p.t, p.account.Script(spec.Name, turns...))
	_, err := p.client.AddTasks(p.ctx, bus.AddTasksRequest{Tasks: []bus.TaskSpec{spec}})
	livetest.Must(p.t, err)
	p.t.Cleanup(func() {
		if log, err := p.client.TaskLog(context.WithoutCancel(p.ctx), spec.Name); p.t.Failed() && err == nil {
			for _, entry := range log.Entries {
				p.t.Logf("%s %s %s: %s %.300q", entry.At.Format("04:05.000"), spec.Name, entry.State, entry.Text, entry.Output)
			}
			p.t.Logf("%s is %s: %s", spec.Name, log.Task.State, log.Task.Detail)
		}
	})
	return job{p, spec.Name}
}

func (j job) view() bus.Task {
	j.t.Helper()
	view, err := j.client.Task(j.ctx, j.name)
	livetest.Must(j.t, err)
	return view
}

func (j job) until(what string, holds func(bus.Task) bool) (view bus.Task) {
	j.t.Helper()
	livetest.Poll(j.t, pollInterval, what, func() bool {
		view = j.view()
		return holds(view) || view.State.Final()
	})
	if !holds(view) {
		j.t.Fatalf("it is %s before %s", view.State, what)
	}
	return view
}

// ends waits for the task's end, and requires a state and that no process is left.
func (j job) ends(state bus.TaskState) bus.Task {
	j.t.Helper()
	view := j.until("it is "+string(state), func(v bus.Task) bool { return v.State == state })
	if left := j.processes(); len(left) > 0 {
		j.t.Errorf("these are left: %q", left)
	}
	return view
}

func (j job) fails(reason bus.TaskReason, detail string) bus.Task {
	j.t.Helper()
	view := j.ends(bus.TaskFailed)
	if view.Reason != reason || !strings.Contains(string(view.Detail), detail) {
		j.t.Fatalf("it failed with %s (%s), want %s (%s)", view.Reason, view.Detail, reason, detail)
	}
	return view
}

// lands requires that the task is merged once, that main then has exactly these files beside README, and that no worktree is left.
func (j job) lands(files ...string) bus.Task {
	j.t.Helper()
	view := j.ends(bus.TaskDone)
	if merges := j.git("log", "--format=%H", "--grep=Ccbus-Task: "+string(view.TaskID), "main"); merges != string(view.LandedAs) || merges == "" {
		j.t.Errorf("it landed as %q, and main has the merges %q", view.LandedAs, merges)
	}
	j.has("main", files...)
	if left, _ := filepath.Glob(string(view.Worktree) + "*"); len(left) > 0 || strings.Contains(j.git("worktree", "list"), string(view.Worktree)) {
		j.t.Errorf("a worktree is left: %q\n%s", left, j.git("worktree", "list"))
	}
	return view
}

// has requires that a commit has exactly these files beside README.
func (p *project) has(commit string, files ...string) {
	p.t.Helper()
	if got, want := strings.Fields(p.git("ls-tree", "--name-only", commit)), slices.Sorted(slices.Values(append(files, "README"))); !slices.Equal(got, want) {
		p.t.Errorf("%s has %q, want %q", commit, got, want)
	}
}

func (j job) retry() {
	j.t.Helper()
	_, err := j.client.RetryTask(j.ctx, j.name)
	livetest.Must(j.t, err)
}

// wasTold requires that one of the worker's messages has a text.
func (j job) wasTold(text string) {
	j.t.Helper()
	if heard, err := j.account.Heard(j.name); !strings.Contains(strings.Join(heard, "\n"), text) {
		j.t.Errorf("the worker was not told %q, but %q (%v)", text, heard, err)
	}
}

// processes lists the command lines of those that work in one of the task's worktrees.
func (j job) processes() (lines []string) {
	worktree := string(j.view().Worktree)
	all, err := process.Processes()
	livetest.Must(j.t, err)
	for _, p := range all {
		if dir, _ := p.Cwd(); strings.HasPrefix(dir, worktree) {
			line, _ := p.Cmdline() // It may have ended since.
			lines = append(lines, line)
		}
	}
	return lines
}
