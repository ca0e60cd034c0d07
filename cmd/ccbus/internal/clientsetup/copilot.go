package clientsetup

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/adapters/copilot/copilotsetup"
	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/config"
)

func newSetupCopilotCmd(s *setupRun) *cobra.Command {
	return &cobra.Command{
		Use:   "copilot",
		Short: "Give Copilot CLI the MCP tools, and the extension that takes mail",
		Long: `Installs the extension through which a Copilot CLI session takes mail and shows
its queue, and registers the MCP server. It turns the client's experimental mode
on, without which no extension is loaded.`,
		Example: `  ccbus setup copilot
  ccbus setup copilot --remove --yes`,
		Args: cli.Takes(),
		RunE: s.withRecipe(func(_ context.Context, cfg config.Config, request setup.Request) (setup.Recipe, error) {
			request.Dirs = cfg.Copilot.Dirs
			return copilotsetup.Recipe(request), nil
		}),
	}
}
