// Package config reads ccbus's settings: flags over CCBUS_* variables over
// config.yaml over defaults.
//
// It is not a stable API.
package config

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/ccbus/ccbus/config/paths"
)

// ErrInvalid matches, by [errors.Is], every error that is about what the user
// wrote: an unknown key, a bad value or a malformed file.
var ErrInvalid = errors.New("bad setting")

// Config is the effective settings. Its folders are absolute paths.
type Config struct {
	// Machine is this machine's name, safe as one token of a subject.
	Machine string
	// Port is the server's loopback port, or 0 for any free one.
	Port int
	// TTL is how long a message may wait, unless its sender says otherwise.
	TTL time.Duration
	// Retention is how long settled history is kept.
	Retention time.Duration
	// AdoptPeerMessages makes ccbus resend a client's own dropped messages.
	AdoptPeerMessages bool
	LogLevel          slog.Level
	// PassEnv names the daemon's variables that a client which it starts gets too.
	PassEnv []string

	Claude, Copilot, Codex Client
	// DesktopDirs holds [path/filepath.Glob] patterns for the Claude desktop
	// app's data folders: those that have claude-code-sessions in them.
	DesktopDirs []string
}

// Client is where one agent client is found.
type Client struct {
	// Dirs holds its config folders, one per account. They need not exist.
	Dirs []string
	// Command is its program: a path, or a name to look up in PATH.
	Command string
}

// Origin is the layer that gave a setting its value.
type Origin string

// The layers, from the weakest to the strongest.
const (
	FromDefault Origin = "default"
	FromFile    Origin = "file"
	FromEnv     Origin = "env"
	FromFlag    Origin = "flag"
)

// Setting is one effective setting, as it is shown to the user.
type Setting struct {
	Key string `json:"key"`
	// Value is in the form that [Set] takes.
	Value  string `json:"value"`
	Origin Origin `json:"origin"`
	// Source is the flag, the variable or the file and line. It is empty for a default.
	Source      string `json:"source"`
	Description string `json:"description"`
}

// Load returns the effective settings. flags may be nil. A flag counts if it was
// given and has a key's name in kebab case, such as log-level or claude-dirs.
func Load(p paths.Paths, flags *pflag.FlagSet) (Config, error) {
	c, _, err := load(p, flags)
	return c, err
}

// Settings returns what [Load] would use for each key, and where it came from.
func Settings(p paths.Paths, flags *pflag.FlagSet) ([]Setting, error) {
	_, settings, err := load(p, flags)
	return settings, err
}

// Get returns one of [Settings], by any spelling of its key.
func Get(p paths.Paths, name string) (Setting, error) {
	k, err := findKey(name, "")
	if err != nil {
		return Setting{}, err
	}
	settings, err := Settings(p, nil)
	if err != nil {
		return Setting{}, err
	}
	return settings[slices.Index(Keys(), k.name)], nil
}

func load(p paths.Paths, flags *pflag.FlagSet) (Config, []Setting, error) {
	file, err := readFile(p.ConfigFile())
	if err != nil {
		return Config{}, nil, err
	}
	inFile, err := file.values()
	problems := []error{err}

	var c Config
	var settings []Setting
	layers := viper.New()
	for _, k := range keys {
		in, err := layered(layers, k, inFile[k.name], flags)
		if err != nil {
			return Config{}, nil, err
		}
		shown, err := k.assign(&c, in)
		value := strings.Join(shown, string(filepath.ListSeparator))
		problems = append(problems, err)
		settings = append(settings, Setting{Key: k.name, Value: value, Origin: in.origin, Source: in.source, Description: k.description})
	}
	if err := errors.Join(problems...); err != nil {
		return Config{}, nil, err
	}
	return c, settings, nil
}

// layered gives viper every layer's value for k, and returns the one that wins.
// Viper does not say which layer that was, so the weaker two carry their origin.
func layered(layers *viper.Viper, k key, inFile *input, flags *pflag.FlagSet) (input, error) {
	layers.SetDefault(k.flag(), k.fallback())
	err := layers.BindEnv(k.flag(), k.variable())
	if inFile != nil {
		err = errors.Join(err, layers.MergeConfigMap(map[string]any{k.flag(): *inFile}))
	}
	in := input{origin: FromEnv, source: k.variable()}
	if flags != nil && flags.Changed(k.flag()) {
		err = errors.Join(err, layers.BindPFlag(k.flag(), flags.Lookup(k.flag())))
		in = input{origin: FromFlag, source: "--" + k.flag()}
	}
	if err != nil {
		return input{}, fmt.Errorf("read the setting %s: %w", k.name, err)
	}
	switch value := layers.Get(k.flag()).(type) {
	case input:
		in = value
	case []string:
		in.items = value
	default:
		in.items = k.split(fmt.Sprint(value))
	}
	return in, nil
}

// invalid is an error in what the user wrote at source, which may be empty.
type invalid struct{ source, problem string }

func (e invalid) Error() string {
	if e.source == "" {
		return e.problem
	}
	return e.source + ": " + e.problem
}

func (invalid) Is(target error) bool { return target == ErrInvalid }
