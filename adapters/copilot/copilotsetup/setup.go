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
		Recipe: func(r setup.Request) setup.Recipe { return recipe(r, extension) },
	}
}

// recipe leaves experimental mode on at a removal, since the user may have chosen it too.
func recipe(r setup.Request, extension string) setup.Recipe {
	var edits []setup.Edit
	for _, dir := range r.Dirs {
		edits = append(edits,
			setup.Edit{
				Path: filepath.Join(dir, "extensions", "ccbus", "extension.mjs"), OwnDir: true,
				Why:     r.Either("Install the extension, through which a session takes messages and shows its queue.", "Remove the extension."),
				Rewrite: func(string) (string, error) { return r.Either(extension, ""), nil },
			},
			setup.EditJSONC(filepath.Join(dir, "mcp-config.json"),
				r.Either("Register the MCP server, which gives agents the bus's tools.", "Remove the MCP server."),
				func(d *setup.JSON) error { return editServer(d, r) }),
		)
		if !r.Remove {
			edits = append(edits, setup.EditJSONC(filepath.Join(dir, "settings.json"),
				"Turn experimental mode on, without which no extension is loaded.",
				func(d *setup.JSON) error { return d.Set(true, "experimental") }))
		}
	}
	if r.Remove {
		return setup.Recipe{Edits: edits, Notes: []string{`Experimental mode is left as it is. To turn it off, set "experimental" to false in Copilot CLI's settings.json.`}}
	}
	return setup.Recipe{Edits: edits, Notes: []string{
		"Copilot CLI loads extensions only in experimental mode, so setup turns that on. It enables the client's other experimental features too.",
		"Sessions that are open take messages once they are restarted or resumed.",
	}}
}

// editServer allows all of the server's tools, unless the user has listed some.
func editServer(d *setup.JSON, r setup.Request) error {
	const servers = "mcpServers"
	if r.Remove && d.Len(servers) == 1 && d.Len(servers, "ccbus") > 0 {
		return d.Set(struct{}{}, servers) // The client rejects a file without the key.
	}
	if err := r.EditServer(d, "local"); err != nil || r.Remove || d.Get(new([]string), servers, "ccbus", "tools") {
		return err
	}
	return d.Set([]string{"*"}, servers, "ccbus", "tools")
}
