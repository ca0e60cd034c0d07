package main

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/mcpserver"
)

func newMCPCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve the bus's tools to an agent, over stdio",
		Long: `An MCP server for an agent's client to start; ` + "`ccbus setup`" + ` registers it.
The first tool call starts the daemon if none runs.`,
		Example: "  claude mcp add ccbus -- ccbus mcp",
		Args:    takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := mcpserver.Serve(cmd.Context(), &mcp.StdioTransport{}, mcpserver.Options{
				Version: buildVersion(), Connect: a.connect, Process: bus.ThisProcess(),
			})
			if cmd.Context().Err() != nil {
				return nil // A signal is how a client ends its servers.
			}
			return err
		},
	}
}
