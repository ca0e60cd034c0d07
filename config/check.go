package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ErrInvalid matches, by [errors.Is], every error that is about what the user
// wrote: an unknown key, a bad value or a malformed file.
var ErrInvalid = errors.New("bad setting")

// invalid is an error in what the user wrote at source, which may be empty.
type invalid struct{ source, problem string }

func (e invalid) Error() string { return strings.TrimPrefix(e.source+": "+e.problem, ": ") }

func (invalid) Is(target error) bool { return target == ErrInvalid }

// value is what one layer gives a key, not yet checked.
type value struct {
	node   *yaml.Node
	origin Origin
	source string // as in Setting
	file   string // the path of config.yaml, if the value is from there
}

// values returns a value for each entry that has one, by key, as viper takes them.
// The error names every unknown or repeated key.
func (keys keySet) values(entries []entry, file string) (values map[string]any, problems error) {
	values, lines := map[string]any{}, map[string]int{}
	for _, e := range entries {
		k, err := keys.find(e.name, at(file, e.key))
		if first, twice := lines[k.name]; twice {
			err = invalid{at(file, e.key), fmt.Sprintf("%s is set on line %d too; keep one", k.name, first)}
		}
		if problems = errors.Join(problems, err); err != nil {
			continue
		}
		lines[k.name] = e.key.Line
		if node := resolved(e.value); !isNull(node) {
			values[k.name] = value{node, FromFile, at(file, e.key), file}
		}
	}
	return values, problems
}

// check returns v as data that viper can decode, and as the items that the user is shown.
// It takes text as it was typed, so that "machine: 007" keeps its zeros.
func (k key) check(v value) (data any, shown []string, err error) {
	items := []*yaml.Node{v.node}
	if k.list && v.node.Kind == yaml.SequenceNode {
		items = v.node.Content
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
	if !k.list {
		shown[0] = strings.TrimSpace(shown[0])
	}
	// With no file, a relative path is taken from ".", the working folder.
	if shown, err = k.kind.check(shown, filepath.Dir(v.file)); err != nil {
		return nil, nil, invalid{v.source, fmt.Sprintf("%s: %v", k.name, err)}
	}
	if k.list {
		return shown, shown, nil
	}
	return shown[0], shown, nil
}

// checkObjects is check for a list of objects. It shows only their numbers, since a field may hold a secret.
func (k key) checkObjects(items []*yaml.Node, v value) (objects []map[string]any, shown []string, problems error) {
	for i, item := range items {
		if item = resolved(item); item.Kind != yaml.MappingNode {
			return nil, nil, invalid{v.source, k.name + " takes a list of objects, in config.yaml"}
		}
		given, err := k.fields.values(entriesOf(item, k.name+"."), v.file)
		problems = errors.Join(problems, err)
		object := map[string]any{}
		for _, field := range k.fields {
			v, ok := given[field.name].(value)
			if !ok {
				v = field.fallback
			}
			if ok || field.list || v.node.Value != "" {
				object[strings.TrimPrefix(field.name, k.name+".")], _, err = field.check(v)
				problems = errors.Join(problems, err)
			}
		}
		objects, shown = append(objects, object), append(shown, fmt.Sprintf("#%d", i+1))
	}
	return objects, shown, problems
}
