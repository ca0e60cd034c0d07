package render

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clipperhouse/displaywidth"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func adviceByName(t bus.Task) string { return TaskAdvice(t, func(t bus.Task) string { return t.Name }) }

func board(width, height int, tasks []bus.Task, warnings ...string) string {
	var out strings.Builder
	TaskBoard(&display.Screen{Raw: &out, Terminal: true, Size: func() (int, int) { return width, height }}, tasks, warnings, adviceByName)
	return out.String()
}

// manyTasks has the ones that matter at its end.
func manyTasks() []bus.Task {
	tasks := make([]bus.Task, 200)
	for i := range tasks {
		tasks[i] = bus.Task{TaskID: bus.TaskID(fmt.Sprint(i)), Name: fmt.Sprint("job-", i), State: bus.TaskDone, Base: "main", LandedAs: "4be1f07a9c33d0"}
	}
	tasks[196].State, tasks[196].Detail = bus.TaskPending, "waits for a free worker"
	tasks[197].State, tasks[197].Agent = bus.TaskWorking, "main"
	tasks[198].State, tasks[198].Reason, tasks[198].Rounds = bus.TaskFailed, bus.TaskCheckFailed, 3
	tasks[199].State, tasks[199].NeedsPerson, tasks[199].Detail = bus.TaskWorking, true, "asks 日本語; run `ccbus attach job-199`"
	return tasks
}

func TestABoardShowsTheTasksThatMatterFirst(t *testing.T) {
	wantText(t, strings.ReplaceAll(board(120, 12, manyTasks(), "The folder is not trusted."), "`", "'"), `
200 tasks: 1 pending, 2 working, 196 done, 1 failed. Ctrl-C leaves them running.
NAME     STATE                  AGENT  ROUNDS  DETAIL
job-0    done                                  landed on main as 4be1f07a9c
job-196  pending                               waits for a free worker
job-197  working                main
job-198  failed (check_failed)         3
job-199  working (needs you)                   asks 日本語; run 'ccbus attach job-199'
and 195 more
job-199: asks 日本語; run 'ccbus attach job-199'.
job-198: 'ccbus task log job-198' shows what happened, and 'ccbus task retry job-198' goes on from its work.
Warning: The folder is not trusted.
`)
}

func TestABoardFitsAnyTerminal(t *testing.T) {
	for _, tasks := range [][]bus.Task{manyTasks(), manyTasks()[197:]} {
		for _, width := range []int{20, 40, 80, 200} {
			for _, height := range []int{1, 2, 3, 5, 10, 24, 250} {
				text := board(width, height, tasks, strings.Repeat("A long warning. ", 40))
				lines := strings.Split(text, "\n")
				if len(lines) > height || height >= 24 && !strings.Contains(text, "job-199  ") {
					t.Errorf("at %d by %d:\n%s", width, height, text)
				}
				for _, line := range lines {
					if displaywidth.String(line) > width {
						t.Errorf("at %d by %d: %q", width, height, line)
					}
				}
			}
		}
	}
}

func TestStepsAreNeitherRepeatedNorLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var history []bus.TaskChange
		for i, state := range []bus.TaskState{bus.TaskPending, bus.TaskWorking, bus.TaskChecking, bus.TaskWorking, bus.TaskChecking, bus.TaskFailed} {
			history = append(history, bus.TaskChange{At: fromNow(time.Duration(i/2) * time.Second), State: state})
		}
		view := func(from, to int, detail bus.Text) bus.Task {
			return bus.Task{Name: "api", State: history[to-1].State, Detail: detail, History: history[from:to]}
		}
		for want, views := range map[string][2]bus.Task{
			"checking|":                         {{}, view(0, 3, "")},
			"":                                  {view(0, 3, "runs"), view(0, 3, "runs")},
			"|":                                 {view(0, 3, "runs"), view(0, 3, "")},
			"pending  b|":                       {view(0, 1, "a"), view(0, 1, "b")},
			"checking|working|":                 {view(0, 2, ""), view(0, 4, "")},
			"working|checking|failed  the end|": {view(0, 3, ""), view(2, 6, "the end")},
			"checking|failed|":                  {view(0, 2, ""), view(4, 6, "")},
		} {
			var got string
			for line := range strings.Lines(onTerminal(80, func(out *display.Screen) { TaskSteps(out, views[0], views[1]) })) {
				got += strings.TrimSpace(line[len("00:00:00  api"):]) + "|"
			}
			if got != strings.TrimPrefix(want, "|") {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	})
}

