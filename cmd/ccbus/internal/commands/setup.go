package commands

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/clientsetup"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/doctor"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/mcpserver"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/config/paths"
)

var setupCommands = group{demoCommand, clientsetup.Command, mcpCommand, doctor.Command, configCommand, completionCommand}

func mcpCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "mcp"
	cmd.Short = "Serve the bus's tools to an agent, over stdio"
	cmd.Long = `Run an MCP server. An agent's client starts it, and "ccbus setup" registers it. It
starts the daemon if none runs. See docs/orchestrating.md.`
	cmd.Example = "  claude mcp add ccbus -- ccbus mcp"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		a.StartDaemonForSession()
		err := mcpserver.Serve(cmd.Context(), mcpserver.Stdio(a.Stdin, os.Stdout), mcpserver.Options{
			Version: a.Build.Version, Connect: a.Connect, Process: bus.ThisProcess(), Identify: catalog.MCPCaller, Folder: paths.Folder,
			Escape: adapters.EscapeTags, Agents: catalog.MCPNames(),
		})
		if cmd.Context().Err() != nil {
			return nil // A client ends its MCP servers with a signal.
		}
		return err
	}
}

func configCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "config"
	cmd.Short = "Show the settings and where each came from, or set one"
	cmd.Long = `Show each setting's value and origin: a "CCBUS_*" variable, over config.yaml, over
the recorded folders and the default. A running daemon follows the files. See
docs/configuration.md.
JSON: {key, value, origin, source, description}, or an array of them.`
	cmd.Example = `  ccbus config
  ccbus config set adoptPeerMessages true`

	show := cli.WithPaths(func(_ context.Context, p paths.Paths, _ []string) error { return showSettings(a, p) })
	// The keys are listed only on Tab, since building the schema would slow every command's start.
	keys := func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return daemon.Schema().Keys(), cobra.ShellCompDirectiveNoFileComp
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "show",
		Short:   "Show every setting",
		Example: "  ccbus config show --json",
		RunE:    show,
	}, &cobra.Command{
		Use:               "get KEY",
		Short:             "Print one setting's value",
		Example:           "  ccbus config get ttl",
		ValidArgsFunction: keys,
		RunE: cli.WithPaths(func(_ context.Context, p paths.Paths, args []string) error {
			setting, err := daemon.Schema().Get(p, args[0])
			return cli.Show(a, setting, err, func(out *display.Screen, s config.Setting) { out.Line(display.Text(s.Value)) })
		}),
	}, &cobra.Command{
		Use:   "set KEY VALUE",
		Short: "Write one setting to config.yaml",
		Long:  "Check a value and write it to config.yaml, whose other lines stay. A list is written as in PATH.",
		Example: `  ccbus config set ttl 2d
  ccbus config set claude.dirs ~/.claude:~/.claude-work`,
		ValidArgsFunction: keys,
		RunE:              cli.WithPaths(func(_ context.Context, p paths.Paths, args []string) error { return setSetting(a, p, args[0], args[1]) }),
	})
	cmd.Args = cli.Takes()
	cmd.RunE = show
}

func showSettings(a *cli.App, p paths.Paths) error {
	settings, err := daemon.Schema().Settings(p, nil)
	return cli.Show(a, settings, err, func(out *display.Screen, settings []config.Setting) {
		var rows [][]display.Span
		for _, s := range settings {
			origin := display.Cyan.Of(display.ShortPath(s.Source))
			if s.Origin == config.FromDefault {
				origin = display.Dim.Of(string(s.Origin))
			}
			rows = append(rows, []display.Span{display.Bold.Of(s.Key), display.Text(s.Value), origin, display.Dim.Of(s.Description)})
		}
		out.Table([]display.Column{
			{Title: "KEY"}, {Title: "VALUE", Min: 36}, {Title: "FROM", Min: 22, KeepEnd: true}, {Title: "MEANING", Min: 36, Spare: 1},
		}, rows)
		a.Note("The file is %s", p.ConfigFile())
	})
}

// setSetting writes a setting to the file, and prints the value that is then in
// effect, which may come from a variable instead.
func setSetting(a *cli.App, p paths.Paths, key, value string) error {
	if err := daemon.Schema().Set(p, key, value); err != nil {
		return err
	}
	setting, err := daemon.Schema().Get(p, key)
	if err != nil {
		return cli.BadCall("%s is saved, but: %v", key, err)
	}
	return a.Print(setting, func(out *display.Screen) {
		out.Line(display.Plain.Format("%s = %s", setting.Key, setting.Value))
		switch {
		case setting.Origin != config.FromFile:
			a.Note("The new value is saved, but %s outranks the file.", setting.Source)
		case paths.Locked(p.Lock()) && (setting.Key == "machine" || setting.Key == "port"):
			a.Note("This key takes effect at the daemon's next start. %s", render.RestartAdvice)
		}
	})
}

func completionCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "completion bash|zsh|fish|powershell"
	cmd.Short = "Print a shell's completion script"
	cmd.Long = `Print a shell's completion script. It completes sessions, messages and claims while
a daemon runs, and never starts one. JSON: {shell, script}.`
	cmd.Example = `  source <(ccbus completion bash)
  ccbus completion zsh > "${fpath[1]}/_ccbus"
  ccbus completion fish > ~/.config/fish/completions/ccbus.fish
  ccbus completion powershell | Out-String | Invoke-Expression`

	type result struct {
		Shell  string `json:"shell"`
		Script string `json:"script"`
	}
	cmd.Args = cobra.MatchAll(cli.Takes("the shell"), cobra.OnlyValidArgs)
	cmd.ValidArgs = []string{"bash", "zsh", "fish", "powershell"}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var script strings.Builder
		switch root := cmd.Root(); args[0] {
		case "bash":
			err = root.GenBashCompletionV2(&script, true)
		case "zsh":
			err = root.GenZshCompletion(&script)
		case "fish":
			err = root.GenFishCompletion(&script, true)
		default:
			err = root.GenPowerShellCompletionWithDesc(&script)
		}
		return cli.Show(a, result{args[0], script.String()}, err, func(out *display.Screen, r result) { out.Printf("%s", r.Script) })
	}
}
