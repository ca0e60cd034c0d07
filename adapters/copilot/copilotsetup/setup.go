// Package copilotsetup knows what ccbus adds to Copilot CLI's settings.
//
// It is not a stable API.
package copilotsetup

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/ccbus/ccbus/adapters/copilot"
	"github.com/ccbus/ccbus/adapters/setup"
)

// Recipe installs the extension, turns on the experimental mode without which
// the client loads none, and registers the MCP server. Removal leaves the mode
// on, since the user may have chosen it too.
func Recipe(r setup.Request) setup.Recipe {
	recipe := setup.Recipe{Notes: []string{
		"Copilot CLI loads extensions only in experimental mode, so setup turns that on. It enables the client's other experimental features too.",
		"Sessions that are open take mail once they are restarted or resumed.",
	}}
	source, extension := copilot.Extension, "Install the extension, through which a session takes mail and shows its queue."
	server := "Register the MCP server, which gives agents the bus's tools."
	if r.Remove {
		recipe.Notes = []string{`Experimental mode is left as it is. To turn it off, set "experimental" to false in Copilot CLI's settings.json.`}
		source, extension, server = "", "Remove the extension.", "Remove the MCP server."
	}
	for _, dir := range r.Dirs {
		recipe.Edits = append(recipe.Edits,
			setup.Edit{
				Path: filepath.Join(dir, "extensions", "ccbus", "extension.mjs"), Why: extension, OwnDir: true,
				Rewrite: func(string) (string, error) { return source, nil },
			},
			setup.EditJSONC(filepath.Join(dir, "mcp-config.json"), server, func(d *setup.JSON) error { return editServer(d, r) }),
		)
		if !r.Remove {
			recipe.Edits = append(recipe.Edits, setup.EditJSONC(filepath.Join(dir, "settings.json"),
				"Turn experimental mode on, without which no extension is loaded.",
				func(d *setup.JSON) error { return d.Set(true, "experimental") }))
		}
	}
	return recipe
}

// editServer sets key by key, so that what the user changed in the entry stays.
func editServer(d *setup.JSON, r setup.Request) error {
	const servers = "mcpServers"
	at := func(keys ...string) []string { return append([]string{servers, "ccbus"}, keys...) }
	if r.Remove {
		if d.Len(servers) == 1 && d.Len(at()...) > 0 {
			return d.Set(struct{}{}, servers) // The client rejects a file without the key.
		}
		d.Delete(at()...)
		return nil
	}
	if err := d.Set("local", at("type")...); err != nil {
		return err
	}
	err := errors.Join(d.Set(r.Program, at("command")...), d.Set([]string{"mcp"}, at("args")...))
	if !d.Get(new([]string), at("tools")...) {
		err = errors.Join(err, d.Set([]string{"*"}, at("tools")...))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		err = errors.Join(err, d.Set(r.Env[name], at("env", name)...))
	}
	return err
}
