package setup

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// lenient admits half a surrogate pair, which JavaScript writes when it cuts a text.
var lenient = jsontext.AllowInvalidUTF8(true)

// JSON is a settings file that is edited in place: whatever an edit does not name
// stays byte for byte. In a path, an array's element is named by its [Index].
type JSON struct{ root hujson.Value }

// Index names an array's element in a path.
func Index(i int) string { return strconv.Itoa(i) }

// EditJSON is an Edit of a file that holds one JSON object, or nothing yet.
func EditJSON(path, why string, change func(*JSON) error) Edit {
	edit := EditJSONC(path, why, change)
	return Edit{Path: path, Why: why, Rewrite: func(text string) (string, error) {
		if err := checkStandard(text); err != nil {
			return "", err
		}
		return edit.Rewrite(text)
	}}
}

// EditJSONC is EditJSON for a client that allows comments and trailing commas.
func EditJSONC(path, why string, change func(*JSON) error) Edit {
	return Edit{Path: path, Why: why, Rewrite: func(text string) (string, error) {
		d, err := parse(text)
		if err != nil {
			return "", err
		}
		before := d.root.String()
		if err := change(d); err != nil || d.root.String() == before {
			return text, err
		}
		return strings.TrimSuffix(d.root.String(), "\n"), nil
	}}
}

// parse adds a line end to text, since hujson wants one after a final comment.
func parse(text string) (*JSON, error) {
	if strings.TrimSpace(text) == "" {
		text = "{}\n"
	}
	root, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		place, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ",")
		cause := errors.Unwrap(err).Error()
		if strings.HasPrefix(cause, "invalid literal") {
			cause = "invalid literal" // hujson quotes the literal, which may be a token.
		}
		return nil, fmt.Errorf("%s is not valid JSON: %s", place, cause)
	}
	if root.Value.Kind() != '{' {
		return nil, errors.New("it does not hold a JSON object")
	}
	return &JSON{root}, checkStandard(standard(root))
}

// checkStandard refuses what hujson allows: a comment, a trailing comma, a key given twice.
func checkStandard(text string) error {
	var err error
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

// Get decodes the value at path into the pointer, and reports whether there is a
// value of that shape.
func (d *JSON) Get(into any, path ...string) bool {
	v := d.find(path)
	return v != nil && json.Unmarshal([]byte(standard(*v)), into, lenient) == nil
}

// Len counts the members or elements at path.
func (d *JSON) Len(path ...string) int {
	children, _ := contents(d.find(path))
	return len(children)
}

// Set puts value at path, making the objects on the way. An equal value that is
// there already keeps its spelling.
func (d *JSON) Set(value any, path ...string) error {
	if old := d.find(path); old != nil {
		made, err := encode(value, d.indented(d.indentOf(old))...)
		var have, want any
		if err != nil || d.Get(&have, path...) && (&JSON{made}).Get(&want) && reflect.DeepEqual(have, want) {
			return err
		}
		old.Value = made.Value
		return nil
	}
	outer, name := path[:len(path)-1], path[len(path)-1]
	parent := d.find(outer)
	switch {
	case parent == nil || parent.Value.Kind() == 'n':
		return d.Set(map[string]any{name: value}, outer...)
	case parent.Value.Kind() != '{':
		return fmt.Errorf("%s is not an object", strings.Join(outer, "."))
	}
	return d.insert(parent, name, value)
}

// Append adds value to the array at path, which it makes if need be.
func (d *JSON) Append(value any, path ...string) error {
	array := d.find(path)
	switch {
	case array == nil || array.Value.Kind() == 'n':
		return d.Set([]any{value}, path...)
	case array.Value.Kind() != '[':
		return fmt.Errorf("%s is not an array", strings.Join(path, "."))
	}
	return d.insert(array, "", value)
}

// Delete takes out the value at path, if there is one, with each object and
// array around it that holds nothing else.
func (d *JSON) Delete(path ...string) {
	if d.find(path) == nil {
		return
	}
	for len(path) > 1 && d.Len(path[:len(path)-1]...) == 1 {
		path = path[:len(path)-1]
	}
	remove(d.find(path[:len(path)-1]), d.find(path))
}
