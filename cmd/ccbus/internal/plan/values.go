package plan

import (
	"errors"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config/paths"
)

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// set gives a task one value. It takes text as it was typed, so that "check: true" is a command. An empty value gives nothing.
func (r *reader) set(spec *bus.TaskSpec, option Option, value *yaml.Node) error {
	items, isList := []*yaml.Node{value}, option.Kind == Tasks || option.Kind == Profiles || option.Kind == Machines
	switch {
	case isList && value.Kind == yaml.SequenceNode:
		items = value.Content
	case isNull(value) && option.Kind != required && (option.Kind != Folder || value.Value != "~"):
		return nil
	}
	for _, item := range items {
		item = resolved(item)
		if r.expanded += len(item.Value) + len(`"",`); r.expanded > maxExpanded {
			return nil
		}
		var err error
		switch {
		case item.Kind != yaml.ScalarNode && isList:
			err = errors.New("it takes a name or a list of names, such as [a, b]")
		case item.Kind != yaml.ScalarNode:
			err = errors.New(`it takes one value; put a text that begins with [, { or -, or that has ": ", between quotes`)
		case r.marks.LostBy(item):
			err = errors.New("YAML would drop the ! at the start; put the whole value between quotes")
		case item.Style == 0 && len(item.LineComment) > 1 && !strings.ContainsAny(item.LineComment[1:2], " \t#") && (option.Kind == required || option.Kind == command):
			err = errors.New("YAML would drop all from the # on; put the whole value between quotes, or a space after the # of a comment")
		case strings.TrimSpace(item.Value) == "":
		case option.Kind == Folder:
			spec.Repo, err = r.folderOf(item.Value)
		default:
			err = option.Set(spec, item.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) folderOf(typed string) (string, error) {
	path, err := paths.Expand(typed)
	if filepath.IsAbs(path) {
		return filepath.Clean(path), err
	}
	return filepath.Join(r.folder, path), err
}
