package config

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
)

// input is one key's value as a layer gave it, not yet checked.
type input struct {
	items  []string
	origin Origin
	source string
	base   string // what a relative path is relative to; "" is the working folder
}

// key is one setting. Adding one takes a row in keys, a field in Config and a
// row in docs/configuration.md.
type key struct {
	name        string
	description string
	fallback    func() input
	field
}

var keys = []key{
	{"machine", "This machine's name in subjects, views and SESSION@machine", hostName,
		one(func(c *Config) *string { return &c.Machine }, machineName)},
	{"port", "The server's loopback port; 0 takes any free one", fixed("0"),
		one(func(c *Config) *int { return &c.Port }, portNumber)},
	{"ttl", "How long a message may wait before it expires", fixed("8d"),
		one(func(c *Config) *time.Duration { return &c.TTL }, period)},
	{"retention", "How long settled history is kept", fixed("30d"),
		one(func(c *Config) *time.Duration { return &c.Retention }, period)},
	{"adoptPeerMessages", "Resend a client's own cross-session message when it is dropped", fixed("false"),
		one(func(c *Config) *bool { return &c.AdoptPeerMessages }, boolean)},
	{"logLevel", "How much the daemon logs: debug, info, warn or error", fixed("info"),
		one(func(c *Config) *slog.Level { return &c.LogLevel }, logLevel)},
	{"passEnv", "More of the daemon's variables that a woken client gets, by name", func() input { return byDefault() },
		variables(func(c *Config) *[]string { return &c.PassEnv })},
	{"claude.dirs", "Claude Code's config folders, one per account", clientDir("CLAUDE_CONFIG_DIR", ".claude"),
		many(func(c *Config) *[]string { return &c.Claude.Dirs }, folder)},
	{"claude.command", "The Claude Code program", fixed("claude"),
		one(func(c *Config) *string { return &c.Claude.Command }, program)},
	{"claude.desktopDirs", "Glob patterns for the Claude desktop app's data folders", desktopDirs,
		many(func(c *Config) *[]string { return &c.DesktopDirs }, folderPattern)},
	{"copilot.dirs", "Copilot CLI's config folders, one per account", clientDir("COPILOT_HOME", ".copilot"),
		many(func(c *Config) *[]string { return &c.Copilot.Dirs }, folder)},
	{"copilot.command", "The Copilot CLI program", fixed("copilot"),
		one(func(c *Config) *string { return &c.Copilot.Command }, program)},
	{"codex.dirs", "Codex's config folders, one per account", clientDir("CODEX_HOME", ".codex"),
		many(func(c *Config) *[]string { return &c.Codex.Dirs }, folder)},
	{"codex.command", "The Codex program", fixed("codex"),
		one(func(c *Config) *string { return &c.Codex.Command }, program)},
}

// Keys returns the name of every setting.
func Keys() []string {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.name
	}
	return names
}

// fold makes logLevel, LOGLEVEL, log_level and log-level one name.
func fold(name string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(name))
}

// findKey returns the key that the user means by name, written at source.
func findKey(name, source string) (key, error) {
	folded := fold(name)
	for _, k := range keys {
		if fold(k.name) == folded {
			return k, nil
		}
	}
	return key{}, invalid{source, fmt.Sprintf("unknown key %q; the keys are %s", name, strings.Join(Keys(), ", "))}
}

// flag is the key in kebab case: claude-desktop-dirs.
func (k key) flag() string {
	var name strings.Builder
	for _, r := range k.name {
		if r == '.' || unicode.IsUpper(r) {
			name.WriteByte('-')
		}
		if r != '.' {
			name.WriteRune(unicode.ToLower(r))
		}
	}
	return name.String()
}

func (k key) variable() string {
	return "CCBUS_" + strings.ToUpper(strings.ReplaceAll(k.flag(), "-", "_"))
}

// split reads a value from a command line or a variable, where a list is
// written as in PATH.
func (k key) split(text string) []string {
	if !k.list {
		return []string{text}
	}
	return slices.DeleteFunc(filepath.SplitList(text), func(item string) bool { return item == "" })
}

// assign checks in, stores it in c, and returns its items as they are shown.
func (k key) assign(c *Config, in input) ([]string, error) {
	if !k.list && len(in.items) != 1 {
		return nil, invalid{in.source, k.name + " takes one value, not a list"}
	}
	shown, err := k.store(c, in)
	if err != nil {
		return nil, invalid{in.source, fmt.Sprintf("%s: %v", k.name, err)}
	}
	return shown, nil
}

// field ties a key to its place in Config.
type field struct {
	list bool
	// takes completes "the key takes", for a value of the wrong shape.
	takes string
	store func(*Config, input) (shown []string, err error)
}

// parser reads one value, and gives it in its usual spelling too. Its error
// says what would be right.
type parser[T any] func(text, base string) (value T, shown string, err error)

func one[T any](place func(*Config) *T, parse parser[T]) field {
	return field{takes: "one plain value", store: func(c *Config, in input) ([]string, error) {
		value, shown, err := parse(strings.TrimSpace(in.items[0]), in.base)
		*place(c) = value
		return []string{shown}, err
	}}
}

// many drops a repeated item, since a folder read twice would count twice.
func many(place func(*Config) *[]string, parse parser[string]) field {
	return field{list: true, takes: "a path or a list of paths", store: func(c *Config, in input) ([]string, error) {
		var values []string
		for _, item := range in.items {
			value, _, err := parse(item, in.base)
			if err != nil {
				return nil, err
			}
			if !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		*place(c) = values
		return values, nil
	}}
}
