// Package claudesetup knows what ccbus adds to Claude Code's settings, and
// speaks the protocol of the prompt hook that it installs.
//
// It is not a stable API.
package claudesetup

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/layers"
	"github.com/ccbus/ccbus/adapters/setup"
)

const (
	// hookSeconds is the client's own limit, should the hook's fail.
	hookSeconds    = 10
	inboundSetting = "crossSessionInbound"
)

// InboundChoice explains what AcceptInbound gives and costs.
const InboundChoice = `A session that bypasses permissions holds each message from outside until a person approves it, ` +
	`so an unattended worker gets no mail. With "crossSessionInbound": "accept" every session takes messages at once, ` +
	`from any program that runs as you, and acts on them with its own permissions.`

// Recipe registers the MCP server and the prompt hook, or removes them.
func Recipe(r setup.Request) setup.Recipe {
	recipe := setup.Recipe{Notes: []string{"Sessions that are open get the MCP tools when they are next started."}}
	server, hook := "Register the MCP server, which gives agents the bus's tools.", "Add the prompt hook, by which a sealed session refuses typed and native input."
	if r.Remove {
		recipe.Notes = nil
		server, hook = "Remove the MCP server.", "Remove the prompt hook."
	}
	for _, dir := range r.Dirs {
		recipe.Edits = append(recipe.Edits,
			setup.EditJSON(stateFile(dir), server, func(d *setup.JSON) error { return editServer(d, r) }),
			setup.EditJSON(settingsFile(dir), hook, func(d *setup.JSON) error { return editHook(d, r, layers.OnPrompt) }),
		)
	}
	return recipe
}

// StartHook has the prompt hook run when a session starts too, or no longer. That shows
// that the session runs it before it has had a prompt, so that a barrier can say so.
func StartHook(r setup.Request) []setup.Edit {
	why := "Run the hook at a session's start too, so that a barrier knows whether its seal is enforced."
	if r.Remove {
		why = "Remove the hook from a session's start."
	}
	var edits []setup.Edit
	for _, dir := range r.Dirs {
		edits = append(edits, setup.EditJSON(settingsFile(dir), why, func(d *setup.JSON) error { return editHook(d, r, layers.OnStart) }))
	}
	return edits
}

// AcceptInbound lets mail into every session without approval. Removal takes
// out that value only, and no other that the user has chosen.
func AcceptInbound(r setup.Request) []setup.Edit {
	why := "Let messages in without approval, in sessions that bypass permissions too."
	if r.Remove {
		why = "Go back to holding messages in sessions that bypass permissions."
	}
	var edits []setup.Edit
	for _, dir := range r.Dirs {
		edits = append(edits, setup.EditJSON(settingsFile(dir), why, func(d *setup.JSON) error {
			if !r.Remove {
				return d.Set("accept", inboundSetting)
			}
			if value := ""; d.Get(&value, inboundSetting) && value == "accept" {
				d.Delete(inboundSetting)
			}
			return nil
		}))
	}
	return edits
}

func settingsFile(dir string) string { return filepath.Join(dir, layers.FileName) }

// stateFile holds the user's MCP servers. It lies beside the default folder, and
// inside one that CLAUDE_CONFIG_DIR names.
func stateFile(dir string) string {
	const name = ".claude.json"
	home, err := os.UserHomeDir()
	if err == nil && dir == filepath.Join(home, ".claude") && dir != filepath.Clean(os.Getenv("CLAUDE_CONFIG_DIR")) {
		return filepath.Join(home, name)
	}
	return filepath.Join(dir, name)
}

// editServer sets key by key, so that what the user added to the entry stays.
func editServer(d *setup.JSON, r setup.Request) error {
	at := func(keys ...string) []string { return append([]string{"mcpServers", "ccbus"}, keys...) }
	if r.Remove {
		d.Delete(at()...)
		return nil
	}
	if err := d.Set("stdio", at("type")...); err != nil {
		return err
	}
	err := errors.Join(d.Set(r.Program, at("command")...), d.Set([]string{"mcp"}, at("args")...))
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		err = errors.Join(err, d.Set(r.Env[name], at("env", name)...))
	}
	return err
}

type handler struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
}

// editHook leaves one hook of ours for an event, where the first was, or none.
func editHook(d *setup.JSON, r setup.Request, event layers.HookEvent) error {
	command := hookCommand(r)
	ours := findHooks(d, event, command)
	keep := 1
	if r.Remove {
		keep = 0
	}
	for ; len(ours) > keep; ours = findHooks(d, event, command) {
		last := ours[len(ours)-1]
		if handlers := last[:len(last)-1]; d.Len(handlers...) == 1 {
			last = handlers[:len(handlers)-1] // The group goes with its only handler.
		}
		d.Delete(last...)
	}
	switch {
	case r.Remove:
		return nil
	case len(ours) == 1:
		return d.Set(command, append(ours[0], "command")...)
	}
	return d.Append(map[string][]handler{"hooks": {{"command", command, hookSeconds}}}, "hooks", string(event))
}

// ourHook tells ccbus, wherever it was installed, from another tool with a `hook claude`.
var ourHook = regexp.MustCompile(`ccbus[^/\\]*` + layers.HookArgs + `$`)

// findHooks returns the paths of ccbus's handlers.
func findHooks(d *setup.JSON, event layers.HookEvent, command string) [][]string {
	var paths [][]string
	for group := range d.Len("hooks", string(event)) {
		handlers := []string{"hooks", string(event), setup.Index(group), "hooks"}
		for i := range d.Len(handlers...) {
			path := slices.Concat(handlers, []string{setup.Index(i)})
			var found string
			if d.Get(&found, append(path, "command")...) && (found == command || ourHook.MatchString(found)) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// hookCommand is for a POSIX shell, which the client uses on Windows too.
func hookCommand(r setup.Request) string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		b.WriteString(name + "=" + shellWord(r.Env[name]) + " ")
	}
	return b.String() + shellWord(filepath.ToSlash(r.Program)) + layers.HookArgs
}

var plainWord = regexp.MustCompile(`^[\w/.:+@-]+$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
