package setup

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const space = " \t\r\n"

// lenient admits half a surrogate pair, which JavaScript writes when it cuts a text.
var lenient = jsontext.AllowInvalidUTF8(true)

// node is where a value lies in the text.
type node struct {
	name string
	kind jsontext.Kind
	// lead is where its name begins, or start in an array.
	lead, start, end int
	parent           *node
	children         []*node
}

// find follows path as far as it leads, and returns what is left of it.
func (n *node) find(path []string) (*node, []string) {
	for ; len(path) > 0; path = path[1:] {
		i := slices.IndexFunc(n.children, func(child *node) bool { return child.name == path[0] })
		if i < 0 {
			break
		}
		n = n.children[i]
	}
	return n, path
}

func (d *JSON) load(text string) error {
	bare := text
	if d.comments {
		bare = blankTrailingCommas(blankComments(text))
	}
	p := parser{jsontext.NewDecoder(strings.NewReader(bare), lenient), bare}
	root, err := p.value()
	offset := p.next()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = int(syntax.ByteOffset), syntax.Err
	} else if err == nil && strings.Trim(bare[root.end:], space) != "" {
		err = errors.New("more follows the object")
	}
	if err != nil {
		return fmt.Errorf("line %d is not valid JSON: %w", 1+strings.Count(text[:min(offset, len(text))], "\n"), err)
	}
	if root.kind != '{' {
		return errors.New("it does not hold a JSON object")
	}
	d.text, d.bare, d.root = text, bare, root
	return nil
}

type parser struct {
	*jsontext.Decoder
	text string
}

// next is where the next token begins.
func (p parser) next() int {
	return len(p.text) - len(strings.TrimLeft(p.text[p.InputOffset():], space+",:"))
}

func (p parser) value() (*node, error) {
	n := &node{start: p.next()}
	token, err := p.ReadToken()
	if err != nil {
		return nil, err
	}
	if n.kind = token.Kind(); n.kind == '{' || n.kind == '[' {
		for p.PeekKind() != '}' && p.PeekKind() != ']' {
			lead, name := p.next(), Index(len(n.children))
			if n.kind == '{' {
				if token, err = p.ReadToken(); err != nil {
					return nil, err
				}
				name = token.String()
			}
			child, err := p.value()
			if err != nil {
				return nil, err
			}
			child.name, child.lead, child.parent = name, lead, n
			n.children = append(n.children, child)
		}
		_, err = p.ReadToken()
	}
	n.end = int(p.InputOffset())
	return n, err
}

// Each pattern matches strings too, so that nothing is found inside one.
var (
	comment       = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|//[^\n]*|(?s:/\*.*?\*/)`)
	trailingComma = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|,\s*[}\]]`)
)

// blankComments puts spaces in the place of comments, so that offsets hold.
func blankComments(text string) string {
	return comment.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return strings.Repeat(" ", len(match))
	})
}

func blankTrailingCommas(text string) string {
	return trailingComma.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return " " + match[1:]
	})
}
