package commands

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ccbus/ccbus/adapters/family"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/launch"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/process"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/config/paths"
)

// maxDaemonLog is the size above which a start renames daemon.log to daemon.log.old.
const maxDaemonLog = 4 << 20

func serve(ctx context.Context, a *cli.App, p paths.Paths, settings *config.Follower, log io.Writer, ready func(bus.Env)) error {
	// The process that started the daemon may have closed the pipe before the ready line is
	// written. Notify keeps SIGPIPE from ending the daemon and, unlike Ignore, is not inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	self, err := launch.LastingPath()
	// The folder that the daemon was started in may be a worktree that is about to be removed.
	if err := errors.Join(err, p.Ensure(), os.Chdir(p.State)); err != nil {
		return err
	}
	start, level := *settings.Read().Config, new(slog.LevelVar)
	level.Set(start.LogLevel)
	return daemon.Run(ctx, daemon.Options{
		Paths: p, Config: start, Reread: settings.Read, LogLevel: level, Version: a.Build.Version,
		Logger:       slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: level})),
		Ready:        ready,
		AlertHelpers: daemon.AlertHelpers{Desktop: []string{self, notifyName}, Post: []string{self, postName}, Guard: []string{self, process.GuardCommand}},
		RunHelpers:   daemon.RunHelpers{Supervise: []string{self, superviseName}, Work: []string{self, workName}},
	})
}

func postCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: postName, Short: "Send the alert on stdin by mail, MQTT or Matrix", Hidden: true, Args: cli.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error { return daemon.PostAlert(cmd.Context(), a.Stdin) },
	}
}

// A daemon of an earlier version may run these commands, so their names stay.
const superviseName, workName = "supervise", "work"

func superviseCommand() *cobra.Command {
	return &cobra.Command{
		Use: superviseName, Short: "Mind a task's worker or command", Hidden: true, Args: cli.Takes("PATH..."),
		RunE: func(_ *cobra.Command, args []string) error { return daemon.Supervise(args) },
	}
}

func workCommand() *cobra.Command {
	return &cobra.Command{
		Use: workName, Short: "Run a task's worker for its supervisor", Hidden: true, Args: cli.Takes(),
		RunE: func(*cobra.Command, []string) error { return daemon.Work() },
	}
}

func openDaemonLog(p paths.Paths) (*os.File, error) {
	if err := p.Ensure(); err != nil {
		return nil, err
	}
	if info, err := os.Stat(p.DaemonLog()); err == nil && info.Size() > maxDaemonLog {
		_ = os.Rename(p.DaemonLog(), p.DaemonLog()+".old")
	}
	return os.OpenFile(p.DaemonLog(), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
}

// startDetached starts the service, or else runs `serve` with no terminal and waits for its ready line.
func startDetached(ctx context.Context, p paths.Paths, flags *pflag.FlagSet) error {
	var settings []string
	flags.Visit(func(f *pflag.Flag) {
		if f.Name != "detach" && f.Name != "json" {
			settings = append(settings, "--"+f.Name+"="+f.Value.String())
		}
	})
	if len(settings) == 0 && startedByService(ctx, p) || ctx.Err() != nil {
		return ctx.Err()
	}
	cannotStart := func(err error) error { return fmt.Errorf("the daemon cannot start: %w", err) }
	self, err := os.Executable()
	if err != nil {
		return cannotStart(err)
	}
	log, err := openDaemonLog(p)
	if err != nil {
		return cannotStart(err)
	}
	defer log.Close()
	logged, _ := log.Seek(0, io.SeekEnd)
	cmd := exec.Command(self, append([]string{"serve"}, settings...)...)
	cmd.Stderr = log
	proc.Detach(cmd)
	family.Free(cmd) // A task's worker may be what starts the daemon.
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return cannotStart(err)
	}
	defer context.AfterFunc(ctx, func() { _ = stdout.Close() })()
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err == nil {
		// Without this file, a newer binary does not restart the daemon, but tells the user to.
		_ = os.WriteFile(p.DetachedPID(), []byte(strconv.Itoa(cmd.Process.Pid)), 0o600)
		return nil
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	ending := cmd.Wait()
	said, _ := io.ReadAll(io.NewSectionReader(log, logged, maxDaemonLog))
	_, cause, explained := strings.Cut("\n"+string(said), "\nccbus: ")
	switch {
	case strings.HasPrefix(cause, daemon.ErrRunning.Error()):
		return nil
	case !explained:
		return fmt.Errorf("the daemon cannot start (%w), and could not say why in %s; is the disk full?", ending, p.DaemonLog())
	}
	return fmt.Errorf("the daemon cannot start: %s", strings.TrimSpace(cause))
}
