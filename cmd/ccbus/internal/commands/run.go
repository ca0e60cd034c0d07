package commands

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

func runCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "run PLAN.yaml"
	cmd.Short = "Add the tasks of a plan, and wait until they are final"
	cmd.Long = `Add the tasks of a plan, all or none, and then do as "ccbus task wait" does: show their
progress, and exit 0 if all are done, 3 if one is not, and 4 if the wait ends early.
Ctrl-C leaves them running, and the same plan can be run again. With - the plan is read
from stdin. A mistake in it exits 2, with its line. See docs/tasks.md.

JSON: an array of tasks, on 3 and 4 too. With --dry-run, those that would be new have
no "taskId", and warnings go to stderr as {warnings}.`
	cmd.Example = `  ccbus run plan.yaml --dry-run
  ccbus run plan.yaml --timeout 8h`

	var add bus.AddTasksRequest
	var wait bus.WaitTasksRequest
	cmd.Flags().BoolVar(&add.DryRun, "dry-run", false, "check the plan and list its tasks, but add none")
	var on []bus.Machine
	cli.OnFlag(cmd, &on, `run the tasks for which the plan has no "on" on one of these machines, or on any that takes your tasks`)
	waitFlags(cmd, &wait)
	cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		add.Tasks, err = a.Plan(cmd.Context(), args[0])
		for i, task := range add.Tasks {
			if _, given := task.Places["on"]; !given {
				add.Tasks[i].On = on
			}
		}
		return err
	}
	cmd.RunE = a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
		began := time.Now()
		added, err := addWithin(ctx, client, add, wait.Timeout)
		if err != nil {
			return err
		}
		if add.DryRun || !a.JSON { // With --json, the wait's error is to be the only thing on stderr.
			a.Warn(added.Warnings)
		}
		if add.DryRun {
			return cli.Show(a, added.Tasks, nil, func(out *display.Screen, tasks []bus.Task) {
				render.PlanTable(out, add.Tasks, tasks)
				a.Note("The plan is sound. Nothing was added.")
			})
		}
		for _, t := range added.Tasks {
			wait.Tasks = append(wait.Tasks, string(t.TaskID))
		}
		if wait.Timeout > 0 {
			wait.Timeout = max(wait.Timeout-bus.Duration(time.Since(began)), bus.Duration(time.Millisecond))
		}
		return awaitTasks(ctx, a, client, wait, added)
	})
}

// leastToAdd is the time that a plan gets to be added in, however short the wait for its tasks.
const leastToAdd = time.Minute

// addWithin adds tasks, but does not outlast a time-out because the daemon is silent.
func addWithin(ctx context.Context, client *bus.Client, request bus.AddTasksRequest, timeout bus.Duration) (bus.AddedTasks, error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(time.Duration(timeout), leastToAdd))
		defer cancel()
	}
	added, err := client.AddTasks(ctx, request)
	if errors.Is(err, context.DeadlineExceeded) {
		err = bus.Errorf(bus.CodeUnavailable, "timed out before the daemon had answered")
	}
	if err != nil && ctx.Err() != nil && !request.DryRun {
		err = fmt.Errorf("%w\nAll of the tasks may have been added, or none. It is safe to run the plan again", err)
	}
	return added, err
}
