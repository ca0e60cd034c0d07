package clientsetup

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/adapters/claude/claudesetup"
	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/config"
)

func newSetupClaudeCmd(s *setupRun) *cobra.Command {
	var acceptInbound bool
	cmd := &cobra.Command{
		Use:   "claude",
		Short: "Give Claude Code the MCP tools, and the hook that enforces a seal",
		Example: `  ccbus setup claude
  ccbus setup claude --yes --accept-inbound`,
		Args: cli.Takes(),
		RunE: s.withRecipe(func(ctx context.Context, cfg config.Config, request setup.Request) (setup.Recipe, error) {
			request.Dirs = cfg.Claude.Dirs
			recipe, inbound := claudesetup.Recipe(request), claudesetup.AcceptInbound(request)
			recipe.Edits = append(recipe.Edits, claudesetup.StartHook(request)...)
			open, err := setup.NewPlan(inbound)
			switch {
			case err != nil || acceptInbound || len(open) == 0:
				// There is no choice left to make, or the whole plan will name the bad file.
			case request.Remove:
				recipe.Notes = append(recipe.Notes, "Sessions still accept messages without approval. To undo that too, add --accept-inbound.")
			case s.canAsk():
				s.Stderr.Hanging(display.Span{}, display.Text(claudesetup.InboundChoice))
				if acceptInbound, err = s.ask(ctx, "Accept messages without approval?"); err != nil {
					return recipe, err
				}
			default:
				recipe.Notes = append(recipe.Notes, claudesetup.InboundChoice+" To choose that, add --accept-inbound.")
			}
			if acceptInbound {
				recipe.Edits = append(recipe.Edits, inbound...)
			}
			return recipe, nil
		}),
	}
	cmd.Flags().BoolVar(&acceptInbound, "accept-inbound", false,
		"also let messages in without approval, in sessions that bypass permissions; --yes alone does not")
	return cmd
}
