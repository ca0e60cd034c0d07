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
	install := setup.Edit{
		Path: filepath.Join(r.Dir, "extensions", "ccbus", "extension.mjs"), OwnDir: true,
		Why:     r.Either("Install the extension, through which a session takes messages and shows its queue.", "Remove the extension."),
		Rewrite: func(string) (string, error) { return r.Either(extension, ""), nil },
	}
	server := setup.EditJSONC(filepath.Join(r.Dir, "mcp-config.json"), r.WhyServer(), func(d *setup.JSON) error { return editServer(d, r) })
	if r.Remove { // Experimental mode stays on, since the user may have chosen it too.
		return []setup.Edit{install, server}
	}
	return []setup.Edit{install, server, setup.EditJSONC(filepath.Join(r.Dir, "settings.json"),
		"Turn experimental mode on, without which no extension is loaded.",
		func(d *setup.JSON) error { return d.Set(true, "experimental") })}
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
