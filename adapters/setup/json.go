package setup

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// JSON is a settings file that is edited in place: all that an edit does not
// name stays byte for byte. In a path, an array's element is named by its index.
type JSON struct {
	text     string
	comments bool
	// bare is text with its comments blanked, and root was parsed from it.
	bare string
	root *node
}

// EditJSON is an Edit of a file that holds one JSON object, or nothing yet.
func EditJSON(path, why string, change func(*JSON) error) Edit {
	return editJSON(path, why, false, change)
}

// EditJSONC is EditJSON for a client that allows comments and trailing commas.
func EditJSONC(path, why string, change func(*JSON) error) Edit {
	return editJSON(path, why, true, change)
}

func editJSON(path, why string, comments bool, change func(*JSON) error) Edit {
	return Edit{Path: path, Why: why, Rewrite: func(text string) (string, error) {
		start := text
		if strings.TrimSpace(text) == "" {
			start = "{}\n"
		}
		d := &JSON{comments: comments}
		if err := d.load(start); err != nil {
			return "", err
		}
		if err := change(d); err != nil || d.text == start {
			return text, err
		}
		return d.text, nil
	}}
}

// Get decodes the value at path into the pointer, and reports whether there is
// one of that shape.
func (d *JSON) Get(into any, path ...string) bool {
	n, rest := d.root.find(path)
	return len(rest) == 0 && json.Unmarshal([]byte(d.bare[n.start:n.end]), into, lenient) == nil
}

// Len counts the members or elements at path.
func (d *JSON) Len(path ...string) int {
	if n, rest := d.root.find(path); len(rest) == 0 {
		return len(n.children)
	}
	return 0
}

// Set puts value at path, making the objects on the way.
func (d *JSON) Set(value any, path ...string) error {
	n, rest := d.root.find(path)
	for i := len(rest) - 1; i > 0; i-- {
		value = map[string]any{rest[i]: value}
	}
	switch {
	case len(rest) == 0:
		return d.replace(n, value)
	case n.kind == 'n':
		return d.replace(n, map[string]any{rest[0]: value})
	case n.kind != '{':
		return fmt.Errorf("%s is not an object", strings.Join(path[:len(path)-len(rest)], "."))
	}
	name, err := json.Marshal(rest[0])
	if err != nil {
		return err
	}
	return d.insert(n, string(name)+": ", value)
}

// Append adds value to the array at path, which it makes if need be.
func (d *JSON) Append(value any, path ...string) error {
	n, rest := d.root.find(path)
	switch {
	case len(rest) > 0 || n.kind == 'n':
		return d.Set([]any{value}, path...)
	case n.kind != '[':
		return fmt.Errorf("%s is not an array", strings.Join(path, "."))
	}
	return d.insert(n, "", value)
}

// Delete takes out the value at path, if there is one, with each object and
// array around it that holds nothing else.
func (d *JSON) Delete(path ...string) error {
	n, rest := d.root.find(path)
	if len(rest) > 0 || n == d.root {
		return nil
	}
	for n.parent != d.root && len(n.parent.children) == 1 {
		n = n.parent
	}
	parent := n.parent
	before, after := d.text[:n.lead], d.text[n.end:]
	if comma := d.commaAfter(n); comma >= 0 {
		after = d.text[n.end:comma] + d.text[comma+1:]
	} else if len(parent.children) > 1 {
		comma = d.commaAfter(parent.children[len(parent.children)-2])
		before = d.text[:comma] + d.text[comma+1:n.lead]
	}
	trimmed, next := strings.TrimRight(before, space), strings.TrimLeft(after, space)
	switch {
	case len(parent.children) == 1 && len(trimmed) == parent.start+1 && len(next) == len(d.text)-parent.end+1:
		before, after = trimmed, next
	case strings.HasPrefix(strings.TrimLeft(after, " \t\r"), "\n") || !strings.Contains(before[len(trimmed):], "\n"):
		// Its line goes too, unless more follows on it: that could join a comment.
		before = trimmed
	}
	return d.load(before + after)
}

func (d *JSON) replace(n *node, value any) error {
	text, err := d.indented(value, d.indentAt(n.lead))
	if err != nil {
		return err
	}
	var have, want any
	if json.Unmarshal([]byte(d.bare[n.start:n.end]), &have, lenient) == nil &&
		json.Unmarshal([]byte(text), &want) == nil && reflect.DeepEqual(have, want) {
		return nil
	}
	return d.load(d.text[:n.start] + text + d.text[n.end:])
}

// insert adds a last child to parent, laid out as its siblings are.
func (d *JSON) insert(parent *node, label string, value any) error {
	// The child goes after any comment that ends the parent.
	at := len(strings.TrimRight(d.text[:parent.end-1], space))
	before, after := d.text[:at], d.text[at:]
	indent, comma := d.indentAt(parent.start)+d.unit(), ""
	if len(parent.children) > 0 {
		last := parent.children[len(parent.children)-1]
		if d.commaAfter(last) < 0 {
			before = d.text[:last.end] + "," + d.text[last.end:at]
		} else {
			comma = ","
		}
		if !strings.Contains(d.text[parent.start:parent.end], "\n") {
			text, err := json.Marshal(value, json.Deterministic(true))
			if err != nil {
				return err
			}
			return d.load(before + " " + label + string(text) + comma + after)
		}
		indent = d.indentAt(last.lead)
	} else if !strings.Contains(d.text[at:parent.end], "\n") {
		after = "\n" + d.indentAt(parent.start) + d.text[parent.end-1:]
	}
	text, err := d.indented(value, indent)
	if err != nil {
		return err
	}
	return d.load(before + "\n" + indent + label + text + comma + after)
}

func (d *JSON) indented(value any, indent string) (string, error) {
	text, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndentPrefix(indent), jsontext.WithIndent(d.unit()))
	return string(text), err
}

// unit is the file's step of indentation.
func (d *JSON) unit() string {
	if len(d.root.children) == 0 {
		return "  "
	}
	return cmp.Or(d.indentAt(d.root.children[0].lead), "  ")
}

func (d *JSON) indentAt(offset int) string {
	line := d.text[strings.LastIndexByte(d.text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// commaAfter returns the offset of the comma that follows n, or -1.
func (d *JSON) commaAfter(n *node) int {
	rest := strings.TrimLeft(blankComments(d.text)[n.end:], space)
	if !strings.HasPrefix(rest, ",") {
		return -1
	}
	return len(d.text) - len(rest)
}

// Index names an array's element in a path.
func Index(i int) string { return strconv.Itoa(i) }
