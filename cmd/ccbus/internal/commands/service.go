package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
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
		noManager := s.Probe(ctx)
		if noManager != nil && !*dryRun {
			return noManager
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
		if noManager != nil {
			change.Notes = append(change.Notes, "The installation would fail: "+noManager.Error()+".")
		}
		if !*dryRun {
			if err := installService(ctx, p, s, plan); err != nil {
				return err
			}
		}
		return change.print(ctx, a, p, "Installed the service.")
	})
}

func installService(ctx context.Context, p paths.Paths, s *userservice.Service, plan setup.Plan) error {
	release, err := holdStarts(ctx, p)
	if err != nil {
		return err
	}
	defer release()
	isNew := !s.HasFile()
	if _, err := plan.Apply(ctx); err != nil {
		return err
	}
	if err := s.Run(ctx, s.Registration()); err != nil {
		if undo, failed := s.UninstallPlan(); isNew && failed == nil {
			_, failed = undo.Apply(ctx)
			return errors.Join(err, failed)
		}
		return err
	}
	if err := stopForService(ctx, p, s, cli.IsDetached); err != nil {
		return err
	}
	if paths.Locked(p.Lock()) { // Someone runs that daemon in the foreground, so the service stands by.
		return s.Run(ctx, s.Restart())
	}
	if err := s.Start(ctx, func() bool { return userservice.IsServing(p) }); err != nil {
		return fmt.Errorf("the service is installed, but %w; see %s", err, p.DaemonLog())
	}
	return nil
}

// holdStarts keeps every command from starting a daemon until release is called. One that waits or watches would do so at once.
func holdStarts(ctx context.Context, p paths.Paths) (release func(), err error) {
	lock := flock.New(p.StartLock())
	if err = p.Ensure(); err == nil {
		_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	return func() { _ = lock.Close() }, err
}

// stopForService ends the service's process, and the daemon if it is the service's or if also accepts its pid.
func stopForService(ctx context.Context, p paths.Paths, s *userservice.Service, also func(paths.Paths, int) bool) error {
	if err := s.EndWait(ctx); err != nil {
		return err
	}
	client, err := cli.RunningDaemon(ctx, p)
	if client == nil {
		return err
	}
	defer client.Close()
	status, err := client.Status(ctx)
	if err == nil && (userservice.IsServing(p) || also(p, status.PID)) {
		err = client.Stop(ctx)
	}
	return err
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

func uninstallService(ctx context.Context, p paths.Paths, s *userservice.Service, plan setup.Plan, before, after []userservice.Command) error {
	release, err := holdStarts(ctx, p)
	if err != nil {
		return err
	}
	defer release()
	if err := stopForService(ctx, p, s, func(paths.Paths, int) bool { return false }); err != nil {
		return err
	}
	if err := s.Run(ctx, before); err != nil {
		return err
	}
	if _, err := plan.Apply(ctx); err != nil {
		return err
	}
	return s.Run(ctx, after)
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
