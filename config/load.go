package config

import (
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/ccbus/ccbus/config/paths"
)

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
	// Value is in the form that [Schema.Set] takes.
	Value  string `json:"value"`
	Origin Origin `json:"origin"`
	// Source is the flag, the variable or the file and line. It is empty for a default.
	Source      string `json:"source"`
	Description string `json:"description"`
}

// Load returns the effective settings. flags may be nil. A flag counts if it was
// given and has a key's name in kebab case, such as log-level or claude-dirs.
func (s Schema) Load(p paths.Paths, flags *pflag.FlagSet) (c Config, err error) {
	_, err = s.keys().load(p, flags, &c)
	return c, err
}

// Settings returns what Load would use for each key, and where it came from.
func (s Schema) Settings(p paths.Paths, flags *pflag.FlagSet) ([]Setting, error) {
	return s.keys().load(p, flags, &Config{})
}

// Get returns one of Settings, by any spelling of its key.
func (s Schema) Get(p paths.Paths, name string) (Setting, error) {
	k, err := s.keys().find(name, "")
	if err != nil {
		return Setting{}, err
	}
	settings, err := s.Settings(p, nil)
	if err != nil {
		return Setting{}, err
	}
	return settings[slices.Index(s.Keys(), k.name)], nil
}

// load fills the struct that the keys were made from. Viper picks each key's layer.
// That layer's value is checked while its place is still known, and viper then decodes it.
func (keys keySet) load(p paths.Paths, flags *pflag.FlagSet, into any) ([]Setting, error) {
	file, err := readFile(p.ConfigFile())
	if err != nil {
		return nil, err
	}
	inFile, err := keys.values(file.entries(keys), file.path)
	layers := viper.New()
	err = errors.Join(err, layers.MergeConfigMap(inFile))
	var settings []Setting
	for _, k := range keys {
		v, unbound := k.strongest(layers, flags)
		data, shown, wrong := k.check(v)
		err = errors.Join(err, unbound, wrong)
		layers.Set(k.name, data)
		settings = append(settings, Setting{k.name, strings.Join(shown, string(filepath.ListSeparator)), v.origin, v.source, k.meaning})
	}
	if err != nil {
		return nil, err
	}
	return settings, layers.UnmarshalExact(into, func(c *mapstructure.DecoderConfig) {
		c.TagName = "key"
		c.DecodeHook = mapstructure.ComposeDecodeHookFunc(decodeDuration, mapstructure.TextUnmarshallerHookFunc())
	})
}

func decodeDuration(_, to reflect.Type, data any) (any, error) {
	if text, ok := data.(string); ok && to == reflect.TypeFor[time.Duration]() {
		return ParseDuration(text)
	}
	return data, nil
}

// strongest gives viper k's default, variable and flag, and returns the value that wins.
// Viper does not say which layer that was, so a default and the file's value carry their origin.
func (k key) strongest(layers *viper.Viper, flags *pflag.FlagSet) (value, error) {
	layers.SetDefault(k.name, k.fallback)
	err := layers.BindEnv(k.name, k.variable())
	origin, source := FromEnv, k.variable()
	if flags != nil && flags.Changed(k.flag()) {
		err = errors.Join(err, layers.BindPFlag(k.name, flags.Lookup(k.flag())))
		origin, source = FromFlag, "--"+k.flag()
	}
	if v, ok := layers.Get(k.name).(value); ok {
		return v, err
	}
	return value{node: k.parse(layers.GetString(k.name)), origin: origin, source: source}, err
}
