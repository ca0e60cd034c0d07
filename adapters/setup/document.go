package setup

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

const space = " \t\r\n"

// lenient admits half a surrogate pair, which JavaScript writes when it cuts a text.
var lenient = jsontext.AllowInvalidUTF8(true)

// JSON is a settings file that is edited in place: whatever an edit does not name stays
// byte for byte. In a path, an array's element is named by its index.
//
// hujson finds the values, and the edits splice the text. Its own Patch would leave the
// layout to Format, which rewrites the whole file, and drop the comments of a removed value.
type JSON struct {
	text string
	root hujson.Value
}

// EditJSON is an Edit of a file that holds one JSON object, or nothing yet.
func EditJSON(path, why string, change func(*JSON) error) Edit {
	return EditJSONC(path, why, func(d *JSON) error { return cmp.Or(checkStandard(d.text), change(d)) })
}

// EditJSONC is EditJSON for a client that allows comments and trailing commas.
func EditJSONC(path, why string, change func(*JSON) error) Edit {
	return Edit{Path: path, Why: why, Rewrite: func(text string) (string, error) {
		start, d := text, &JSON{}
		if strings.TrimSpace(text) == "" {
			start = "{}\n"
		}
		if err := d.load(start); err != nil {
			return "", err
		}
		if err := change(d); err != nil || d.text == start {
			return text, err
		}
		return d.text, nil
	}}
}

func (d *JSON) load(text string) error {
	root, err := hujson.Parse([]byte(text + "\n")) // hujson wants a line end after a final comment.
	if err != nil {
		var line int
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &line)
		cause := errors.Unwrap(err).Error()
		if strings.HasPrefix(cause, "invalid literal") {
			cause = "invalid literal" // hujson quotes the literal, which may be a token.
		}
		return fmt.Errorf("line %d is not valid JSON: %s", min(line, 1+strings.Count(text, "\n")), cause)
	}
	if root.Value.Kind() != '{' {
		return errors.New("it does not hold a JSON object")
	}
	d.text, d.root = text, root
	return checkStandard(standard(root))
}

// checkStandard refuses what hujson allows: a comment, a trailing comma, a key given twice.
func checkStandard(text string) (err error) {
	for decoder := jsontext.NewDecoder(strings.NewReader(text), lenient); err == nil; {
		_, err = decoder.ReadToken()
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("line %d is not valid JSON: %w", 1+strings.Count(text[:syntax.ByteOffset], "\n"), syntax.Err)
	}
	return nil
}

// standard returns v's text with spaces in the place of comments and trailing commas.
func standard(v hujson.Value) string {
	v = v.Clone()
	v.Standardize()
	return v.String()
}

// find returns the value at path, or nil.
func (d *JSON) find(path []string) *hujson.Value {
	var pointer jsontext.Pointer
	for _, name := range path {
		pointer = pointer.AppendToken(name)
	}
	return d.root.Find(string(pointer))
}

// children returns an object's members, or an array's elements with each standing for its own name.
func children(v *hujson.Value) (members []hujson.ObjectMember) {
	switch v := cmp.Or(v, &hujson.Value{}).Value.(type) {
	case *hujson.Object:
		return v.Members
	case *hujson.Array:
		for _, element := range v.Elements {
			members = append(members, hujson.ObjectMember{Name: element, Value: element})
		}
	}
	return members
}

// Get decodes the value at path into the pointer, and reports whether there is a value of that shape.
func (d *JSON) Get(into any, path ...string) bool {
	v := d.find(path)
	return v != nil && json.Unmarshal([]byte(standard(*v)), into, lenient) == nil
}

// Len counts the members or elements at path.
func (d *JSON) Len(path ...string) int { return len(children(d.find(path))) }

// Set puts value at path, making the objects on the way. An equal value keeps its spelling.
func (d *JSON) Set(value any, path ...string) error {
	if old := d.find(path); old != nil {
		text, err := json.Marshal(value, d.indented(d.indentAt(old.StartOffset)))
		var have, want any
		if err != nil || d.Get(&have, path...) && json.Unmarshal(text, &want) == nil && reflect.DeepEqual(have, want) {
			return err
		}
		return d.load(d.text[:old.StartOffset] + string(text) + d.text[old.EndOffset:])
	}
	outer, name := path[:len(path)-1], path[len(path)-1]
	switch parent := d.find(outer); {
	case parent == nil || parent.Value.Kind() == 'n':
		return d.Set(map[string]any{name: value}, outer...)
	case parent.Value.Kind() == '{':
		return d.insert(parent, string(hujson.String(name))+": ", value)
	}
	return fmt.Errorf("%s is not an object", strings.Join(outer, "."))
}

