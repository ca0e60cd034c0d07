package clientsetup

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/adapters/codex/codexsetup"
	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/config"
)

func newSetupCodexCmd(s *setupRun) *cobra.Command {
	return &cobra.Command{
		Use:   "codex",
		Short: "Give Codex the MCP tools",
		Long: `Registers the MCP server, which is how an agent in Codex's sandbox reaches the bus.
A Codex thread takes mail without this.`,
		Example: `  ccbus setup codex
  ccbus setup codex --remove --yes`,
		Args: cli.Takes(),
		RunE: s.withRecipe(func(_ context.Context, cfg config.Config, request setup.Request) (setup.Recipe, error) {
			request.Dirs = cfg.Codex.Dirs
			return codexsetup.Recipe(request), nil
		}),
	}
}
