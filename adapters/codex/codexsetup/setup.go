// Package codexsetup knows what ccbus adds to Codex's settings.
//
// It is not a stable API.
package codexsetup

import (
	"path/filepath"

	"github.com/ccbus/ccbus/adapters/setup"
)

// toolTimeout is in seconds. Codex gives up on a tool after a minute, and a tool that
// awaits an ack takes as long as another session's turn.
const toolTimeout = 24 * 60 * 60

var server = setup.Server{Table: "mcp_servers", Passes: "env_vars", Defaults: map[string]any{"tool_timeout_sec": toolTimeout}}

// Client is `ccbus setup codex`.
var Client = setup.Client{
	Summary: "Give Codex the MCP tools",
	Help: `Registers the MCP server, which is how an agent in Codex's sandbox reaches the bus.
A Codex thread takes messages without this.`,
	Edits: func(r setup.Request) []setup.Edit {
		why := r.Either("Register the MCP server, which gives agents the bus's tools, in the sandbox too.", "Remove the MCP server.")
		return []setup.Edit{setup.EditTOML(filepath.Join(r.Dir, "config.toml"), why, func(d *setup.Document) error { return r.EditServer(d, server) })}
	},
	Notes: []string{"Threads that are open get the tools once they are resumed."},
}
