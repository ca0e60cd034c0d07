package commands

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/demo"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func demoCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "demo"
	cmd.Short = "See ccbus at work on simulated sessions"
	cmd.Long = `Show a task that is handed over at a usage limit, mended after a failed check and
merged; a message that survives a limit; and a barrier that holds a merge. The demo
needs no agent and no account, and git only for the task. Its workers are simulated,
and a real daemon runs them in a throw-away home. It uses none of your sessions, git
settings or tmux, and leaves nothing behind. JSON: a line for each step.`
	cmd.Example = `  ccbus demo
  ccbus demo --ui`

	var flags dashboardFlags
	withUI := cmd.Flags().Bool("ui", false, "add more workers, and keep running under the dashboard until Ctrl-C")
	flags.addTo(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*withUI && flags != (dashboardFlags{}) {
			return cli.BadCall("--port and --no-open need --ui")
		}
		// Neither a second Ctrl-C, a closed terminal nor a closed pipe may keep the demo from removing its home.
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
		defer stop()
		self, err := os.Executable()
		if err != nil {
			return err
		}
		d, err := demo.Open(ctx, self)
		if err != nil {
			return err
		}
		if *withUI {
			err = demoUnderDashboard(ctx, a, d, flags)
		} else if err = playDemo(ctx, a, d); err == nil {
			narrate(a, demo.Line{Kind: demo.Heading, Text: "Next: `ccbus demo --ui` shows the dashboard, and `ccbus ls` your own sessions."})
		}
		closeErr := d.Close()
		if err != nil {
			err = cmp.Or(ctx.Err(), err) // Ctrl-C ends the daemon too, and a call may fail for that reason first.
		}
		return errors.Join(err, closeErr)
	}
}

func playDemo(ctx context.Context, a *cli.App, d *demo.Demo) error {
	narrate(a, demo.Line{Kind: demo.Remark, Text: "The workers here are simulated. They write real session files in " + d.Home() +
		", where a real ccbus daemon watches them. That folder is removed at the end."})
	return d.Play(ctx, func(line demo.Line) { narrate(a, line) })
}

// demoUnderDashboard plays the demo with the dashboard open. Like ccbus ui, it returns nil when ctx ends.
func demoUnderDashboard(ctx context.Context, a *cli.App, d *demo.Demo, flags dashboardFlags) error {
	if err := d.Populate(ctx); err != nil {
		return err
	}
	server, err := openDashboard(a, d.Client, flags, "Demo: these sessions are simulated")
	if err != nil {
		return err
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(ctx) }()
	if err := playDemo(ctx, a, d); err != nil && ctx.Err() == nil {
		// The user can make a step fail from the dashboard, for example by lifting the barrier's seal.
		narrate(a, demo.Line{Kind: demo.Remark, Text: "The demo stops here: " + err.Error()})
	}
	if ctx.Err() == nil {
		narrate(a, demo.Line{Kind: demo.Heading, Text: "The dashboard stays up until Ctrl-C. Try Resend, or send a worker a message."})
	}
	return <-served
}

var resultStyles = map[string]display.Style{
	"retrying": display.Yellow, "sealed": display.Yellow, "acked": display.Green, "merged": display.Green, "done": display.Green, "nacked": display.Red,
}

func narrate(a *cli.App, line demo.Line) {
	_ = a.Print(line, func(out *display.Screen) { // If stdout is a closed pipe, SIGPIPE ends the demo.
		switch line.Kind {
		case demo.Heading:
			out.Line()
			out.Hanging(display.Span{}, display.Bold.Of(line.Text))
		case demo.Remark:
			out.Hanging(display.Span{}, display.Dim.Of(line.Text))
		case demo.Command:
			out.Hanging(display.Dim.Of("$ "), display.Cyan.Of(line.Text))
		case demo.Result:
			out.Hanging(resultStyles[line.Label].Format("  %-12s", line.Label), display.Text(line.Text))
		}
	})
}
