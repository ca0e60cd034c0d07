// Package commands declares the commands of ccbus, in a file for each group of the help.
package commands

import (
	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/clientsetup"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/doctor"
)

// Root lists the commands, in the order of the help. Each needs a Short, an
// Example and a section in docs/commands.md.
func Root(a *cli.App) *cobra.Command {
	root := &cobra.Command{
		Use:   "ccbus",
		Short: "A coordination bus for coding-agent sessions",
		Long: `ccbus shows what your coding-agent sessions are doing, and carries messages
between them. A message is acked only when the turn that carried it completed.`,
		Example: `  ccbus ls
  ccbus send worker "Run the tests" --await-ack`,
		Version: a.Build.Version,
	}
	root.PersistentFlags().BoolVar(&a.JSON, "json", false, "print JSON, errors too")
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
		clientsetup.Command(a),
		newMCPCmd(a),
		doctor.Command(a),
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

	root.AddCommand(clientsetup.HookCommand(a))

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
