// Package catalog lists the clients that ccbus knows. The daemon's adapters, the
// config keys and the commands `setup` and `hook` are all made from this list.
//
// It is not a stable API.
package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude"
	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/copilot"
	"github.com/ccbus/ccbus/events"
)

// Clients are in the order in which they are shown, and asked to identify a caller.
var Clients = []adapters.Declaration{
	claude.Declaration,
	copilot.Declaration,
	codex.Declaration,
}

// Named returns the client that has a name.
func Named(name events.Client) (_ adapters.Declaration, known bool) {
	if i := slices.Index(Names(), string(name)); i >= 0 {
		return Clients[i], true
	}
	return adapters.Declaration{}, false
}

// Names returns the clients' names.
func Names() []string {
	return collect(func(c adapters.Declaration) []string { return []string{string(c.Name)} })
}

// Titles lists the clients for a sentence, with a conjunction such as "or" before the last.
func Titles(conjunction string) string {
	titles := collect(func(c adapters.Declaration) []string { return []string{c.Title} })
	last := len(titles) - 1
	return strings.Join(titles[:last], ", ") + " " + conjunction + " " + titles[last]
}

// IdentityVariables returns the variables by which any client tells a command its session.
func IdentityVariables() []string {
	return collect(func(c adapters.Declaration) []string { return c.IdentityVariables })
}

// SessionVariables returns the variables that make a command part of any client's session.
func SessionVariables() []string {
	return collect(func(c adapters.Declaration) []string { return slices.Concat(c.IdentityVariables, c.SessionVariables) })
}

// Variables returns those of the daemon's variables that any client's adapter or config folder goes by.
func Variables() []string {
	return collect(func(c adapters.Declaration) []string { return append([]string{c.DirVariable}, c.Variables...) })
}

// MCPCaller applies every client's [adapters.Declaration.MCPCaller].
func MCPCaller(env map[string]string, meta map[string]any) (session events.SessionID) {
	for _, client := range Clients {
		if client.MCPCaller != nil {
			session = cmp.Or(client.MCPCaller(env, meta), session)
		}
	}
	return session
}

// MCPNames returns the names that the clients give an MCP server.
func MCPNames() []string {
	return collect(func(c adapters.Declaration) []string { return []string{c.MCPName} })
}

func collect(of func(adapters.Declaration) []string) (all []string) {
	for _, client := range Clients {
		all = append(all, of(client)...)
	}
	return all
}
