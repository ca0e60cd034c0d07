package commands

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

var taskCommands = group{taskCommand, runCommand, attachCommand}

func taskCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "task add|ls|show|log|wait|cancel|retry|rm|pause|resume"
	cmd.Short = "Have a worker do something, and see it checked and merged"
	cmd.Long = `A task is an instruction that ccbus sees through to a checked commit. It has its own
branch, worktree and worker. See docs/tasks.md.`
	cmd.Example = `  ccbus task add api "Add the endpoint" --check 'go test ./...' --merge
  ccbus task wait api`
	group{
		taskAddCommand, taskListCommand, taskShowCommand, taskLogCommand, taskWaitCommand,
		taskCancelCommand, taskRetryCommand, taskRemoveCommand, taskPauseCommand, taskResumeCommand,
	}.addTo(a, cmd, "")
	cmd.RunE = func(*cobra.Command, []string) error {
		return cli.BadCall("task takes one of add, ls, show, log, wait, cancel, retry, rm, pause and resume")
	}
}

func taskAddCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "add NAME [TEXT]"
	cmd.Short = "Store a task, which starts when a worker is free"
	cmd.Long = `Store a task on disk, and print it. The instruction comes from stdin if TEXT is - or
left out. The same name and definition again give the same task; another definition
exits 2. Without --merge or --push the work stays on the branch "ccbus/NAME".

What is sure to stop a worker is told at once on stderr, with --json as {warnings}.
JSON: the task.`
	cmd.Example = `  ccbus task add api "Add the endpoint" --check 'go test ./...' --merge
  ccbus task add web --after api --merge < web.md`

	request := bus.AddTasksRequest{Tasks: make([]bus.TaskSpec, 1)}
	spec := &request.Tasks[0]
	cli.TaskFlags(cmd, spec)
	cmd.Flags().BoolVar(&request.Notify, "notify", false, "give the calling session a notice when the task is final")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		spec.Name = args[0]
		spec.Prompt, err = a.Body(cmd.Context(), args[1:])
		return err
	}
	cmd.RunE = a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
		added, err := client.AddTasks(ctx, request)
		if err != nil {
			return err
		}
		a.Warn(added.Warnings)
		return cli.Show(a, added.Tasks[0], nil, func(out *display.Screen, t bus.Task) {
			v := newAdviser(ctx, a, client)
			if v.line(out, t); a.Stderr.Terminal && !t.State.Final() {
				a.Note("`ccbus task wait %s` shows its progress.", v.handle(t))
			}
		})
	})
}

func taskListCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "ls"
	cmd.Short = "List the tasks of every repository and machine"
	cmd.Long = `List the tasks of every repository and machine, in the order in which they were added.
While the hub is out of reach, a warning on stderr says that the list is partial; with
--json that is {warnings}. JSON: an array of tasks.`
	cmd.Example = `  ccbus task ls
  ccbus task ls --machine desk`

	var request bus.TasksRequest
	cmd.Flags().BoolVar(&request.All, "all", false, "include those that were done or cancelled more than a day ago")
	cmd.Flags().StringVar((*string)(&request.Machine), "machine", "", "only those that this `machine` owns")
	cmd.RunE = a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
		list, err := client.TaskList(ctx, request)
		defer a.Warn(list.Warnings)
		none := "There is no task to list. `ccbus task add NAME TEXT` adds one."
		if len(list.Warnings) > 0 {
			none = "No task is known here."
		}
		return cli.Show(a, list.Tasks, err, cli.OrNote(a, newAdviser(ctx, a, client).table, none))
	})
}

var completeAnyTask = cli.CompleteTasks(func(bus.Task) bool { return true })

func taskShowCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "show NAME"
	cmd.Short = "Show one task"
	cmd.Long = `Show one task, with its worker's last reply. NAME@MACHINE names another machine's,
which has no detail and no reply unless it was added here. JSON: the task.`
	cmd.Example = "  ccbus task show api"
	cmd.ValidArgsFunction = completeAnyTask
	cmd.RunE = a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
		task, err := client.Task(ctx, args[0])
		return cli.Show(a, task, err, func(out *display.Screen, t bus.Task) {
			render.TaskFields(out, t, newAdviser(ctx, a, client).advice(t))
		})
	})
}

func taskLogCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "log NAME"
	cmd.Short = "Show a task's history, with the output of its checks"
	cmd.Long = `Show what was asked of a task and what has happened to it, with the last 16 KiB of
each command's output. JSON: {task, spec, entries}, and an entry is {at, state, text, output}.`
	cmd.Example = "  ccbus task log api"
	cmd.ValidArgsFunction = completeAnyTask
	cmd.RunE = a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
		log, err := client.TaskLog(ctx, args[0])
		return cli.Show(a, log, err, func(out *display.Screen, log bus.TaskLog) {
			render.TaskLog(out, log)
			newAdviser(ctx, a, client).advise(log.Task)
		})
	})
}

func taskWaitCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "wait [NAME...]"
	cmd.Short = "Wait until tasks are final, and show their progress"
	cmd.Long = `Wait until tasks are final. A terminal shows a live table, and a pipe gets a line for
each change. Exit 0 means that all are done; 3 that all are final and one is not done;
4 that the wait ended early. A task that comes after a failed or cancelled one counts
as final. Ctrl-C leaves the tasks running. JSON: an array of tasks, on 3 and 4 too.`
	cmd.Example = `  ccbus task wait api web
  ccbus task wait --all --timeout 8h --return-on-waiting`

	var request bus.WaitTasksRequest
	selectTasks(cmd, &request.TaskSelection, `wait for all in "ccbus task ls" that this machine owns or has sent`)
	waitFlags(cmd, &request)
	cmd.ValidArgsFunction = completeAnyTask
	cmd.RunE = a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
		return awaitTasks(ctx, a, client, request, bus.AddedTasks{})
	})
}

func waitFlags(cmd *cobra.Command, request *bus.WaitTasksRequest) {
	cli.TimeoutFlag(cmd, &request.Timeout, "the wait")
	cmd.Flags().BoolVar(&request.ReturnOnWaiting, "return-on-waiting", false, "end the wait, with exit 4, when a person is needed")
}

// selectTasks has a command take either names or --all.
func selectTasks(cmd *cobra.Command, into *bus.TaskSelection, usage string) {
	cmd.Flags().BoolVar(&into.All, "all", false, usage)
	cmd.PreRunE = func(_ *cobra.Command, names []string) error {
		if into.Tasks = names; into.All == (len(names) > 0) {
			return cli.BadCall("give either the names of tasks or --all")
		}
		return nil
	}
}

func taskCancelCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "cancel NAME"
	cmd.Short = "Stop a task's worker, and keep its work"
	cmd.Long = `Stop a task's worker and commands, and wait until they have ended. Its branch and
worktree stay. A task that is done exits 5. JSON: the task.`
	cmd.Example = "  ccbus task cancel api"
	cmd.ValidArgsFunction = cli.CompleteTasks(func(t bus.Task) bool { return !t.State.Final() })
	cmd.RunE = changeTask(a, (*bus.Client).CancelTask)
}

func taskRetryCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "retry NAME"
	cmd.Short = "Have a failed or cancelled task go on from its work"
	cmd.Long = `Have a failed or cancelled task go on from its work, with its rounds and budgets anew.
A task that needs a person tries again at once. With --on, a task that was added with --on
starts again from the base on another machine, and still lands only once. JSON: the task.`
	cmd.Example = `  ccbus task retry api
  ccbus task retry api --on desk`

	var on []bus.Machine
	cli.OnFlag(cmd, &on, "start it again on one of these machines, or on any that takes your tasks")
	cmd.ValidArgsFunction = cli.CompleteTasks(func(t bus.Task) bool { return t.NeedsPerson || t.State.Final() && t.State != bus.TaskDone })
	cmd.RunE = changeTask(a, func(client *bus.Client, ctx context.Context, task string) (bus.Task, error) {
		return client.RetryTaskOn(ctx, task, on...)
	})
}

func changeTask(a *cli.App, change func(*bus.Client, context.Context, string) (bus.Task, error)) cli.RunE {
	return a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
		task, err := change(client, ctx, args[0])
		return cli.Show(a, task, err, newAdviser(ctx, a, client).line)
	})
}

func taskRemoveCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "rm NAME"
	cmd.Short = "Forget a final task"
	cmd.Long = `Forget a final task. Its branch and worktree stay, unless all in them has landed.
A task that is not final exits 5. JSON: the task as it last was.`
	cmd.Example = "  ccbus task rm api"
	cmd.ValidArgsFunction = cli.CompleteTasks(func(t bus.Task) bool { return t.State.Final() })
	cmd.RunE = cli.CallWithArg(a, (*bus.Client).RemoveTask, func(out *display.Screen, t bus.Task) {
		out.Line(display.Plain.Format("Removed %s.", t.Name))
		if t.Attempts > 0 && t.LandedAs == "" {
			a.Note("Work that has not landed stays on the branch %s.", t.Branch)
		}
		if _, err := os.Stat(string(t.Worktree)); err == nil {
			a.Note("Its worktree stays in %s. To use the name again, run `git worktree remove` on that, and delete the branch.", t.Worktree)
		}
	})
}

func taskPauseCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "pause [NAME...]"
	cmd.Short = "Have tasks start and land nothing more"
	cmd.Long = "Have tasks start and land nothing more. Their open turns go on to their end. JSON: an array of tasks."
	cmd.Example = "  ccbus task pause --all"
	cmd.ValidArgsFunction = cli.CompleteTasks(func(t bus.Task) bool { return !t.State.Final() && !t.IsPaused })
	changeTasks(a, cmd, "pause", (*bus.Client).PauseTasks)
}

func taskResumeCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "resume [NAME...]"
	cmd.Short = "Let paused tasks go on"
	cmd.Long = "Let paused tasks go on. JSON: an array of tasks."
	cmd.Example = "  ccbus task resume --all"
	cmd.ValidArgsFunction = cli.CompleteTasks(func(t bus.Task) bool { return t.IsPaused })
	changeTasks(a, cmd, "resume", (*bus.Client).ResumeTasks)
}

func changeTasks(a *cli.App, cmd *cobra.Command, verb string, change func(*bus.Client, context.Context, bus.TaskSelection) ([]bus.Task, error)) {
	var selection bus.TaskSelection
	selectTasks(cmd, &selection, verb+" all that this machine owns or has sent")
	cmd.RunE = a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
		tasks, err := change(client, ctx, selection)
		return cli.Show(a, tasks, err, cli.OrNote(a, newAdviser(ctx, a, client).table, "There is no task to "+verb+"."))
	})
}
