package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gen2brain/beeep"
	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
	"github.com/ccbus/ccbus/config/paths"
)

func alertsCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "alerts"
	cmd.Short = "List recent alerts, and whether they arrived"
	cmd.Long = `List this machine's latest alerts, the newest first, and what became of each at each
target. The setting "alerts" says where they go; see docs/unattended.md. JSON: an array
of alerts, each with its deliveries.`
	cmd.Example = `  ccbus alerts
  ccbus alerts --limit 100 --json`

	var request bus.AlertsRequest
	cmd.Flags().IntVar(&request.Limit, "limit", 20, "list this `many`")
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, _ []string) ([]bus.SentAlert, error) {
		return client.Alerts(ctx, request)
	}, cli.OrNote(a, render.Alerts, "There has been no alert. `ccbus alerts test` checks where they would go."))
	group{testAlertCommand}.addTo(a, cmd, "")
}

func testAlertCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "test"
	cmd.Short = "Send an alert to each target"
	cmd.Long = `Have the daemon try once to send an alert to each target. This exits 1 unless it
arrived at all of them. JSON: the alert, with its deliveries.`
	cmd.Example = "  ccbus alerts test"

	send := a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
		sent, err := client.TestAlert(ctx)
		if err == nil && len(sent.Deliveries) == 0 {
			return errors.New("no alert was sent, since config.yaml names no target under alerts")
		}
		if err := cli.Show(a, sent, err, func(out *display.Screen, sent bus.SentAlert) { render.Deliveries(out, "", sent.Deliveries) }); err != nil {
			return err
		}
		if failed := slices.DeleteFunc(sent.Deliveries, func(d bus.AlertDelivery) bool { return d.State == bus.AlertArrived }); len(failed) > 0 {
			return fmt.Errorf("the alert did not arrive at %s", display.Count(len(failed), "target"))
		}
		return nil
	})
	cmd.RunE = cli.WithPaths(func(_ context.Context, p paths.Paths, args []string) error {
		// A daemon that runs would test the last good settings, and not those in the file.
		if _, err := daemon.Schema().Load(p, nil); err != nil {
			return err
		}
		return send(cmd, args)
	})
}

// The daemon runs these hidden commands for an alert to the desktop, and to a URL whose service cannot be interrupted.
const notifyName, postName = "notify-desktop", "post-alert"

func notifyCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: notifyName, Short: "Show the text on stdin as a notification", Hidden: true, Args: cli.Takes(),
		RunE: func(*cobra.Command, []string) error {
			text, err := io.ReadAll(a.Stdin)
			if err != nil {
				return err
			}
			beeep.AppName = "ccbus"
			return beeep.Notify("ccbus", string(text), "")
		},
	}
}
