package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

func reportCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "report"
	cmd.Short = "Show on one page what happened, and what needs you"
	cmd.Long = `Show what needs a person, what failed, what is pending and what is done, the folders
with work that is not pushed or not committed, and what each account has used. Each
line comes with its next command. On a hub it has every machine's tasks and needs, and
names the machines that are out of reach. See docs/unattended.md.

JSON: {needsPerson, failed, pending, done, atRisk, accounts, outOfReach, warnings}, each a list.`
	cmd.Example = `  ccbus report
  ccbus report --since 12h --markdown > night.md`

	var request bus.ReportRequest
	cli.DurationFlag(cmd, &request.Since, "since", "how far back to look (default 1d)")
	markdown := cmd.Flags().Bool("markdown", false, "write Markdown")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *markdown && a.JSON {
			return cli.BadCall("give either --markdown or --json")
		}
		return nil
	}
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, _ []string) (bus.Report, error) {
		return client.Report(ctx, request)
	}, func(out *display.Screen, report bus.Report) {
		if *markdown {
			render.ReportMarkdown(out, report)
		} else {
			render.Report(out, report)
		}
	})
}
