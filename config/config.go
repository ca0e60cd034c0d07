// Package config reads ccbus's settings: flags over CCBUS_* variables over
// config.yaml over defaults.
//
// It is not a stable API.
package config

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/ccbus/ccbus/config/paths"
)

// Config is the effective settings. Its folders are absolute paths.
//
// A new setting is a field here and a row in docs/configuration.md. The tags give its
// key, its default, its meaning for `ccbus config`, and the entry in kinds that checks
// it, if its type does not say enough. A slice of structs is a list of objects, whose
// fields take the same tags.
type Config struct {
	Machine           string            `key:"machine" kind:"machine" meaning:"This machine's name in subjects, views and SESSION@machine"`
	Port              int               `key:"port" kind:"port" default:"0" meaning:"The server's loopback port; 0 takes any free one"`
	TTL               time.Duration     `key:"ttl" default:"8d" meaning:"How long a message may wait before it expires"`
	Retention         time.Duration     `key:"retention" default:"30d" meaning:"How long settled history is kept"`
	StallAfter        time.Duration     `key:"stallAfter" default:"20m" meaning:"How long a turn or waiting mail may stand still before the session needs attention"`
	AdoptPeerMessages bool              `key:"adoptPeerMessages" default:"false" meaning:"Resend a client's own cross-session message when it is dropped"`
	LogLevel          slog.Level        `key:"logLevel" default:"info" meaning:"How much the daemon logs: debug, info, warn or error"`
	Metrics           string            `key:"metrics" default:"off" meaning:"Where the daemon serves /metrics and /healthz: a loopback port, IP:PORT or off"`
	PassEnv           []string          `key:"passEnv" kind:"variables" meaning:"More of the daemon's variables that a woken client, a worker and a task's commands get, by name"`
	Alerts            []Alert           `key:"alerts" kind:"alerts" meaning:"Where alerts go: URLs, the desktop and commands"`
	Agents            []Agent           `key:"agents" kind:"agents" meaning:"The agent profiles: how workers are started"`
	Commands          map[string]string `key:"commands" kind:"commands" meaning:"Shell commands by name, for the tasks that agents add"`
	Repos             []string          `key:"repos" kind:"folders" meaning:"The checkouts in which tasks from other machines work"`

	// Clients holds the section of each client in the [Schema], by its name.
	Clients map[string]*Client `key:",remain"`
}

// Client is the section of one agent client. Its folders need not exist, and its
// Command is a path, or a name to look up in PATH.
type Client struct {
	Dirs        []string `key:"dirs" kind:"folders" meaning:"TITLE's config folders, one per account"`
	Command     string   `key:"command" kind:"program" meaning:"The TITLE program"`
	DesktopDirs []string `key:"desktopDirs" kind:"patterns" meaning:"Glob patterns for the APP desktop app's data folders"`
}

// Schema names the clients that have a section. Its methods read and write the settings.
type Schema []ClientDefaults

// ClientDefaults gives a client's section its name and its defaults.
type ClientDefaults struct {
	// Name is the section's name, and Title is the client's name for people.
	Name, Title string
	// Dir is its config folder, below the home folder, unless DirVariable names another.
	Dir, DirVariable string
	Command          string
	// DesktopApp is its desktop app's name. A client without one has no key desktopDirs.
	DesktopApp string
	// Marks are the variables that make a command part of its sessions, where * matches any rest.
	// Variables are those by which its files are found. A profile may set neither.
	Marks, Variables []string
}

// keys returns every setting, with the defaults that depend on the machine or on a client.
func (s Schema) keys() keySet {
	keys := keysOf(reflect.TypeFor[Config](), "")
	host, _ := os.Hostname()
	keys.named("machine").fallback.node = scalar(machineFromHost(host))
	s.checkClientsOf(keys.named("agents"))
	for _, client := range s {
		for _, k := range keysOf(reflect.TypeFor[Client](), client.Name+".") {
			k.meaning = strings.NewReplacer("TITLE", client.Title, "APP", client.DesktopApp).Replace(k.meaning)
			switch strings.TrimPrefix(k.name, client.Name+".") {
			case "dirs":
				if dir := os.Getenv(client.DirVariable); dir != "" {
					// The client itself takes the variable for one folder, so a folder of that name has its sessions.
					k.fallback = value{node: scalar(dir), origin: FromEnv, source: client.DirVariable, exact: paths.ExistsUpTo(dir, len(dir))}
				} else if home, err := os.UserHomeDir(); err == nil {
					k.fallback.node = scalar(filepath.Join(home, client.Dir))
				}
			case "command":
				k.fallback.node = scalar(client.Command)
			case "desktopDirs":
				if client.DesktopApp == "" {
					continue
				}
				k.fallback.node = k.node(desktopPatterns(client.DesktopApp))
			}
			keys = append(keys, k)
		}
	}
	return keys
}

