// Package claudesetup knows what ccbus adds to Claude Code's settings, and
// speaks the protocol of the prompt hook that it installs.
//
// It is not a stable API.
package claudesetup

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/layers"
	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/events"
)

// hookSeconds is how long the client waits for the hook, should the hook's own time limit fail.
const hookSeconds = 10

// Client is `ccbus setup claude`.
var Client = setup.Client{
	Summary: "Give Claude Code the MCP tools, and the hook that enforces a seal",
	Edits: func(r setup.Request) []setup.Edit {
		return []setup.Edit{server(r), promptHook(r), startHook(r), statusLine(r)}
	},
	Notes: []string{"Sessions that are open get the MCP tools when they are next started."},
	Tap:   statusLineTap,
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

func server(r setup.Request) setup.Edit {
	const table = "mcpServers"
	return setup.EditJSON(stateFile(r.Dir), r.WhyServer(), func(d *setup.Document) error {
		before := d.Len(table)
		if err := r.EditServer(d, setup.Server{Table: table, Defaults: map[string]any{"type": "stdio"}}); err != nil || before == 0 {
			return err
		}
		return d.Prune(table)
	})
}

func promptHook(r setup.Request) setup.Edit {
	why := r.Either("Add the prompt hook, by which a sealed session refuses prompts and peer messages.", "Remove the prompt hook.")
	return editSettings(r, why, func(d *setup.Document) error { return editHook(d, r, layers.OnPrompt) })
}

// startHook lets a barrier know that a session runs the hook, even before the session's first prompt.
func startHook(r setup.Request) setup.Edit {
	why := r.Either("Run the hook at a session's start too, so that a barrier knows whether its seal is enforced.", "Remove the hook from a session's start.")
	return editSettings(r, why, func(d *setup.Document) error { return editHook(d, r, layers.OnStart) })
}

// acceptInbound lets messages into every session without approval. A removal takes out
// the value "accept" only, and no other value that the user has chosen.
func acceptInbound(r setup.Request) []setup.Edit {
	why := r.Either("Let messages in without approval, in sessions that bypass permissions too.", "Go back to holding messages in sessions that bypass permissions.")
	return []setup.Edit{editSettings(r, why, func(d *setup.Document) error {
		if !r.Remove {
			return d.Set("accept", layers.InboundKey)
		}
		if value := ""; d.Get(&value, layers.InboundKey) && value == "accept" {
			return d.Delete(layers.InboundKey)
		}
		return nil
	})}
}

func editSettings(r setup.Request, why string, change func(*setup.Document) error) setup.Edit {
	edit := setup.EditJSON(filepath.Join(r.Dir, layers.FileName), why, change)
	edit.UTF16 = true
	return edit
}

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
func editHook(d *setup.Document, r setup.Request, event layers.HookEvent) error {
	ours := findHooks(d, r, event)
	if !r.Remove {
		if len(ours) == 0 {
			return d.Append(map[string][]handler{"hooks": {{"command", hookCommand(r), hookSeconds}}}, "hooks", string(event))
		}
		if err := d.Set(hookCommand(r), append(ours[0], "command")...); err != nil {
			return err
		}
		ours = ours[1:]
	}
	for _, path := range slices.Backward(ours) {
		if err := deleteHook(d, path); err != nil {
			return err
		}
	}
	return nil
}

// deleteHook takes out a handler. Its group goes with its only handler, as does whatever that leaves empty.
func deleteHook(d *setup.Document, path []string) error {
	handlers := path[:len(path)-1]
	if err := d.Delete(path...); err != nil || d.Len(handlers...) > 0 {
		return err
	}
	group := handlers[:len(handlers)-1]
	if d.Len(group...) > 1 { // It has a matcher.
		if err := d.Delete(group...); err != nil {
			return err
		}
		return d.Prune(group[:len(group)-1]...)
	}
	return d.Prune(handlers...)
}

// findHooks returns the paths of the handlers that setup may have written, from wherever ccbus was then.
// A command that does anything more than run ccbus is the user's.
func findHooks(d *setup.Document, r setup.Request, event layers.HookEvent) (paths [][]string) {
	isForeign := func(name string) bool { return !slices.Contains(setup.FolderVariables, name) }
	for group := range d.Len("hooks", string(event)) {
		handlers := []string{"hooks", string(event), strconv.Itoa(group), "hooks"}
		for i := range d.Len(handlers...) {
			path := slices.Concat(handlers, []string{strconv.Itoa(i)})
			var command string
			d.Get(&command, append(path, "command")...)
			if h, ok := layers.ParseHook(command); ok && !h.Expands && r.Owns(h.Program) && !slices.ContainsFunc(h.Variables, isForeign) {
				d.Runs(string(event)+" hook", h.Program)
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func hookCommand(r setup.Request) string { return commandWith(r, layers.HookArgs) }

// commandWith runs ccbus with arguments. It is for a POSIX shell, which the client uses on Windows too.
func commandWith(r setup.Request, args string) string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		b.WriteString(name + "=" + events.ShellWord(r.Env[name]) + " ")
	}
	return b.String() + events.ShellWord(filepath.ToSlash(r.Program)) + args
}