func TestEachTaskThatDoesNotGoOnHasItsNextCommand(t *testing.T) {
	for want, task := range map[string]bus.Task{
		"task log a":    {State: bus.TaskFailed, IsPaused: true},
		"task rm a":     {State: bus.TaskCancelled},
		"task cancel a": {State: bus.TaskPending, IsBlocked: true},
		"task retry a":  {State: bus.TaskLanding, NeedsPerson: true},
		"task resume a": {State: bus.TaskPending, IsPaused: true},
	} {
		if task.Name = "a"; !strings.Contains(adviceByName(task), "`ccbus "+want+"`") {
			t.Errorf("%+v: %q lacks %q", task, adviceByName(task), want)
		}
	}
	if got := adviceByName(bus.Task{State: bus.TaskDone, IsPaused: true}) + adviceByName(bus.Task{State: bus.TaskWorking}); got != "" {
		t.Errorf("needless advice: %s", got)
	}
}

func TestATasksTextIsNeverObeyed(t *testing.T) {
	const text = "a\x1b]0;title\a\rb\u202e\u009b2J\xff"
	task := bus.Task{TaskID: "1", Name: text, Repo: text, Base: text, Branch: text, Worktree: text, State: bus.TaskWorking, NeedsPerson: true, Detail: text, After: []string{text}, Agent: text, Reply: text}
	spec := bus.TaskSpec{Prompt: text, Setup: text, Check: text, Then: text, Push: text}
	shown := board(200, 24, []bus.Task{task, {TaskID: "2"}}, text) + onTerminal(200, func(out *display.Screen) {
		TaskFields(out, task, adviceByName(task))
		TaskSteps(out, bus.Task{}, task)
		PlanTable(out, []bus.TaskSpec{spec}, []bus.Task{task})
		TaskLog(out, bus.TaskLog{Task: task, Spec: spec, Entries: []bus.TaskEntry{{Text: text, Output: "one\r\n\ttwo  spaces\n" + text}}})
	})
	if strings.ContainsFunc(shown, func(r rune) bool { return display.Acts(r) && r != '\n' && r != '\t' }) ||
		!strings.Contains(shown, "    | one\n    | \ttwo  spaces\n    | a␛]0;title␇␍b") {
		t.Errorf("%q", shown)
	}
}

func TestATableNamesMachinesIfATaskIsAnothers(t *testing.T) {
	tasks := []bus.Task{
		{Name: "api", Machine: "home", Repo: "/a", RemoteURL: "ssh://git/shop", State: bus.TaskWorking},
		{Name: "web", Machine: "desk", IsRemote: true, Repo: "/b", RemoteURL: "ssh://git/shop", State: bus.TaskUnknown},
	}
	wantText(t, onTerminal(80, func(out *display.Screen) { TaskTable(out, tasks[:1]); TaskTable(out, tasks) })+TaskCounts(tasks)+"\n", `
NAME  STATE
api   working
NAME  MACHINE  STATE
api   home     working
web   desk     unknown
2 tasks: 1 working, 1 unknown
`)
}

func TestTheWordsForAnotherMachinesTask(t *testing.T) {
	lost := bus.Task{Name: "api", IsRemote: true, State: bus.TaskFailed, Reason: bus.TaskLost, Detail: "its owner has left"}
	wantText(t, adviceByName(lost), "`ccbus task retry api --on MACHINE` starts it again, and `ccbus task rm api` forgets it")
	wantText(t, adviceByName(bus.Task{Name: "api", IsRemote: true, State: bus.TaskCancelled}), "")
	pushed := bus.Task{IsRemote: true, State: bus.TaskDone, Base: "main", RemoteURL: "https://host/app", LandedAs: "4be1f07a9c33d0"}
	wantText(t, taskDetail(pushed), "landed on the remote's main as 4be1f07a9c")
}
