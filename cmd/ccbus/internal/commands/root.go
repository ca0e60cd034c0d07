// Package commands declares the commands of ccbus. Each group of the help has a
// file, which begins with the list of its commands.
//
// A command's declaration is all that it needs. Its arguments are checked against
// Use, and docs/commands.md is written from Use, Long, Example and the flags by
//
//	go test ./cmd/ccbus/internal/commands -run UpToDate -update
//
// In Long, words in double quotes become code in the manual, and docs/PAGE.md a link.
package commands

import (
	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/clientsetup"
)

func init() { cobra.EnableCommandSorting = false }

// group lists functions that each declare a command, by filling in an empty one.
type group []func(*cli.App, *cobra.Command)

// addTo adds the commands to parent, under the title of a part of its help if there is one.
func (g group) addTo(a *cli.App, parent *cobra.Command, title string) {
	if title != "" {
		parent.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	}
	for _, declare := range g {
		cmd := &cobra.Command{GroupID: title}
		declare(a, cmd)
		cli.DeriveArgs(cmd)
		parent.AddCommand(cmd)
	}
}

// Root returns the command ccbus, with all the others below it.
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
	sessionCommands.addTo(a, root, "See sessions")
	messageCommands.addTo(a, root, "Send messages")
	coordinationCommands.addTo(a, root, "Coordinate")
	taskCommands.addTo(a, root, "Hand over tasks")
	setupCommands.addTo(a, root, "Set up and try")
	machineCommands.addTo(a, root, "Join machines")
	daemonCommands.addTo(a, root, "Run the daemon")
	root.AddCommand(clientsetup.HookCommand(a), clientsetup.StatusLineCommand(a), guardCommand(a), notifyCommand(a), postCommand(a), superviseCommand(), workCommand())

	root.SetHelpCommandGroupID("Set up and try")
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Long, help.Example = "Show a command's flags, with examples.", "  ccbus help send"
	help.Args = func(_ *cobra.Command, topic []string) error {
		_, _, err := root.Find(topic)
		return err
	}
	return root
}
