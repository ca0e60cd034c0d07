// Package codexsetup knows what ccbus adds to Codex's settings.
//
// It is not a stable API.
package codexsetup

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/ccbus/ccbus/adapters/setup"
)

// table is a TOML table. The user's keys can hold anything.
type table = map[string]any

const servers, name = "mcp_servers", "ccbus"

// toolTimeout is in seconds. Codex gives up on a tool after a minute, and a tool that
// awaits an ack takes as long as another session's turn.
const toolTimeout int64 = 24 * 60 * 60

// Client is `ccbus setup codex`.
var Client = setup.Client{
	Summary: "Give Codex the MCP tools",
	Help: `Registers the MCP server, which is how an agent in Codex's sandbox reaches the bus.
A Codex thread takes messages without this.`,
	Edits: func(r setup.Request) []setup.Edit {
		return []setup.Edit{{
			Path:    filepath.Join(r.Dir, "config.toml"),
			Why:     r.Either("Register the MCP server, which gives agents the bus's tools, in the sandbox too.", "Remove the MCP server."),
			Rewrite: func(text string) (string, error) { return rewrite(text, r) },
		}}
	},
	Notes: []string{"Threads that are open get the tools once they are resumed."},
}

// rewrite replaces the lines of the server's tables, and keeps all other lines as they are.
func rewrite(text string, r setup.Request) (string, error) {
	entry, others, err := parse(text)
	if err != nil {
		return "", err
	}
	wanted := wantedEntry(entry, r)
	if reflect.DeepEqual(entry, wanted) {
		return text, nil
	}
	next := withoutEntry(text)
	if wanted != nil {
		lines, err := toml.Marshal(table{servers: table{name: wanted}})
		if err != nil {
			return "", err
		}
		if next != "" {
			next = strings.TrimSuffix(next, "\n") + "\n\n"
		}
		next += strings.TrimPrefix(string(lines), "["+servers+"]\n")
	}
	if got, kept, err := parse(next); err != nil || !reflect.DeepEqual(got, wanted) || !reflect.DeepEqual(kept, others) {
		return "", errors.New("its MCP servers are not written as [mcp_servers.NAME] tables, which is the only form that setup edits")
	}
	return next, nil
}

// parse returns the server's entry, or nil, and all other settings.
func parse(text string) (entry, others table, err error) {
	others = table{}
	if err := toml.Unmarshal([]byte(text), &others); err != nil {
		if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := bad.Position()
			err = fmt.Errorf("line %d: %w", line, err)
		}
		return nil, nil, err
	}
	if all, ok := others[servers].(table); ok {
		entry, _ = all[name].(table)
		if delete(all, name); len(all) == 0 {
			delete(others, servers)
		}
	}
	return entry, others, nil
}

// wantedEntry returns the server's entry as r wants it, with the user's additions, or nil for a removal.
func wantedEntry(entry table, r setup.Request) table {
	if r.Remove {
		return nil
	}
	wanted := table{"tool_timeout_sec": toolTimeout}
	maps.Copy(wanted, entry)
	wanted["command"], wanted["args"] = r.Program, []any{"mcp"}
	if len(r.Env) > 0 {
		env := table{}
		if had, ok := entry["env"].(table); ok {
			maps.Copy(env, had)
		}
		for variable, value := range r.Env {
			env[variable] = value
		}
		wanted["env"] = env
	}
	return wanted
}

var (
	anyHeader = regexp.MustCompile(`^\s*\[\[?[\w"' -]+(\..+)?\]\s*(#.*)?\n?$`)
	ownHeader = regexp.MustCompile(`^\s*\[\s*["']?` + servers + `["']?\s*\.\s*["']?` + name + `["']?\s*[.\]]`)
)

// withoutEntry drops the server's tables, each with the blank line before it.
// Comments after a table's last key belong to the next table, and stay.
func withoutEntry(text string) string {
	var kept, trailing string
	var inside bool
	for line := range strings.Lines(text) {
		switch bare := strings.TrimSpace(line); {
		case ownHeader.MatchString(line):
			if inside, trailing = true, ""; strings.HasSuffix(kept, "\n\n") {
				kept = kept[:len(kept)-1]
			}
		case !inside || anyHeader.MatchString(line):
			kept, inside, trailing = kept+trailing+line, false, ""
		case bare == "" || bare[0] == '#':
			trailing += line
		default:
			trailing = ""
		}
	}
	return kept + trailing
}
