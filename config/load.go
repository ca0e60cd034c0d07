package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"github.com/ccbus/ccbus/config/duration"
	"github.com/ccbus/ccbus/config/paths"
)

// Origin is the layer that gave a setting its value.
type Origin string

// The layers, from the weakest to the strongest.
const (
	FromDefault Origin = "default"
	// FromRecording is the default together with the folders of each [Recording].
	FromRecording Origin = "recorded"
	FromFile      Origin = "file"
	FromEnv       Origin = "env"
	FromFlag      Origin = "flag"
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

// load fills the struct that the keys were made from.
func (keys keySet) load(p paths.Paths, flags *pflag.FlagSet, into any) ([]Setting, error) {
	keys, err := keys.withRecorded(p.Recorded())
	if err != nil {
		return nil, err
	}
	return keys.loadOver(p, flags, into)
}

// loadOver is load for the layers above the keys' defaults. Viper picks each key's layer.
// That layer's value is checked while its place is still known, and viper then decodes it.
func (keys keySet) loadOver(p paths.Paths, flags *pflag.FlagSet, into any) ([]Setting, error) {
	file, err := readFile(p.ConfigFile())
	if err != nil {
		return nil, err
	}
	inFile, err := keys.values(file.entries(keys), file.path)
	layers := viper.New()
	spellings, mistyped := keys.spellings()
	err = errors.Join(err, mistyped, layers.MergeConfigMap(inFile))
	var settings []Setting
	for _, k := range keys {
		v := k.strongest(layers, cmp.Or(spellings[k.variable()], k.variable()), flags)
		data, shown, wrong := k.check(v)
		err = errors.Join(err, wrong)
		layers.Set(k.name, data)
		settings = append(settings, Setting{k.name, strings.Join(shown, string(filepath.ListSeparator)), v.origin, v.source, k.meaning})
	}
	if err != nil {
		return nil, err
	}
	err = layers.UnmarshalExact(into, func(c *mapstructure.DecoderConfig) {
		c.TagName = "key"
		c.DecodeHook = mapstructure.ComposeDecodeHookFunc(decodeDuration, mapstructure.TextUnmarshallerHookFunc())
	})
	if c, whole := into.(*Config); whole && err == nil {
		err = c.settleAgents(settings[slices.Index(keys.names(), "agents")].Source)
	}
	return settings, err
}

func decodeDuration(_, to reflect.Type, data any) (any, error) {
	if text, ok := data.(string); ok && to == reflect.TypeFor[time.Duration]() {
		return duration.Parse(text)
	}
	return data, nil
}

// strongest gives viper k's default, variable and flag, and returns the value that wins.
// Viper does not say which layer that was, so a default and the file's value carry their origin.
func (k key) strongest(layers *viper.Viper, variable string, flags *pflag.FlagSet) value {
	layers.SetDefault(k.name, k.fallback)
	layers.MustBindEnv(k.name, variable)
	origin, source := FromEnv, variable
	if flags != nil && flags.Changed(k.flag()) {
		_ = layers.BindPFlag(k.name, flags.Lookup(k.flag())) // It fails only for a flag that does not exist.
		origin, source = FromFlag, "--"+k.flag()
	}
	if v, ok := layers.Get(k.name).(value); ok {
		return v
	}
	return value{node: k.parse(layers.GetString(k.name)), origin: origin, source: source}
}

// ErrInvalid matches, by [errors.Is], every error that is about what the user
// wrote: an unknown key, a bad value or a malformed file.
var ErrInvalid = paths.ErrInvalid

// invalid is an error in what the user wrote at source, which may be empty.
type invalid struct{ source, problem string }

// Error leaves out the rest of a URL that the problem quotes, since that may be an alert's, in the wrong place.
func (e invalid) Error() string {
	problem := regexp.MustCompile(`"[^"]*://(?:[^"\\]|\\.)*"`).ReplaceAllString(e.problem, `"…://…"`)
	return strings.TrimPrefix(e.source+": "+problem, ": ")
}

func (invalid) Is(target error) bool { return target == ErrInvalid }

// value is what one layer gives a key, not yet checked.
type value struct {
	node   *yaml.Node
	origin Origin
	source string // as in Setting
	file   string // the path of config.yaml, if the value is from there
	exact  bool   // whether each item is known to be one path
}

func (v value) listedInFile() bool { return v.file != "" && v.node.Kind == yaml.SequenceNode }

// values returns a value for each entry that has one, by key, as viper takes them.
// The error names every unknown or repeated key.
func (keys keySet) values(entries []entry, file string) (values map[string]any, problems error) {
	values, lines := map[string]any{}, map[string]int{}
	for _, e := range entries {
		k, err := keys.find(e.name, at(file, e.key))
		if err != nil && strings.ContainsAny(e.name, "?&=@/") {
			err = invalid{at(file, e.key), "the line has what seems a part of a URL in the place of a key; put the whole URL between quotes, after its key"}
		}
		if first, twice := lines[k.name]; twice {
			err = invalid{at(file, e.key), fmt.Sprintf("%s is set on line %d too; keep one", k.name, first)}
		}
		if problems = errors.Join(problems, err); err != nil {
			continue
		}
		lines[k.name] = e.key.Line
		if node := resolved(e.value); !isNull(node) {
			values[k.name] = value{node: node, origin: FromFile, source: at(file, e.key), file: file}
		}
	}
	return values, problems
}

// check returns v as data that viper can decode, and as the items that the user is shown.
// It takes text as it was typed, so that "machine: 007" keeps its zeros.
func (k key) check(v value) (data any, shown []string, err error) {
	if k.kind.isCommands {
		return k.checkCommands(v)
	}
	items := []*yaml.Node{v.node}
	if k.list && v.node.Kind == yaml.SequenceNode {
		items = v.node.Content
	} else if k.kind.onlyList {
		return nil, nil, invalid{v.source, k.name + " takes " + k.kind.takes}
	}
	if k.fields != nil {
		return k.checkObjects(items, v)
	}
	for _, item := range items {
		if item = resolved(item); item.Kind != yaml.ScalarNode {
			return nil, nil, invalid{v.source, k.name + " takes " + cmp.Or(k.kind.takes, "one plain value")}
		}
		shown = append(shown, item.Value)
	}
	if v.origin == FromRecording { // They are full paths, in which nothing is to be expanded again.
		return shown, shown, nil
	}
	if !k.list {
		shown[0] = strings.TrimSpace(shown[0])
	}
	base := k.workDir
	if v.file != "" {
		base = filepath.Dir(v.file)
	}
	if k.kind.isPaths {
		shown, err = pathsOf(shown, v, base)
	}
	if err == nil {
		shown, err = k.kind.check(shown, base)
	}
	if err != nil {
		return nil, nil, invalid{v.source, fmt.Sprintf("%s: %v", k.name, err)}
	}
	if k.list {
		return shown, shown, nil
	}
	return shown[0], shown, nil
}

// checkObjects is check for a list of objects. It shows only their labels or numbers, since a field may hold a secret.
func (k key) checkObjects(items []*yaml.Node, v value) (objects []map[string]any, shown []string, problems error) {
	for i, item := range items {
		if item = resolved(item); item.Kind != yaml.MappingNode {
			if v.file != "" {
				v.source = at(v.file, item)
			}
			if noBreakSpace.MatchString(item.Value) {
				return nil, nil, invalid{v.source, hasNoBreakSpace}
			}
			first := strings.TrimPrefix(k.fields[0].name, k.name+".")
			return nil, nil, invalid{v.source, fmt.Sprintf("%s takes a list of objects, in config.yaml; begin each with a key, as in \"- %s: \"", k.name, first)}
		}
		if stray := strayWord(item, k.fields, k.name+"."); stray != nil && k.kind.label != "" {
			return nil, nil, invalid{at(v.file, stray), k.name + ": the line has a word that is neither a key nor in a list; put a list between brackets, as in args: [--model, NAME]"}
		}
		given, wrong := k.fields.values(entriesOf(item, k.name+"."), v.file)
		object := map[string]any{}
		for _, field := range k.fields {
			v, ok := given[field.name].(value)
			if !ok {
				v = field.fallback
			}
			if ok || v.node.Value != "" || len(v.node.Content) > 0 {
				data, _, err := field.check(v)
				object[strings.TrimPrefix(field.name, k.name+".")], wrong = data, errors.Join(wrong, err)
			}
		}
		if wrong == nil && k.kind.checkObject != nil {
			if err := k.kind.checkObject(object); err != nil {
				wrong = invalid{at(v.file, item), fmt.Sprintf("%s: %v", k.name, err)}
			}
		}
		label, _ := object[k.kind.label].(string)
		if first := slices.IndexFunc(shown, func(other string) bool { return strings.EqualFold(other, label) }); first >= 0 {
			wrong = errors.Join(wrong, invalid{at(v.file, items[i]), fmt.Sprintf("%s: the %s %s is used on line %d too; give each its own", k.name, k.kind.label, label, items[first].Line)})
		}
		problems = errors.Join(problems, wrong)
		objects, shown = append(objects, object), append(shown, cmp.Or(label, fmt.Sprintf("#%d", i+1)))
	}
	return objects, shown, problems
}