// Append adds value to the array at path, which it makes if need be.
func (d *JSON) Append(value any, path ...string) error {
	switch array := d.find(path); {
	case array == nil || array.Value.Kind() == 'n':
		return d.Set([]any{value}, path...)
	case array.Value.Kind() == '[':
		return d.insert(array, "", value)
	}
	return fmt.Errorf("%s is not an array", strings.Join(path, "."))
}

// insert adds a last child to parent, laid out as its siblings are, and after any comment that ends the parent.
func (d *JSON) insert(parent *hujson.Value, label string, value any) error {
	at := len(strings.TrimRight(d.text[:parent.EndOffset-1], space))
	before, after, siblings := d.text[:at], d.text[at:], children(parent)
	indent := d.indentAt(parent.StartOffset) + d.indentStep()
	if len(siblings) > 0 {
		last := siblings[len(siblings)-1]
		indent = d.indentAt(last.Name.StartOffset)
		if last.Value.AfterExtra != nil { // This is how hujson shows a trailing comma.
			after = "," + after
		} else {
			before = before[:last.Value.EndOffset] + "," + before[last.Value.EndOffset:]
		}
	} else if !strings.Contains(d.text[at:parent.EndOffset], "\n") {
		after = "\n" + d.indentAt(parent.StartOffset) + d.text[parent.EndOffset-1:]
	}
	gap, layout := "\n"+indent, d.indented(indent)
	if len(siblings) > 0 && !strings.Contains(d.text[parent.StartOffset:parent.EndOffset], "\n") {
		gap, layout = " ", json.Deterministic(true)
	}
	text, err := json.Marshal(value, layout)
	if err != nil {
		return err
	}
	return d.load(before + gap + label + string(text) + after)
}

// Delete takes out the value at path, if there is one, with each object and array around it
// that holds nothing else. The comments around it stay.
func (d *JSON) Delete(path ...string) error {
	if d.find(path) == nil {
		return nil
	}
	for len(path) > 1 && d.Len(path[:len(path)-1]...) == 1 {
		path = path[:len(path)-1]
	}
	v, parent := d.find(path), d.find(path[:len(path)-1])
	all := children(parent)
	i := slices.IndexFunc(all, func(child hujson.ObjectMember) bool { return child.Value.StartOffset == v.StartOffset })
	before, after := d.text[:all[i].Name.StartOffset], d.text[v.EndOffset:]
	if comma := len(v.AfterExtra); after[comma] == ',' {
		after = after[:comma] + after[comma+1:]
	} else if i > 0 {
		comma = all[i-1].Value.EndOffset + len(all[i-1].Value.AfterExtra)
		before = before[:comma] + before[comma+1:]
	}
	trimmed, next := strings.TrimRight(before, space), strings.TrimLeft(after, space)
	switch {
	case len(all) == 1 && len(trimmed) == parent.StartOffset+1 && next == d.text[parent.EndOffset-1:]:
		before, after = trimmed, next // Only white space is left between the brackets.
	case strings.HasPrefix(strings.TrimLeft(after, " \t\r"), "\n") || !strings.Contains(before[len(trimmed):], "\n"):
		before = trimmed // The value's line goes too, unless more follows on it, which could join a comment.
	}
	return d.load(before + after)
}

// indented is the layout of a value that begins on a line with this indentation.
func (d *JSON) indented(indent string) json.Options {
	return json.JoinOptions(json.Deterministic(true), jsontext.WithIndentPrefix(indent), jsontext.WithIndent(d.indentStep()))
}

// indentStep is the file's step of indentation.
func (d *JSON) indentStep() string {
	if members := children(&d.root); len(members) > 0 {
		return cmp.Or(d.indentAt(members[0].Name.StartOffset), "  ")
	}
	return "  "
}

func (d *JSON) indentAt(offset int) string {
	line := d.text[strings.LastIndexByte(d.text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}
