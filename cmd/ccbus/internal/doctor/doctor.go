// Package doctor is the command that checks a setup and says how to mend it.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/config/paths"
)

// severity says how much a finding matters. Only an error makes doctor fail.
type severity string

const (
	severityOK      severity = "ok"
	severityWarning severity = "warning"
	severityError   severity = "error"
)

// findingCode is the stable name of a kind of finding. docs/commands.md lists them.
type findingCode string

// finding is one thing that doctor saw. It holds no text of a message or a title.
type finding struct {
	Code     findingCode `json:"code"`
	Severity severity    `json:"severity"`
	Message  string      `json:"message"`
	Fix      bus.Text    `json:"fix"`
}

// report gathers the findings of the checks.
type report []finding

func (r *report) add(severity severity, code findingCode, message, fix string) {
	*r = append(*r, finding{code, severity, message, bus.Text(fix)})
}

type diagnosis struct {
	cli.Build
	// OK says that no finding is an error.
	OK       bool      `json:"ok"`
	Findings []finding `json:"findings"`
}

// Command declares `ccbus doctor`.
func Command(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "doctor"
	cmd.Short = "Check the setup, and say how to mend what is wrong"
	cmd.Long = `Check the settings, the daemon, its service, the store, the clients and their sessions,
and what tasks need, if you use them. Each finding has a stable code and a fix. Warnings
exit 0, and errors 1.

JSON: {version, go, platform, ok, findings}. It is safe to paste into a bug report:
it has no message text, session names or keys, and paths have "~", "<user>" and
"<project>" in place of the home folder, the user's name and a project's folder.`
	cmd.Example = `  ccbus doctor
  ccbus doctor --json`
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		findings := examine(cmd.Context(), a)
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		ok := !slices.ContainsFunc(findings, func(f finding) bool { return f.Severity == severityError })
		err := a.Print(diagnosis{a.Build, ok, thisUser().hiddenIn(findings)}, func(out *display.Screen) { listFindings(out, findings) })
		if err == nil && !ok {
			return errors.New("doctor found an error")
		}
		return err
	}
}

func examine(ctx context.Context, a *cli.App) (r report) {
	p, err := paths.Default()
	var settings config.Config
	if err == nil {
		settings, err = daemon.Schema().Load(p, nil)
	}
	if err == nil {
		r.checkPrograms(settings)
	} else if r.add(severityError, "config_invalid", err.Error(), "Correct or remove what the message names."); p.State == "" || !paths.Locked(p.Lock()) {
		return r
	}
	if err := r.askDaemon(ctx, a, p, settings); err != nil {
		r.add(severityError, "daemon_unavailable", err.Error(), "See "+p.DaemonLog()+", or run `ccbus serve` to watch it start.")
	}
	r.checkService(ctx, p)
	return r
}

// askDaemon runs every check on the daemon's answers.
func (r *report) askDaemon(ctx context.Context, a *cli.App, p paths.Paths, settings config.Config) error {
	client, err := a.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	env, err := client.Env(ctx)
	if err != nil {
		return err
	}
	// List comes before Status, since List waits for the scan that finds damaged files.
	sessions, err := client.List(bus.WithProgress(ctx, a.Progress()), bus.Filter{All: true, Machine: env.Machine})
	if err != nil {
		return err
	}
	status, err := client.Status(ctx)
	if err != nil {
		return err
	}
	members, err := client.Machines(ctx)
	if err != nil {
		return err
	}
	accounts, err := client.Accounts(ctx)
	if err != nil {
		return err
	}
	r.checkDaemon(status, a.Build.Version)
	r.checkWatch(ctx, client, env.Machine)
	r.checkConfig(status.Config)
	r.checkValues(p, status.Config.Values)
	r.checkPassEnv(status.PassEnv)
	r.checkStore(status.Store)
	r.checkAlerts(status.Alerts)
	r.checkMetrics(status.Metrics)
	if status.Hub != nil {
		r.checkHub(*status.Hub, members)
	}
	r.checkClients(status.Clients, sessions)
	r.checkAccounts(accounts, sessions)
	tasks, _ := client.Tasks(ctx, bus.TasksRequest{All: true, Machine: status.Machine}) // An older daemon has none.
	r.checkTasks(ctx, settings, catalog.Heritage{Env: likeDaemons(nil, status.PassEnv), Pass: settings.PassEnv, Home: p.Home()}, accounts, len(tasks) > 0)
	r.checkSessions(sessions)
	r.checkDamage(status.Damage)
	return nil
}

func listFindings(out *display.Screen, findings []finding) {
	styles := map[severity]display.Style{severityOK: display.Green, severityWarning: display.Yellow, severityError: display.Red}
	lead := func(word severity) string { return fmt.Sprintf("%-9s", word) }
	for _, f := range findings {
		out.Hanging(styles[f.Severity].Of(lead(f.Severity)), display.Text(f.Message))
		if f.Fix != "" {
			out.Hanging(display.Text(lead("")), display.Dim.Format("%s [%s]", f.Fix, f.Code))
		}
	}
}
