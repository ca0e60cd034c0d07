package setup

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// syntax is the text of a settings file in one language. A change splices the text, so whatever it
// does not name stays byte for byte, and it keeps the comments of what it takes out.
type syntax interface {
	fmt.Stringer
	// value returns the value at path as JSON, or nil.
	value(path []string) jsontext.Value
	// set puts value at path, making the tables on the way.
	set(value any, path []string) error
	// remove takes out the value at path, which is there.
	remove(path []string) error
}

// Document is a settings file that is being edited. In a path, an element of a JSON array is named by its index.
//
// The diff that a user sees is made from the calls of Set, Append and Delete, and never from the
// file's lines, which can hold a token beside what changes.
type Document struct {
	*Draft
	path   string
	syntax syntax
}

func editDocument(path, why string, parse func(text string) (syntax, error), change func(*Document) error) Edit {
	return Edit{Path: path, Why: why, Rewrite: func(draft *Draft) error {
		s, err := parse(draft.Text)
		if err != nil {
			return err
		}
		before := s.String()
		if err = change(&Document{draft, path, s}); err == nil && s.String() != before {
			draft.Text = s.String()
		}
		return err
	}}
}

// Get decodes the value at path into the pointer, and reports whether there is a value of that shape.
func (d *Document) Get(into any, path ...string) bool {
	return json.Unmarshal(d.syntax.value(path), into, lenient) == nil
}

func (d *Document) has(path []string) bool { return d.syntax.value(path) != nil }

// Len counts the members or elements at path.
func (d *Document) Len(path ...string) int {
	var members map[string]jsontext.Value
	var elements []jsontext.Value
	_ = d.Get(&members, path...) || d.Get(&elements, path...)
	return len(members) + len(elements)
}

// Set puts value at path, making the objects on the way. An equal value keeps its spelling.
func (d *Document) Set(value any, path ...string) error {
	text, err := json.Marshal(value, json.Deterministic(true))
	var have, want any
	if err != nil || d.Get(&have, path...) && json.Unmarshal(text, &want) == nil && reflect.DeepEqual(have, want) {
		return err
	}
	if d.has(path) {
		d.showRemoved(path)
	}
	d.diff = append(d.diff, "+ "+strings.Join(path, ".")+" = "+string(text))
	return d.syntax.set(value, path)
}

// Append adds value to the JSON array at path, which it makes if need be.
func (d *Document) Append(value any, path ...string) error {
	var elements []jsontext.Value
	switch isArray := d.Get(&elements, path...); {
	case !isArray && d.has(path):
		return fmt.Errorf("%s is not an array", strings.Join(path, "."))
	case elements == nil:
		return d.Set([]any{value}, path...)
	}
	return d.Set(value, append(path[:len(path):len(path)], fmt.Sprint(len(elements)))...)
}

// Delete takes out the value at path, if there is one. Its comments stay.
func (d *Document) Delete(path ...string) error {
	if !d.has(path) {
		return nil
	}
	d.showRemoved(path)
	return d.syntax.remove(path)
}

// Prune takes out the object or array at path if it is empty, and then likewise each one around it.
func (d *Document) Prune(path ...string) error {
	for ; len(path) > 0 && d.has(path) && d.Len(path...) == 0; path = path[:len(path)-1] {
		if err := d.syntax.remove(path); err != nil {
			return err
		}
	}
	return nil
}

// Runs notes that a setting has the client run program as ccbus. See [Use].
func (d *Document) Runs(what, program string) { d.uses = append(d.uses, Use{what, d.path, program}) }

// showRemoved adds a value of ccbus's own to the diff. Of an entry it shows only the command, since the user may have added to it.
func (d *Document) showRemoved(path []string) {
	shown := d.syntax.value(path)
	var entry struct {
		Command jsontext.Value `json:"command"`
	}
	if d.Get(&entry, path...) && entry.Command.Kind() == '"' {
		shown = fmt.Appendf(nil, `{"command":%s, …}`, entry.Command)
	} else if shown.Kind() == '{' || shown.Kind() == '[' {
		shown = []byte("…")
	}
	d.diff = append(d.diff, "- "+strings.Join(path, ".")+" = "+string(shown))
}

// invalid is the error for a text that cannot be parsed. Of the parser's message it keeps the words before the first
// that may quote the text, which could be a token.
func invalid(language string, line int, message string) error {
	if at := strings.IndexAny(message, ":'\"`+"); at >= 0 {
		message = strings.TrimSuffix(message[:at], " U")
	}
	return fmt.Errorf("line %d is not valid %s: %s", line, language, strings.TrimSpace(message))
}
