package main

import (
	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/config/paths"
)

func newConfigCmd(a *app) *cobra.Command {
	show := withPaths(func(p paths.Paths, _ []string) error { return a.showSettings(p) })
	keys := firstArg(cobra.FixedCompletions(config.Keys(), cobra.ShellCompDirectiveNoFileComp))
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Show the settings and where each came from, or set one",
		Long:  "Show each setting's value and origin: a CCBUS_* variable, over config.yaml, over the default.",
		Example: `  ccbus config
  ccbus config set adoptPeerMessages true`,
		Args: takes(),
		RunE: show,
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "show",
		Short:   "Show every setting",
		Example: "  ccbus config show --json",
		Args:    takes(),
		RunE:    show,
	}, &cobra.Command{
		Use:               "get KEY",
		Short:             "Print one setting's value",
		Example:           "  ccbus config get ttl",
		Args:              takes("KEY"),
		ValidArgsFunction: keys,
		RunE: withPaths(func(p paths.Paths, args []string) error {
			setting, err := config.Get(p, args[0])
			if err != nil {
				return err
			}
			return a.print(setting, func(out *display.Screen) { out.Line(plain(setting.Value)) })
		}),
	}, &cobra.Command{
		Use:   "set KEY VALUE",
		Short: "Write one setting to config.yaml",
		Long:  "Check a value and write it to config.yaml, whose other lines stay. A list is written as in PATH.",
		Example: `  ccbus config set ttl 2d
  ccbus config set claude.dirs ~/.claude:~/.claude-work`,
		Args:              takes("KEY", "VALUE"),
		ValidArgsFunction: keys,
		RunE:              withPaths(func(p paths.Paths, args []string) error { return a.setSetting(p, args[0], args[1]) }),
	})
	return cmd
}

func withPaths(run func(paths.Paths, []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		p, err := paths.Default()
		if err != nil {
			return err
		}
		return run(p, args)
	}
}

func (a *app) showSettings(p paths.Paths) error {
	settings, err := config.Settings(p, nil)
	if err != nil {
		return err
	}
	return a.print(settings, func(out *display.Screen) {
		var rows [][]display.Span
		for _, s := range settings {
			origin := display.Cyan.Of(shortPath(s.Source))
			if s.Origin == config.FromDefault {
				origin = display.Dim.Of(string(s.Origin))
			}
			rows = append(rows, []display.Span{display.Bold.Of(s.Key), plain(s.Value), origin, display.Dim.Of(s.Description)})
		}
		out.Table([]display.Column{
			{Title: "KEY"}, {Title: "VALUE", Min: 36}, {Title: "FROM", Min: 22, KeepEnd: true}, {Title: "MEANING", Min: 36, Spare: 1},
		}, rows)
		a.note("The file is %s", p.ConfigFile())
	})
}

// setSetting prints the value that is then in effect, which a variable may outrank.
func (a *app) setSetting(p paths.Paths, key, value string) error {
	if err := config.Set(p, key, value); err != nil {
		return err
	}
	setting, err := config.Get(p, key)
	if err != nil {
		return badCall("%s is saved, but: %v", key, err)
	}
	return a.print(setting, func(out *display.Screen) {
		out.Line(display.Plain.Format("%s = %s", setting.Key, setting.Value))
		switch {
		case setting.Origin != config.FromFile:
			a.note("The new value is saved, but %s outranks the file.", setting.Source)
		case paths.Locked(p.Lock()):
			a.note("The daemon reads its settings as it starts: run `ccbus stop`, then any command.")
		}
	})
}
