package main

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// app is what every command shares. Results go to stdout, and all else to stderr.
type app struct {
	stdin          *os.File
	stdout, stderr *display.Screen
	// json is --json.
	json bool
	// accepted: the command line was well formed, so an error is the command's own.
	accepted bool
}

// newRoot lists the commands, in the order of the help. Each needs a Short, an
// Example and a section in docs/commands.md.
func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "ccbus",
		Short: "A coordination bus for coding-agent sessions",
		Long: `ccbus shows what your coding-agent sessions are doing, and carries messages
between them. A message is acked only when the turn that carried it completed.`,
		Example: `  ccbus ls
  ccbus send worker "Run the tests" --await-ack`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			a.accepted = err == nil
			return err
		},
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, errors too")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}

	group("See sessions",
		newLsCmd(a),
		newShowCmd(a),
		newUICmd(a),
		newWatchCmd(a),
		newLogCmd(a),
	)

	group("Send messages",
		newSendCmd(a),
		newBroadcastCmd(a),
		newReceiptCmd(a),
		newReceiptsCmd(a),
		newUnansweredCmd(a),
		newResendCmd(a),
		newDismissCmd(a),
		newCancelCmd(a),
		newAckCmd(a),
		newNackCmd(a),
	)

	group("Coordinate",
		newWaitCmd(a),
		newBarrierCmd(a),
		newSealCmd(a),
		newUnsealCmd(a),
		newClaimCmd(a),
		newReleaseCmd(a),
		newClaimsCmd(a),
	)

	group("Set up and try",
		newDemoCmd(a),
		newSetupCmd(a),
		newMCPCmd(a),
		newDoctorCmd(a),
		newConfigCmd(a),
		newCompletionCmd(a),
	)

	group("Join machines",
		newHubCmd(a),
		newJoinCmd(a),
		newAcceptCmd(a),
		newLeaveCmd(a),
		newMachinesCmd(a),
	)

	group("Run the daemon",
		newServeCmd(a),
		newStatusCmd(a),
		newStopCmd(a),
		newEnvCmd(a),
		newRebuildCmd(a),
		newVersionCmd(a),
	)

	root.AddCommand(newHookCmd(a))

	root.SetHelpCommandGroupID("Set up and try")
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Example = "  ccbus help send"
	help.Args = func(_ *cobra.Command, topic []string) error {
		_, _, err := root.Find(topic)
		return err
	}
	return root
}

func init() { cobra.EnableCommandSorting = false }

// run carries out a command line and returns its exit code.
func (a *app) run(ctx context.Context, args []string) int {
	root := newRoot(a)
	root.SetArgs(args)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout.Raw)
	root.SetErr(a.stderr.Raw)
	cmd, err := root.ExecuteContextC(ctx)
	a.stderr.ClearStatus()
	if err == nil {
		return exitDone
	}
	if !a.accepted {
		// Parsing may have stopped before it came to --json.
		if dash := slices.Index(args, "--"); dash >= 0 {
			args = args[:dash]
		}
		a.json = slices.Contains(args, "--json")
		err = badCall("%v\nSee `%s --help`.", err, cmd.CommandPath())
	}
	return a.fail(err)
}

// badCall returns an error that exits 2.
func badCall(format string, args ...any) error {
	return bus.Errorf(bus.CodeBadRequest, format, args...)
}
