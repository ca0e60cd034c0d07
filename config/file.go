package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ccbus/ccbus/config/paths"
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
	if err := misnamed(path, err == nil); err != nil {
		return nil, err
	}
	f := &file{path: path}
	if err == nil {
		f.text, f.crlf, err = PlainText(data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	if f.document, err = ParseYAML(path, f.text, "ttl: 8d"); f.document != nil {
		err = lostMarks(path, MarksIn(f.text), f.document)
	}
	return f, err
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

// Set checks a value and writes it to config.yaml, whose other keys and comments
// stay, right or wrong. A list is written as in PATH. A relative path is taken
// from the working folder, and stored in full.
func (s Schema) Set(p paths.Paths, name, text string) error {
	keys := s.keys()
	k, err := keys.find(name, "")
	if err != nil {
		return err
	}
	_, shown, err := k.check(value{node: k.parse(text)})
	if err != nil {
		return err
	}
	f, err := readFile(p.ConfigFile())
	if err != nil {
		return err
	}
	changed, err := f.with(k, k.node(shown), keys)
	if err != nil {
		return fmt.Errorf("write %s: %w", f.path, err)
	}
	if err := p.Ensure(); err != nil {
		return err
	}
	// A link into the user's dotfiles stays a link.
	if target, err := filepath.EvalSymlinks(f.path); err == nil {
		f.path = target
	}
	return paths.WritePrivate(f.path, changed)
}

// with returns the file's text once k has value.
func (f *file) with(k key, value *yaml.Node, keys keySet) ([]byte, error) {
	var out bytes.Buffer
	if f.document == nil {
		// The parser keeps no comment of a file that has nothing else.
		for line := range bytes.Lines(f.text) {
			if line = bytes.TrimSpace(line); bytes.HasPrefix(line, []byte("#")) {
				fmt.Fprintf(&out, "%s\n", line)
			}
		}
		f.document = &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	}
	f.entryFor(k, keys).replace(value)

	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(f.document), encoder.Close()); err != nil {
		return nil, err
	}
	if f.crlf {
		return bytes.ReplaceAll(out.Bytes(), []byte("\n"), []byte("\r\n")), nil
	}
	return out.Bytes(), nil
}

// entryFor finds k in the file, or adds it with no value.
func (f *file) entryFor(k key, keys keySet) entry {
	for _, e := range f.entries(keys) {
		if fold(e.name) == fold(k.name) {
			return e
		}
	}
	root := f.document.Content[0]
	if section, name, nested := strings.Cut(k.name, "."); nested {
		parent := child(root, section)
		if isNull(parent.value) {
			parent.replace(&yaml.Node{Kind: yaml.MappingNode})
		}
		if parent.value.Kind == yaml.MappingNode { // Or else the section's name holds a wrong value, which stays.
			return child(parent.value, name)
		}
	}
	return child(root, k.name)
}

// child finds the entry of this name in a mapping, or adds it with no value.
func child(mapping *yaml.Node, name string) entry {
	for _, e := range entriesOf(mapping, "") {
		if fold(e.name) == fold(name) {
			return e
		}
	}
	e := entry{name: name, key: scalar(name), value: &yaml.Node{Kind: yaml.ScalarNode}}
	mapping.Content = append(mapping.Content, e.key, e.value)
	return e
}

// replace gives the entry a new value, and the old one's comments.
func (e entry) replace(value *yaml.Node) {
	old := *e.value
	value.Anchor, value.HeadComment, value.FootComment = old.Anchor, old.HeadComment, old.FootComment
	// A comment at the end of the line belongs to the key if the value is below it.
	comment := strings.TrimSpace(e.key.LineComment + " " + old.LineComment)
	e.key.LineComment, value.LineComment = "", comment
	if value.Kind == yaml.MappingNode || len(value.Content) > 0 {
		e.key.LineComment, value.LineComment = comment, ""
	}
	for i, item := range value.Content {
		for _, was := range old.Content {
			if was.Value == item.Value {
				value.Content[i] = was
			}
		}
	}
	*e.value = *value
}
