package commands

import (
	"bufio"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/userservice"
	"github.com/ccbus/ccbus/config/paths"
)

func serviceRunCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "run"
	cmd.Hidden = true
	cmd.Short = "Be the service's process"
	cmd.Long = `What the service manager runs; it is not in the help. It is "serve", but it logs to daemon.log,
waits for another daemon to end, and tries again if its own cannot start.`
	cmd.Example = "  ccbus service run"
	described := cmd.Flags().String("supervise", "", "take the variables from this service.json `file`, and run the daemon as a child, so as to outlive its crash")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		program, err := adoptService(*described)
		if err != nil {
			return err
		}
		p, err := paths.Default()
		if err != nil {
			return err
		}
		log, err := openDaemonLog(p)
		if err != nil {
			return err
		}
		defer log.Close()
		_ = debug.SetCrashOutput(log, debug.CrashOptions{}) // Without it, a crash shows only in the manager's log.
		return userservice.Keep(ctx, p, slog.New(slog.NewTextHandler(log, nil)), func(ready func()) error {
			if program != "" {
				return serveInChild(ctx, program, log, ready)
			}
			settings, err := daemon.Schema().Follow(p, nil)
			if err != nil {
				return err
			}
			return serve(ctx, a, p, settings, log, func(bus.Env) { ready() })
		})
	}
}

// adoptService takes on the variables of the service that a file describes, and returns its program. No file gives "".
func adoptService(file string) (program string, err error) {
	if file == "" {
		return "", nil
	}
	s, err := userservice.Read(file)
	if err != nil {
		return "", err
	}
	for _, name := range setup.FolderVariables {
		err = errors.Join(err, os.Unsetenv(name))
	}
	for name, value := range s.Env {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return s.Program, err
}

func serveInChild(ctx context.Context, program string, log *os.File, ready func()) error {
	cmd := exec.CommandContext(ctx, program, "serve")
	cmd.Stderr = log
	proc.Detach(cmd)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err == nil {
		ready()
	}
	return cmd.Wait()
}
