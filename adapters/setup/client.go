package setup

import (
	"errors"
	"maps"
	"slices"
)

// Client is what `ccbus setup NAME` does for one client.
type Client struct {
	// Summary and Help are the command's short and long help. Help may be empty.
	Summary, Help string
	Recipe        func(Request) Recipe
	// Choice may be nil.
	Choice *Choice
}

// Choice is a part of a setup that is made, or removed, only if the user asks for it:
// by a flag, or by answering a question. --yes alone does not choose it.
type Choice struct {
	Flag, Usage string
	// Explanation says what the choice gives and costs. Question follows it on a terminal.
	Explanation, Question string
	// Remains says what still holds after a removal without the flag.
	Remains string
	Edits   func(Request) []Edit
}

// Request is what the user asked of one client.
type Request struct {
	// Dirs are the client's config folders, one per account.
	Dirs []string
	// Program is the full path of ccbus.
	Program string
	// Env holds the variables that Program needs to find the user's daemon. It is
	// empty unless the user has moved ccbus's folders.
	Env map[string]string
	// Remove takes out what setup put in.
	Remove bool
}

// Either returns the text for an installation or the text for a removal, as r asks.
func (r Request) Either(installing, removing string) string {
	if r.Remove {
		return removing
	}
	return installing
}

// Recipe is a client's answer to a Request.
type Recipe struct {
	Edits []Edit
	// Notes tell the user what is left to do, such as restarting open sessions.
	Notes []string
}

// EditServer puts ccbus's MCP server in a file's mcpServers, or takes it out. transport is
// the client's word for stdio. It sets key by key, so that the user's additions to the entry stay.
func (r Request) EditServer(d *JSON, transport string) error {
	at := func(keys ...string) []string { return append([]string{"mcpServers", "ccbus"}, keys...) }
	if r.Remove {
		d.Delete(at()...)
		return nil
	}
	if err := d.Set(transport, at("type")...); err != nil {
		return err
	}
	err := errors.Join(d.Set(r.Program, at("command")...), d.Set([]string{"mcp"}, at("args")...))
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		err = errors.Join(err, d.Set(r.Env[name], at("env", name)...))
	}
	return err
}
