package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/clientsetup"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/launch"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/userservice"
	"github.com/ccbus/ccbus/config/paths"
)

// serviceChange is the answer of install and uninstall.
type serviceChange struct {
	Changes []setup.Change `json:"changes"`
	// Commands are those of the service manager.
	Commands []string `json:"commands"`
	// Applied is false only for --dry-run.
	Applied bool               `json:"applied"`
	Notes   []string           `json:"notes"`
	Service userservice.Status `json:"service"`
}

func newServiceChange(plan setup.Plan, dryRun bool, commands ...[]userservice.Command) *serviceChange {
	c := &serviceChange{Changes: plan.Changes, Commands: []string{}, Applied: !dryRun, Notes: []string{}}
	for _, command := range slices.Concat(commands...) {
		c.Commands = append(c.Commands, command.String())
	}
	return c
}

// print adds the service's status as it is now, and shows the plan of a dry run or else what was done.
func (c *serviceChange) print(ctx context.Context, a *cli.App, p paths.Paths, done string) error {
	s, err := userservice.Find(p)
	if err != nil {
		return err
	}
	if c.Service = s.Status(ctx); c.Service.LingerAdvice() != "" && c.Applied {
		c.Notes = append(c.Notes, c.Service.LingerAdvice())
	}
	return a.Print(c, func(out *display.Screen) {
		if c.Applied {
			out.Hanging(display.Span{}, display.Text(done))
		} else {
			clientsetup.ShowPlan(out, setup.Plan{Changes: c.Changes})
			for _, command := range c.Commands {
				out.Line(display.Dim.Of("$ "), display.Text(command))
			}
			out.Printf("This was a dry run: nothing was changed.\n")
		}
		if c.Applied && c.Service.State != userservice.NotInstalled {
			serviceFields(out, c.Service)
		}
		for _, note := range c.Notes {
			out.Hanging(display.Span{}, display.Text(note))
		}
	})
}

func serviceInstallCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "install"
	cmd.Short = "Install the service, and start it"
	cmd.Long = `Install the service with this shell's PATH and folders, and hand the daemon over to it.
No message is lost, and no session ends. Run it again after a change of those. With no
service manager it exits 1, and says what to run instead.
JSON: {changes, commands, applied, notes, service}.`
	cmd.Example = "  ccbus service install --dry-run"
	dryRun := cmd.Flags().Bool("dry-run", false, "show the files and commands, and change nothing")
	cmd.RunE = cli.WithPaths(func(ctx context.Context, p paths.Paths, _ []string) error {
		_, folders, err := daemon.Schema().Own(p)
		if err != nil {
			return err
		}
		s, err := userservice.New(p)
		if err != nil {
			return err
		}
		obstacle := s.Probe(ctx)
		if name := daemon.Schema().LongerRetention(p); name != "" && obstacle == nil {
			obstacle = fmt.Errorf("the service would not get %s, and would erase the history that it keeps; first save its value with `ccbus config set retention VALUE`", name)
		}
		if obstacle != nil && !*dryRun {
			return obstacle
		}
		plan, err := s.InstallPlan(folders)
		if err != nil {
			return err
		}
		change := newServiceChange(plan, *dryRun, s.Registration(), s.Restart())
		change.Notes = append(change.Notes, launch.UnkeptSettings("The service")...)
		if names := daemon.Schema().VariablesOfFile(p).Passed; len(names) > 0 {
			change.Notes = append(change.Notes, "The service does not get this shell's value of a name in passEnv: "+strings.Join(names, ", ")+". "+s.PassEnvAdvice())
		}
		if obstacle != nil {
			change.Notes = append(change.Notes, "The installation would fail: "+obstacle.Error()+".")
		}
		if !*dryRun {
			if err := installService(ctx, p, s, plan); err != nil {
				return err
			}
		}
		return change.print(ctx, a, p, "Installed the service.")
	})
}

func serviceUninstallCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "uninstall"
	cmd.Short = "Stop the service, and remove it"
	cmd.Long = `Stop the service and remove it, with the folders that it recorded. Sessions and messages
stay, and the next command starts a daemon as usual. It exits 0 if none was installed.
JSON: as for "install".`
	cmd.Example = "  ccbus service uninstall"
	dryRun := cmd.Flags().Bool("dry-run", false, "show the files and commands, and change nothing")
	cmd.RunE = cli.WithPaths(func(ctx context.Context, p paths.Paths, _ []string) error {
		s, err := userservice.Find(p)
		if err != nil {
			return err
		}
		plan, err := s.UninstallPlan()
		if err != nil {
			return err
		}
		if len(plan.Changes) == 0 {
			return newServiceChange(plan, *dryRun).print(ctx, a, p, "No service is installed.")
		}
		var before, after []userservice.Command
		if s.HasFile() && s.Probe(ctx) == nil {
			before, after = s.Removal()
		}
		if !*dryRun {
			if err := uninstallService(ctx, p, s, plan, before, after); err != nil {
				return err
			}
		}
		return newServiceChange(plan, *dryRun, before, after).print(ctx, a, p, "Removed the service. The next command that needs the daemon starts it.")
	})
}
