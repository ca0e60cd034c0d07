package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// key is one setting, as a struct's field declares it.
type key struct {
	name     string // with its section: claude.dirs
	meaning  string
	fallback value
	list     bool
	kind     kind
	// fields are the keys of each object, if the setting is a list of objects.
	fields keySet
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
		k.fallback = value{node: k.parse(field.Tag.Get("default")), origin: FromDefault}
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