func machineFromHost(host string) string {
	short, _, _ := strings.Cut(host, ".")
	name := strings.Trim(notInMachineName.ReplaceAllString(short, "-"), "-")
	return cmp.Or(name[:min(len(name), maxMachineName)], "localhost")
}

// desktopPatterns finds an app's folders among the platform's application data. Each
// pattern ends in a star, for profiles such as Claude-3p.
func desktopPatterns(app string) []string {
	var patterns []string
	dir, err := os.UserConfigDir()
	if err != nil && os.Getenv("XDG_CONFIG_HOME") != "" { // A relative path there counts as none.
		dir = filepath.Join(os.Getenv("HOME"), ".config")
	}
	if filepath.IsAbs(dir) {
		patterns = append(patterns, filepath.Join(quoteGlob(dir), app+"*"))
	}
	if dir := os.Getenv("LOCALAPPDATA"); runtime.GOOS == "windows" && filepath.IsAbs(dir) { // The app may be an MSIX package.
		patterns = append(patterns, filepath.Join(quoteGlob(dir), "Packages", app+"_*", "LocalCache", "Roaming", app+"*"))
	}
	return patterns
}

// key is one setting, as a struct's field declares it.
type key struct {
	name     string // with its section: claude.dirs
	meaning  string
	fallback value
	list     bool
	kind     kind
	// fields are the keys of each object, if the setting is a list of objects.
	fields keySet
	// workDir is where a relative path is taken from, unless it is in the file. Empty is the working folder.
	workDir string
}

type keySet []key

// keysOf returns a key for each field of a struct that names one in its tags.
func keysOf(t reflect.Type, prefix string) keySet {
	var keys keySet
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("key"), ",")
		if name == "" {
			continue
		}
		k := key{name: prefix + name, meaning: field.Tag.Get("meaning"), list: field.Type.Kind() == reflect.Slice}
		k.kind = kinds[cmp.Or(field.Tag.Get("kind"), field.Type.String())]
		k.fallback = value{node: k.parse(field.Tag.Get("default")), origin: FromDefault, exact: true}
		if k.list && field.Type.Elem().Kind() == reflect.Struct {
			k.fields = keysOf(field.Type.Elem(), k.name+".")
		}
		keys = append(keys, k)
	}
	return keys
}

// Keys returns the name of every setting.
func (s Schema) Keys() []string { return s.keys().names() }

func (keys keySet) names() []string {
	var names []string
	for _, k := range keys {
		names = append(names, k.name)
	}
	return names
}

func (keys keySet) named(name string) *key { return &keys[slices.Index(keys.names(), name)] }

// fold makes logLevel, LOGLEVEL, log_level and log-level one name.
func fold(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(name, "_", ""), "-", ""))
}

// find returns the key that the user means by name, which was written at source.
func (keys keySet) find(name, source string) (key, error) {
	if i := slices.IndexFunc(keys, func(k key) bool { return fold(k.name) == fold(name) }); i >= 0 {
		return keys[i], nil
	}
	return key{}, invalid{source, fmt.Sprintf("unknown key %q; the keys are %s", name, strings.Join(keys.names(), ", "))}
}

// spellings returns the name under which each key's variable is set, as [paths.Spellings] does.
func (keys keySet) spellings() (map[string]string, error) {
	known := []string{paths.HomeVariable}
	for _, k := range keys {
		if k.kind.label == "" && !k.kind.isCommands { // No variable can give these, so a name like theirs is the user's own.
			known = append(known, k.variable())
		}
	}
	return paths.Spellings(known...)
}

var wordStart = regexp.MustCompile(`\.|([A-Z])`)

// flag is the key in kebab case: claude-desktop-dirs.
func (k key) flag() string { return strings.ToLower(wordStart.ReplaceAllString(k.name, "-$1")) }

func (k key) variable() string {
	return "CCBUS_" + strings.ToUpper(strings.ReplaceAll(k.flag(), "-", "_"))
}

// parse reads a value from a command line, a variable or a tag, where a list is written as in PATH.
func (k key) parse(text string) *yaml.Node {
	if !k.list {
		return scalar(text)
	}
	return k.node(slices.DeleteFunc(filepath.SplitList(text), func(item string) bool { return item == "" }))
}

// node returns the YAML of a value that has these items.
func (k key) node(items []string) *yaml.Node {
	if !k.list {
		return scalar(items[0])
	}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range items {
		list.Content = append(list.Content, scalar(item))
	}
	return list
}

func scalar(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	if isNull(node) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
