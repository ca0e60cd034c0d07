// Package copilotsetup knows what ccbus adds to Copilot CLI's settings.
//
// It is not a stable API.
package copilotsetup

import (
	"path/filepath"

	"github.com/ccbus/ccbus/adapters/setup"
)

// Client returns `ccbus setup copilot`, given the extension's source.
func Client(extension string) setup.Client {
	return setup.Client{
		Summary: "Give Copilot CLI the MCP tools, and the extension that takes messages",
		Help: `Installs the extension through which a Copilot CLI session takes messages and
shows its queue, and registers the MCP server. It turns the client's experimental
mode on, without which no extension is loaded.`,
		Edits: func(r setup.Request) []setup.Edit { return edits(r, extension) },
		Notes: []string{
			"Copilot CLI loads extensions only in experimental mode, so setup turns that on. It enables the client's other experimental features too.",
			"Sessions that are open take messages once they are restarted or resumed.",
		},
		RemovalNotes: []string{`Experimental mode is left as it is. To turn it off, set "experimental" to false in Copilot CLI's settings.json.`},
	}
}

func edits(r setup.Request, extension string) []setup.Edit {
	install := setup.OwnFile(filepath.Join(r.Dir, "extensions", "ccbus", "extension.mjs"),
		r.Either("Install the extension, through which a session takes messages and shows its queue.", "Remove the extension."), r.Either(extension, ""))
	// A removal leaves an empty mcpServers, since the client rejects a file without that key.
	server := setup.EditJSONC(filepath.Join(r.Dir, "mcp-config.json"), r.WhyServer(), func(d *setup.Document) error { return r.EditServer(d, mcpServer) })
	if r.Remove { // Experimental mode stays on, since the user may have chosen it too.
		return []setup.Edit{install, server}
	}
	return []setup.Edit{install, server, setup.EditJSONC(filepath.Join(r.Dir, "settings.json"),
		"Turn experimental mode on, without which no extension is loaded.",
		func(d *setup.Document) error { return d.Set(true, "experimental") })}
}

// mcpServer allows all of the server's tools, unless the user has listed some.
var mcpServer = setup.Server{Table: "mcpServers", Defaults: map[string]any{"type": "local", "tools": []string{"*"}}}
