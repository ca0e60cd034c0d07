package setup

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// lenient admits half a surrogate pair, which JavaScript writes when it cuts a text.
var lenient = jsontext.AllowInvalidUTF8(true)

// jsonText is a JSON file. hujson only finds the values: its Patch would leave the layout to
// Format, which rewrites the whole file, and drop the comments of a removed value.
type jsonText struct {
	text string
	// standard is text with spaces in the place of comments and trailing commas.
	standard string
	root     hujson.Value
}

// EditJSON is an Edit of a file that holds one JSON object, or nothing yet.
func EditJSON(path, why string, change func(*Document) error) Edit {
	return editDocument(path, why, func(text string) (syntax, error) {
		j, err := parseJSON(text)
		for i := 0; err == nil && i < len(j.text); i++ {
			if j.text[i] != j.standard[i] {
				err = invalid("JSON", lineNumber(j.text, i), "the client does not load a file with a comment or a trailing comma")
			}
		}
		return j, err
	}, change)
}

// EditJSONC is EditJSON for a client that allows comments and trailing commas.
func EditJSONC(path, why string, change func(*Document) error) Edit {
	return editDocument(path, why, func(text string) (syntax, error) { return parseJSON(text) }, change)
}

// jsonComment matches a comment or a string, which may hold what looks like a comment.
var jsonComment = regexp.MustCompile(`//[^\r\n]*|/\*(?s:.*?)\*/|"(?:[^"\\]|\\.)*"`)

// onlyComments matches a file that has no value yet.
var onlyComments = regexp.MustCompile(`^(?:\s|//.*(?:\n|$)|/\*(?:[^*]|\*+[^*/])*\*+/)*$`)

func parseJSON(text string) (*jsonText, error) {
	if strings.Trim(text, space) == "" {
		text = "{}\n"
	} else if onlyComments.MatchString(text) {
		text = strings.TrimSuffix(text, "\n") + "\n{}\n"
	}
	j := &jsonText{}
	return j, j.load(text)
}

func (j *jsonText) load(text string) error {
	root, err := hujson.Parse([]byte(text + "\n")) // hujson wants a line end after a final comment.
	if err != nil {
		var line int
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &line)
		cause := errors.Unwrap(err).Error()
		if errors.Is(err, io.ErrUnexpectedEOF) {
			cause = "the text ends too soon"
		}
		return invalid("JSON", min(line, lineNumber(text, len(text))), cause)
	}
	if root.Value.Kind() != '{' {
		return errors.New("it does not hold a JSON object")
	}
	bare := root.Clone()
	bare.Standardize()
	j.text, j.standard, j.root = text, bare.String(), root
	// hujson allows a key to be given twice, and it would be a guess which one the user means.
	err = jsontext.NewDecoder(strings.NewReader(j.standard), lenient).SkipValue()
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return invalid("JSON", lineNumber(j.standard, int(bad.ByteOffset)), bad.Err.Error())
	}
	return err
}

func (j *jsonText) String() string { return j.text }

// find returns the value at path, or nil.
func (j *jsonText) find(path []string) *hujson.Value {
	var pointer jsontext.Pointer
	for _, name := range path {
		pointer = pointer.AppendToken(name)
	}
	return j.root.Find(string(pointer))
}

func (j *jsonText) value(path []string) jsontext.Value {
	if v := j.find(path); v != nil {
		return jsontext.Value(j.standard[v.StartOffset:v.EndOffset])
	}
	return nil
}

// list returns an object's members, or an array's elements.
func (j *jsonText) list(v *hujson.Value) list {
	l := list{text: j.text, span: span{v.StartOffset, v.EndOffset}}
	add := func(first, last hujson.Value) {
		item := listItem{span: span{first.StartOffset, last.EndOffset}}
		if next := last.EndOffset + len(last.AfterExtra); j.text[next] == ',' {
			item.comma = next
		}
		l.items = append(l.items, item)
	}
	switch v := v.Value.(type) {
	case *hujson.Object:
		for _, member := range v.Members {
			add(member.Name, member.Value)
		}
	case *hujson.Array:
		for _, element := range v.Elements {
			add(element, element)
		}
	}
	return l
}

func (j *jsonText) comments(s span) []string {
	return slices.DeleteFunc(jsonComment.FindAllString(s.of(j.text), -1), func(match string) bool { return match[0] == '"' })
}

func (j *jsonText) set(value any, path []string) error {
	if old := j.find(path); old != nil {
		indent, after := indentAt(j.text, old.StartOffset), j.text[old.EndOffset:]
		text, err := json.Marshal(value, j.layout(j.list(&j.root).isOneLine(), indent))
		if err != nil {
			return err
		}
		kept := commentLines(j.comments(span{old.StartOffset, old.EndOffset}), indent, string(text))
		return j.load(j.text[:old.StartOffset] + kept + string(text) + after)
	}
	outer, name := path[:len(path)-1], path[len(path)-1]
	switch parent := j.find(outer); {
	case parent == nil || parent.Value.Kind() == 'n':
		return j.set(map[string]any{name: value}, outer)
	case parent.Value.Kind() == '{':
		return j.insert(j.list(parent), string(hujson.String(name))+": ", value)
	case parent.Value.Kind() == '[' && name == fmt.Sprint(len(j.list(parent).items)):
		return j.insert(j.list(parent), "", value)
	}
	return fmt.Errorf("%s is not an object", strings.Join(outer, "."))
}

// insert adds a last item to a list, laid out as the others are, or else as the file is.
func (j *jsonText) insert(l list, label string, value any) error {
	model := l
	if len(l.items) == 0 {
		model = j.list(&j.root)
	}
	oneLine, indent := len(model.items) > 0 && model.isOneLine(), l.indent(j.indentStep())
	text, err := json.Marshal(value, j.layout(oneLine, indent))
	switch {
	case err != nil:
		return err
	case !oneLine:
		return j.load(l.with("\n"+indent, label+string(text)))
	case len(l.items) == 0:
		return j.load(l.with("", label+string(text)))
	}
	return j.load(l.with(" ", label+string(text)))
}

func (j *jsonText) remove(path []string) error {
	v, l := j.find(path), j.list(j.find(path[:len(path)-1]))
	item := l.items[slices.IndexFunc(l.items, func(item listItem) bool { return item.end == v.EndOffset })]
	return j.load(l.without(item.start, j.comments(item.span)))
}

// layout is that of a value which begins on a line with this indentation.
func (j *jsonText) layout(oneLine bool, indent string) json.Options {
	if oneLine {
		return json.Deterministic(true)
	}
	return json.JoinOptions(json.Deterministic(true), jsontext.WithIndentPrefix(indent), jsontext.WithIndent(j.indentStep()))
}

// indentStep is the file's step of indentation.
func (j *jsonText) indentStep() string { return cmp.Or(j.list(&j.root).indent(""), "  ") }
