package clientsetup

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/config/paths"
)

// StatusLineCommand returns `ccbus statusline`, with a command for each client whose status line can be tapped.
func StatusLineCommand(a *cli.App) *cobra.Command {
	parent := &cobra.Command{
		Use: "statusline", Short: "Read the quota from a status line's input; setup installs this", Hidden: true,
		Long: "The tap that setup can add to a status line. It copies its input to its output, and leaves the quota\nin a file for the daemon. The client runs it; it is not in the help.",
	}
	for _, client := range catalog.Clients {
		tap := client.Setup.Tap
		if tap == nil {
			continue
		}
		parent.AddCommand(&cobra.Command{
			Use:   string(client.Name),
			Short: "Copy stdin to stdout, and note the quota in it",
			RunE: func(*cobra.Command, []string) error {
				input, _ := io.ReadAll(a.Stdin) // The user's command gets as much as there was.
				if _, err := a.Stdout.Raw.Write(input); err != nil {
					return err
				}
				if folders, err := paths.Default(); err == nil {
					_ = tap.Take(input, folders.State) // A quota that cannot be noted is no reason to disturb the status line.
				}
				return nil
			},
		})
	}
	return parent
}
