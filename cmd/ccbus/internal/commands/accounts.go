package commands

import (
	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

func accountsCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "accounts"
	cmd.Short = "List accounts, with their limits and quota"
	cmd.Long = `List each config folder of each client on this machine: how many of its sessions are
alive, whether it is at a usage limit, and its quota as the client last told it.
See docs/unattended.md. JSON: an array of accounts.`
	cmd.Example = "  ccbus accounts"
	cmd.RunE = cli.CallWithoutArgs(a, (*bus.Client).Accounts, cli.OrNote(a, render.AccountTable, "No client has a config folder."))
}
