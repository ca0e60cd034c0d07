package commands

import (
	"bytes"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

func newWatchCmd(a *cli.App) *cobra.Command {
	var opts bus.WatchOptions
	var attention bool
	var command []string
	cmd := &cobra.Command{
		Use:   "watch [SESSION] [flags] [-- COMMAND...]",
		Short: "Follow sessions as they change",
		Long: `Print the sessions as they stand, and then each change, until interrupted.

COMMAND runs once for each in place of the printing, with the JSON on stdin.`,
		Example: `  ccbus watch worker --receipts
  ccbus watch --attention -- notify-send "An agent needs you"`,
		Args:              cli.ThenCommand(cli.Takes("[SESSION]")),
		ValidArgsFunction: cli.FirstArg(cli.CompleteSessions),
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if args, command = cli.SplitAtDash(cmd, args); len(args) > 0 {
				opts.Session = args[0]
			}
			if len(command) > 0 {
				return checkCommand(command)
			}
			return nil
		},
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			handle := changePrinter(a)
			if len(command) > 0 {
				handle = func(update bus.Update) error { return runFor(ctx, a, update, command) }
			}
			if attention {
				handle = onAttention(handle)
			}
			return stream(a, client.Watch(ctx, opts), handle)
		}),
	}
	cmd.Flags().BoolVar(&attention, "attention", false, "only when a session comes to need a person")
	cmd.Flags().BoolVar(&opts.Receipts, "receipts", false, "receipts too")
	cmd.MarkFlagsMutuallyExclusive("attention", "receipts")
	return cmd
}

// stream passes each view to handle, and says when the daemon is lost and back.
func stream(a *cli.App, updates iter.Seq2[bus.Update, error], handle func(bus.Update) error) error {
	lost := false
	for update, err := range updates {
		switch {
		case err != nil:
		case update.Lost:
			lost = true
			a.Note("Lost the daemon. No change will be missed.")
		case update.Current && lost:
			lost = false
			a.Note("The daemon is back.")
		case !update.Current:
			err = handle(update)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// viewOf returns what stands for an update in JSON.
func viewOf(update bus.Update) any {
	if update.Receipt != nil {
		return update.Receipt
	}
	return update.Session
}

// changePrinter prints a line per change. A person is spared one that reads like
// the session's last.
func changePrinter(a *cli.App) func(bus.Update) error {
	shown := map[sessionKey][]display.Span{}
	return func(update bus.Update) error {
		return a.Print(viewOf(update), func(out *display.Screen) {
			now := time.Now()
			clock := display.Dim.Of(now.Format(time.TimeOnly) + "  ")
			if r := update.Receipt; r != nil {
				out.Line(append([]display.Span{clock, display.Text("message ")}, render.ReceiptLine(*r, now)...)...)
				return
			}
			if key, line := keyOf(*update.Session), render.SessionLine(*update.Session, now); !slices.Equal(line, shown[key]) {
				shown[key] = line
				out.Line(append([]display.Span{clock}, line...)...)
			}
		})
	}
}

// onAttention passes a session on once for each thing that it needs a person for,
// however often its view changes meanwhile.
func onAttention(handle func(bus.Update) error) func(bus.Update) error {
	type call struct {
		attention    bus.Attention
		waitingSince int64
		unanswered   int
	}
	calls := map[sessionKey]call{}
	return func(update bus.Update) error {
		s := *update.Session
		was, now := calls[keyOf(s)], call{attention: s.Attention, unanswered: s.UnansweredCount}
		if s.WaitingFor != nil {
			now.waitingSince = s.WaitingFor.Since.UnixMilli()
		}
		calls[keyOf(s)] = now
		if now.attention == "" || now.attention == was.attention && now.waitingSince == was.waitingSince && now.unanswered <= was.unanswered {
			return nil
		}
		return handle(update)
	}
}

// runFor runs command for one update. An alert that fails does not end the watch.
func runFor(ctx context.Context, a *cli.App, update bus.Update, command []string) error {
	line, err := cli.JSONLine(viewOf(update))
	if err != nil {
		return err
	}
	child := child(ctx, a, command)
	child.Stdin = bytes.NewReader(line)
	if err := child.Run(); err != nil && ctx.Err() == nil {
		a.Report(bus.Errorf(bus.CodeFailed, "%s: %v", command[0], err))
	}
	return nil
}
