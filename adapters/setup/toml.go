package setup

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// table is a TOML table. The user's keys can hold anything.
type table = map[string]any

// tomlText is a TOML file. A table may be written under a header, inline or in dotted keys, and a
// new key is written in the way that its table is.
type tomlText struct {
	text   string
	values table
	tomlOutline
}

// EditTOML is an Edit of a TOML file.
func EditTOML(path, why string, change func(*Document) error) Edit {
	return editDocument(path, why, func(text string) (syntax, error) {
		t := &tomlText{}
		return t, t.load(text)
	}, change)
}

// definedTwice matches the parser's messages that name a key. What stands in a key's place may be a pasted token.
var definedTwice = regexp.MustCompile(`^(key|table) .*(already|should be)`)

func (t *tomlText) load(text string) error {
	values := table{}
	err := toml.Unmarshal([]byte(text), &values)
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		cause := strings.ReplaceAll(bad.Error(), "toml: ", "")
		if definedTwice.MatchString(cause) {
			cause = "it defines a key or a table for the second time"
		}
		return invalid("TOML", line, cause)
	} else if err != nil {
		return errors.New("it is not valid TOML")
	}
	t.text, t.values, t.tomlOutline = text, values, outline(text)
	return nil
}

func (t *tomlText) String() string { return t.text }

// find returns the value at path, or nil.
func (t *tomlText) find(path []string) any {
	var v any = t.values
	for _, key := range path {
		outer, _ := v.(table)
		v = outer[key]
	}
	return v
}

func (t *tomlText) value(path []string) jsontext.Value {
	v := t.find(path)
	if v == nil {
		return nil
	}
	text, err := json.Marshal(v)
	if err != nil {
		return jsontext.Value("null") // JSON has no inf or nan.
	}
	return text
}

func (t *tomlText) set(value any, path []string) error {
	for n := 1; n < len(path); n++ {
		if outer := t.find(path[:n]); outer != nil {
			if _, isTable := outer.(table); !isTable {
				return fmt.Errorf("%s is not a table", strings.Join(path[:n], "."))
			}
		}
	}
	text, err := spell("v", value)
	if err != nil {
		return err
	}
	text = strings.TrimPrefix(text, "v = ")
	if old := t.last(func(p *tomlPart) bool { return p.kind == unstable.KeyValue && slices.Equal(p.path, path) }); old != nil {
		after := t.text[old.end:]
		if kept := t.commentsIn(old.span); len(kept) > 0 {
			text += " " + commentLines(kept, indentAt(t.text, old.start), after)
		}
		return t.load(t.text[:old.valueStart] + text + after)
	}

	// scope is the innermost header or inline table on the way, or nil for the top of the file.
	var scope *tomlPart
	for _, p := range t.parts {
		if (p.kind == unstable.Table || p.isInline) && isBelow(path, p.path) && len(p.path) > len(scope.keys()) {
			scope = p
		}
	}
	depth := len(scope.keys())
	// A table that dotted keys have begun can only go on in dotted keys.
	dotted := t.last(func(p *tomlPart) bool { return p.isIn(scope) && isBelow(p.path, path[:depth+1]) })
	pair := dottedKey(path[depth:]) + " = " + text
	switch {
	case scope != nil && scope.isInline:
		if dotted == nil {
			pair = nested(path[depth:], text)
		}
		if l := t.list(scope); !l.isOneLine() {
			return t.load(l.with("\n"+l.indent("  "), pair))
		}
		return t.load(t.list(scope).with(" ", pair))
	case dotted != nil:
		return t.insertAfter(dotted, pair)
	case scope != nil && depth == len(path)-1:
		return t.insertAfter(t.last(func(p *tomlPart) bool { return p == scope || p.isIn(scope) }), pair)
	case len(path) == 1:
		return t.load(pair + "\n" + t.text)
	}
	section := "[" + dottedKey(path[:len(path)-1]) + "]\n" + dottedKey(path[len(path)-1:]) + " = " + text
	switch {
	case t.text == "":
		return t.load(section + "\n")
	case strings.HasSuffix(t.text, "\n"):
		return t.load(t.text + "\n" + section + "\n")
	}
	return t.load(t.text + "\n\n" + section)
}

// insertAfter adds a line after the one on which a part ends.
func (t *tomlText) insertAfter(p *tomlPart, line string) error {
	rest, _, _ := strings.Cut(t.text[p.end:], "\n")
	at := p.end + len(rest)
	return t.load(t.text[:at] + "\n" + indentAt(t.text, p.start) + line + t.text[at:])
}

func (t *tomlText) remove(path []string) error {
	isWithin := func(p *tomlPart) bool { return p != nil && (slices.Equal(p.path, path) || isBelow(p.path, path)) }
	for {
		// An inline table goes as a whole.
		p := t.last(func(p *tomlPart) bool { return isWithin(p) && (!isWithin(p.scope) || !p.scope.isInline) })
		if p == nil {
			return nil
		}
		if err := t.load(t.without(p)); err != nil {
			return err
		}
	}
}

// without returns the text with a part's comments in the place of the part.
func (t *tomlText) without(p *tomlPart) string {
	kept := t.commentsIn(p.span)
	if p.scope != nil && p.scope.isInline {
		return t.list(p.scope).without(p.start, kept)
	}
	before, after := t.text[:p.start], strings.TrimLeft(t.text[p.end:], blank)
	if len(kept) > 0 || !endsLine(after) {
		return before + commentLines(kept, indentAt(t.text, p.start), after) + after
	}
	before = t.text[:lineStart(t.text, p.start)]
	if p.kind != unstable.KeyValue && (before == "\n" || strings.HasSuffix(before, "\n\n")) {
		before = before[:len(before)-1] // A header takes the blank line before it along.
	}
	if after == "" {
		return strings.TrimSuffix(strings.TrimSuffix(before, "\n"), "\r") // The file had no final line end.
	}
	return before + after[1:]
}

// separator matches from the end of an item in an inline table up to its comma.
var separator = regexp.MustCompile(`^(?:\s|#.*\n)*,`)

func (t *tomlText) list(inline *tomlPart) list {
	l := list{text: t.text, span: span{inline.valueStart, inline.end}}
	for _, p := range t.parts {
		if p.scope == inline {
			item := listItem{span: p.span}
			if gap := separator.FindString(t.text[p.end:]); gap != "" {
				item.comma = p.end + len(gap) - 1
			}
			l.items = append(l.items, item)
		}
	}
	return l
}

func (t *tomlText) commentsIn(s span) (comments []string) {
	for _, c := range t.comments {
		if s.start <= c.start && c.end <= s.end {
			comments = append(comments, strings.TrimSuffix(c.of(t.text), "\r"))
		}
	}
	return comments
}

// isBelow reports whether path leads into the table at outer.
func isBelow(path, outer []string) bool {
	return len(path) > len(outer) && slices.Equal(path[:len(outer)], outer)
}

// spell returns a key and a value that is no table, as a line without its end.
func spell(key string, value any) (string, error) {
	line, err := toml.Marshal(table{key: value})
	return strings.TrimSuffix(string(line), "\n"), err
}

func dottedKey(path []string) string {
	var keys []string
	for _, key := range path {
		line, _ := spell(key, 0) // Any key can be written, in quotes if need be.
		keys = append(keys, strings.TrimSuffix(line, " = 0"))
	}
	return strings.Join(keys, ".")
}

// nested returns a pair that has an inline table for each key of path but the last.
func nested(path []string, value string) string {
	if len(path) > 1 {
		value = "{ " + nested(path[1:], value) + " }"
	}
	return dottedKey(path[:1]) + " = " + value
}
