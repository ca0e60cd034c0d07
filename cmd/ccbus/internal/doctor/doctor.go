// Package doctor is the command that checks a setup and says how to mend it.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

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

type diagnosis struct {
	cli.Build
	// OK says that no finding is an error.
	OK       bool      `json:"ok"`
	Findings []finding `json:"findings"`
}

// Command returns the command doctor.
func Command(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check the setup, and say how to mend what is wrong",
		Long: `Check the settings, the daemon, the store, the clients and their sessions. Each
finding has a stable code and a fix. Warnings exit 0, and errors 1.

JSON: {version, go, platform, ok, findings}. It is safe to paste into a bug report:
it has no message text, session names or keys, and paths have "~", "<user>" and
"<project>" in place of the home folder, the user's name and a project's folder.`,
		Example: `  ccbus doctor
  ccbus doctor --json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := examine(cmd.Context(), a)
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			ok := !slices.ContainsFunc(findings, func(f finding) bool { return f.Severity == severityError })
			report := diagnosis{a.Build, ok, thisUser().hiddenIn(findings)}
			err := a.Print(report, func(out *display.Screen) { listFindings(out, findings) })
			if err == nil && !ok {
				return errors.New("doctor found an error")
			}
			return err
		},
	}
}

func examine(ctx context.Context, a *cli.App) []finding {
	p, err := paths.Default()
	var settings config.Config
	if err == nil {
		settings, err = daemon.Schema().Load(p, nil)
	}
	if err != nil {
		return []finding{{findingConfigInvalid, severityError, err.Error(), "Correct or remove what the message names."}}
	}
	unavailable := func(err error) []finding {
		return []finding{{findingDaemonUnavailable, severityError, err.Error(), bus.Text("See " + p.DaemonLog() + ", or run `ccbus serve` to watch it start.")}}
	}
	client, err := a.Connect(ctx)
	if err != nil {
		return unavailable(err)
	}
	defer client.Close()
	// List comes before Status, since List waits for the scan that finds damaged files.
	sessions, err := client.List(bus.WithProgress(ctx, a.Progress()), bus.Filter{All: true})
	if err != nil {
		return unavailable(err)
	}
	status, err := client.Status(ctx)
	if err != nil {
		return unavailable(err)
	}
	members, err := client.Machines(ctx)
	if err != nil {
		return unavailable(err)
	}
	sessions = slices.DeleteFunc(sessions, func(s bus.Session) bool { return s.IsRemote })
	return slices.Concat(
		daemonFindings(status, a.Build.Version),
		passEnvFindings(settings.PassEnv, status.PassEnv),
		storeFindings(status.Store),
		hubFindings(status.Hub, members),
		clientFindings(status.Clients, sessions),
		sessionFindings(sessions),
		damageFindings(status.Damage),
	)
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
