package commands

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/socket"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/process"
)

func attachCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "attach NAME"
	cmd.Short = "Open the terminal of a task's worker"
	cmd.Long = `Open the terminal of a task's worker, to look on or to answer a prompt. Ctrl-Z leaves it,
and the worker goes on. This works from inside your own tmux too.

It exits 5 if the task has no worker now, or a headless one. With --json it opens
nothing, and prints {tmux, socket, session}.`
	cmd.Example = "  ccbus attach api"
	cmd.ValidArgsFunction = cli.CompleteTasks(func(t bus.Task) bool { return t.State == bus.TaskWorking || t.State == bus.TaskChecking })
	cmd.RunE = a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
		in, err := client.TaskTerminal(ctx, args[0])
		switch {
		case err != nil:
			return err
		case a.JSON:
			return a.Print(in, nil)
		case !a.Interactive():
			return cli.BadCall("attach needs a terminal, and its input is not one; over SSH, use `ssh -t`")
		case socket.Vanished(in.Socket):
			return fmt.Errorf("the worker's terminal cannot be reached, since %s has been deleted; `ccbus task cancel` and `ccbus task retry` give the task a new one", in.Socket)
		}
		action, env := "switch-client", adapters.Environment(nil)
		if !strings.HasPrefix(os.Getenv("TMUX"), in.Socket+",") {
			action, env = "attach-session", env.Without("TMUX")
		}
		// With -E, none of this shell's variables goes into a session that a worker can read.
		tmux := a.Child([]string{in.Tmux, "-f", os.DevNull, "-S", in.Socket, action, "-E", "-t", "=" + in.Session})
		tmux.Env = env
		if err := process.Become(ctx, tmux); err != nil {
			return fmt.Errorf("cannot start %s: %w", in.Tmux, err)
		}
		return nil
	})
}
