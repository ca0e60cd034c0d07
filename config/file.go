package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// file is config.yaml as a tree. Viper's own reader would lose the line numbers
// and comments, and pick at random between keys that differ only in case.
type file struct {
	path     string
	text     []byte     // with LF line ends
	crlf     bool       // whether it was saved with CRLF
	document *yaml.Node // nil if the file has no settings
}

// entry is one key in the file.
type entry struct {
	name       string // with its section: claude.dirs
	key, value *yaml.Node
}

func readFile(path string) (*file, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	// The YAML parser takes CRLF, but then puts comments in the wrong places.
	f := &file{path: path, text: bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))}
	f.crlf = len(f.text) != len(data)
	for decoder := yaml.NewDecoder(bytes.NewReader(f.text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return f, nil
		} else if err != nil {
			return nil, invalid{path, "not valid YAML: " + strings.TrimPrefix(err.Error(), "yaml: ")}
		}
		switch root := document.Content[0]; {
		case isNull(root):
		case f.document != nil:
			return nil, invalid{f.at(root), "a second YAML document starts here; remove the --- above it"}
		case root.Kind != yaml.MappingNode:
			return nil, invalid{f.at(root), `expected lines of "key: value", such as "ttl: 8d"`}
		default:
			f.document = &document
		}
	}
}

func (f *file) at(node *yaml.Node) string { return fmt.Sprintf("%s:%d", f.path, node.Line) }

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isSection(name string) bool {
	prefix := fold(name) + "."
	return slices.ContainsFunc(keys, func(k key) bool { return strings.HasPrefix(k.name, prefix) })
}

func entriesOf(mapping *yaml.Node, prefix string) []entry {
	var entries []entry
	for pair := range slices.Chunk(mapping.Content, 2) {
		entries = append(entries, entry{name: prefix + pair[0].Value, key: pair[0], value: pair[1]})
	}
	return entries
}

// entries returns the file's keys in order, with those of a section in its place.
func (f *file) entries() []entry {
	if f.document == nil {
		return nil
	}
	var entries []entry
	for _, e := range entriesOf(f.document.Content[0], "") {
		if value := resolved(e.value); isSection(e.name) && (value.Kind == yaml.MappingNode || isNull(value)) {
			entries = append(entries, entriesOf(value, e.name+".")...)
		} else {
			entries = append(entries, e)
		}
	}
	return entries
}

// values returns what the file sets, by key, and all that is wrong with its keys.
func (f *file) values() (map[string]*input, error) {
	values := map[string]*input{}
	lines := map[string]int{}
	var problems []error
	for _, e := range f.entries() {
		k, err := findKey(e.name, f.at(e.key))
		if first, twice := lines[k.name]; twice {
			err = invalid{f.at(e.key), fmt.Sprintf("%s is set on line %d too; keep one", k.name, first)}
		}
		if err == nil {
			lines[k.name] = e.key.Line
			values[k.name], err = f.input(k, e)
		}
		problems = append(problems, err)
	}
	return values, errors.Join(problems...)
}

// input takes a value as it was typed, so that "machine: 007" keeps its zeros.
// It returns nil for a key with no value.
func (f *file) input(k key, e entry) (*input, error) {
	value := resolved(e.value)
	if isNull(value) {
		return nil, nil
	}
	nodes := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode && k.list {
		nodes = value.Content
	}
	in := &input{origin: FromFile, source: f.at(e.key), base: filepath.Dir(f.path)}
	for _, node := range nodes {
		if node = resolved(node); node.Kind != yaml.ScalarNode {
			return nil, invalid{in.source, k.name + " takes " + k.takes}
		}
		in.items = append(in.items, node.Value)
	}
	return in, nil
}
