package main

import (
	"context"
	"io"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/dashboard"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newUICmd(a *app) *cobra.Command {
	var flags dashboardFlags
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open the dashboard in a browser",
		Long: `Serves the dashboard on loopback until Ctrl-C. The link that it prints holds a
token: whoever has it can send messages to your sessions.`,
		Example: `  ccbus ui
  ccbus ui --no-open --port 7420`,
		Args: takes(),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			server, err := a.openDashboard(client, flags, "")
			if err != nil {
				return err
			}
			return server.Serve(ctx)
		}),
	}
	flags.addTo(cmd)
	return cmd
}

type dashboardFlags struct {
	port   uint16
	noOpen bool
}

func (f *dashboardFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().Uint16Var(&f.port, "port", 0, "the dashboard's loopback `port` (default: any free one)")
	cmd.Flags().BoolVar(&f.noOpen, "no-open", false, "print the dashboard's link, and open no browser")
}

// openDashboard takes the port, prints the link and points a browser at it.
func (a *app) openDashboard(client *bus.Client, flags dashboardFlags, notice string) (*dashboard.Server, error) {
	server, err := dashboard.Listen(client, dashboard.Options{Port: flags.port, Notice: notice})
	if err != nil {
		return nil, err
	}
	if !flags.noOpen {
		browser.Stdout, browser.Stderr = io.Discard, io.Discard
		// It may not return until the browser is closed. If it fails, there is the link.
		go func() { _ = browser.OpenURL(server.LaunchURL()) }()
	}
	link := struct {
		URL string `json:"url"`
	}{server.URL()}
	return server, a.print(link, func(out *display.Screen) {
		out.Line(plain("Dashboard: "), display.Cyan.Of(link.URL), display.Dim.Of("  (Ctrl-C ends it)"))
	})
}
