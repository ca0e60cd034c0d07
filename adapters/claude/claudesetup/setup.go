// Package claudesetup knows what ccbus adds to Claude Code's settings, and
// speaks the protocol of the prompt hook that it installs.
//
// It is not a stable API.
package claudesetup

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/layers"
	"github.com/ccbus/ccbus/adapters/setup"
)

// hookSeconds is how long the client waits for the hook, should the hook's own time limit fail.
const hookSeconds = 10

// Client is `ccbus setup claude`.
var Client = setup.Client{
	Summary: "Give Claude Code the MCP tools, and the hook that enforces a seal",
	Edits: func(r setup.Request) []setup.Edit {
		server := setup.EditJSON(stateFile(r.Dir), r.WhyServer(), func(d *setup.JSON) error { return r.EditServer(d, "stdio") })
		return []setup.Edit{server, promptHook(r), startHook(r)}
	},
	Notes: []string{"Sessions that are open get the MCP tools when they are next started."},
	Choice: &setup.Choice{
		Flag:  "accept-inbound",
		Usage: "also let messages in without approval, in sessions that bypass permissions; --yes alone does not",
		Explanation: `A session that bypasses permissions holds each message from outside until a person approves it, ` +
			`so an unattended worker gets none. With "crossSessionInbound": "accept" every session takes messages at once, ` +
			`from any program that runs as you, and acts on them with its own permissions.`,
		Question: "Accept messages without approval?",
		Remains:  "Sessions still accept messages without approval.",
		Edits:    acceptInbound,
	},
}

func promptHook(r setup.Request) setup.Edit {
	why := r.Either("Add the prompt hook, by which a sealed session refuses prompts and peer messages.", "Remove the prompt hook.")
	return setup.EditJSON(settingsFile(r), why, func(d *setup.JSON) error { return editHook(d, r, layers.OnPrompt) })
}

// startHook lets a barrier know that a session runs the hook, even before the session's first prompt.
func startHook(r setup.Request) setup.Edit {
	why := r.Either("Run the hook at a session's start too, so that a barrier knows whether its seal is enforced.", "Remove the hook from a session's start.")
	return setup.EditJSON(settingsFile(r), why, func(d *setup.JSON) error { return editHook(d, r, layers.OnStart) })
}

// acceptInbound lets messages into every session without approval. A removal takes out
// the value "accept" only, and no other value that the user has chosen.
func acceptInbound(r setup.Request) []setup.Edit {
	why := r.Either("Let messages in without approval, in sessions that bypass permissions too.", "Go back to holding messages in sessions that bypass permissions.")
	return []setup.Edit{setup.EditJSON(settingsFile(r), why, func(d *setup.JSON) error {
		if !r.Remove {
			return d.Set("accept", layers.InboundKey)
		}
		if value := ""; d.Get(&value, layers.InboundKey) && value == "accept" {
			return d.Delete(layers.InboundKey)
		}
		return nil
	})}
}

func settingsFile(r setup.Request) string { return filepath.Join(r.Dir, layers.FileName) }

// stateFile returns the file that holds the user's MCP servers. It lies beside the default
// config folder, but inside a folder that CLAUDE_CONFIG_DIR names.
func stateFile(dir string) string {
	const name = ".claude.json"
	home, err := os.UserHomeDir()
	if err == nil && dir == filepath.Join(home, ".claude") && dir != filepath.Clean(os.Getenv("CLAUDE_CONFIG_DIR")) {
		return filepath.Join(home, name)
	}
	return filepath.Join(dir, name)
}

type handler struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
}

// editHook leaves exactly one ccbus hook for an event, or none for a removal. Of several, the first stays.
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
		if err := d.Delete(last...); err != nil {
			return err
		}
	}
	switch {
	case r.Remove:
		return nil
	case len(ours) == 1:
		return d.Set(command, append(ours[0], "command")...)
	}
	return d.Append(map[string][]handler{"hooks": {{"command", command, hookSeconds}}}, "hooks", string(event))
}

// ourHook matches ccbus's hook wherever ccbus was installed, but not another tool's `hook claude`.
var ourHook = regexp.MustCompile(`ccbus[^/\\]*` + layers.HookArgs + `$`)

// findHooks returns the paths of ccbus's handlers.
func findHooks(d *setup.JSON, event layers.HookEvent, command string) [][]string {
	var paths [][]string
	for group := range d.Len("hooks", string(event)) {
		handlers := []string{"hooks", string(event), strconv.Itoa(group), "hooks"}
		for i := range d.Len(handlers...) {
			path := slices.Concat(handlers, []string{strconv.Itoa(i)})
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
