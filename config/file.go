package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// file is config.yaml as a tree. Viper's own reader would lose the line numbers
// and comments, and pick at random between keys that differ only in case.
type file struct {
	path     string
	text     []byte     // with LF line ends, and no byte-order mark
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
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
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
			return nil, invalid{at(path, root), "a second YAML document starts here; remove the --- above it"}
		case root.Kind != yaml.MappingNode:
			return nil, invalid{at(path, root), `expected lines of "key: value", such as "ttl: 8d"`}
		default:
			f.document = &document
		}
	}
}

func at(path string, node *yaml.Node) string { return fmt.Sprintf("%s:%d", path, node.Line) }

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func entriesOf(mapping *yaml.Node, prefix string) []entry {
	var entries []entry
	for pair := range slices.Chunk(mapping.Content, 2) {
		entries = append(entries, entry{name: prefix + pair[0].Value, key: pair[0], value: pair[1]})
	}
	return entries
}

// entries returns the file's keys in order, with a section replaced by the keys in it.
func (f *file) entries(keys keySet) []entry {
	if f.document == nil {
		return nil
	}
	var entries []entry
	for _, e := range entriesOf(f.document.Content[0], "") {
		isSection := slices.ContainsFunc(keys, func(k key) bool { return strings.HasPrefix(fold(k.name), fold(e.name)+".") })
		if value := resolved(e.value); isSection && (value.Kind == yaml.MappingNode || isNull(value)) {
			entries = append(entries, entriesOf(value, e.name+".")...)
		} else {
			entries = append(entries, e)
		}
	}
	return entries
}
