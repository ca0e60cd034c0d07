package commands

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/userservice"
	"github.com/ccbus/ccbus/config/paths"
)

func serviceCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "service install|uninstall|status"
	cmd.Short = "Keep the daemon running, through reboots and crashes"
	cmd.Long = `Have your own service manager start the daemon at boot or login, and again after a
crash: systemd, launchd or Windows's Task Scheduler. It needs no root. See docs/unattended.md.`
	cmd.Example = `  ccbus service install
  ccbus service status`
	group{serviceInstallCommand, serviceUninstallCommand, serviceStatusCommand, serviceRunCommand}.addTo(a, cmd, "")
	cmd.RunE = func(*cobra.Command, []string) error {
		return cli.BadCall("service takes one of install, uninstall and status")
	}
}

func serviceStatusCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "status"
	cmd.Short = "Describe the service, or exit 1 if it does not run the daemon"
	cmd.Long = `Describe the service, and what keeps it from its job. It exits 0 only if the state is
"running", and starts nothing. The other states are "waiting", "stopped" and "not_installed".
JSON: {state, manager, name, file, program, startsAt, problem, fix}, where "startsAt" is
"boot", "login" or "never".`
	cmd.Example = "  ccbus service status --json"
	cmd.RunE = cli.WithPaths(func(ctx context.Context, p paths.Paths, _ []string) error {
		s, err := userservice.Find(p)
		if err != nil {
			return err
		}
		status := s.Status(ctx)
		err = a.Print(status, func(out *display.Screen) {
			if status.State != userservice.NotInstalled {
				serviceFields(out, status)
			}
		})
		switch {
		case err != nil || status.State == userservice.Running:
			return err
		case status.State == userservice.NotInstalled:
			return errors.New("no service is installed; run `ccbus service install`")
		}
		return errors.New("the service does not run the daemon")
	})
}

func serviceFields(out *display.Screen, s userservice.Status) {
	out.Fields(
		display.Labelled("State", string(s.State)), display.Labelled("Service", s.Name+", in "+s.Manager), display.Labelled("Starts at", string(s.StartsAt)),
		display.Labelled("File", string(s.File)), display.Labelled("Program", string(s.Program)),
		display.Labelled("Problem", display.Join(" ", s.Problem, s.Fix)),
	)
}
