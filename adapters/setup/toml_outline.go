package setup

import (
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// tomlOutline says where the keys and the comments of a TOML text are, in the text's order.
type tomlOutline struct {
	// parts leaves out what is inside an array.
	parts    []*tomlPart
	comments []span
}

// tomlPart is a header, or a key with its value.
type tomlPart struct {
	// kind is Table, ArrayTable or KeyValue.
	kind unstable.Kind
	span
	// path is the whole key, from the top of the file.
	path []string
	// scope is the header or the inline table that a key is written in, or nil.
	scope      *tomlPart
	valueStart int
	// isInline says that the value is an inline table.
	isInline bool
}

// keys returns the path of a scope, which may be nil.
func (p *tomlPart) keys() []string {
	if p == nil {
		return nil
	}
	return p.path
}

func (p *tomlPart) isIn(scope *tomlPart) bool { return p.kind == unstable.KeyValue && p.scope == scope }

// outline reads a text that is known to be valid.
func outline(text string) (o tomlOutline) {
	parser := unstable.Parser{KeepComments: true}
	parser.Reset([]byte(text))
	var header *tomlPart
	for parser.NextExpression() {
		node := parser.Expression()
		o.addComments(node)
		switch node.Kind {
		case unstable.KeyValue:
			o.addPair(text, node, header)
		case unstable.Table, unstable.ArrayTable:
			path, key := keyOf(node)
			start := len(strings.TrimRight(strings.TrimRight(text[:key.start], blank), "["))
			end := len(text) - len(strings.TrimLeft(strings.TrimLeft(text[key.end:], blank), "]"))
			header = &tomlPart{kind: node.Kind, span: span{start, end}, path: path}
			o.parts = append(o.parts, header)
		}
	}
	return o
}

func (o *tomlOutline) addPair(text string, node *unstable.Node, scope *tomlPart) {
	path, key := keyOf(node)
	p := &tomlPart{
		kind: node.Kind, span: spanOf(node), path: slices.Concat(scope.keys(), path), scope: scope,
		valueStart: len(text) - len(strings.TrimLeft(text[key.end:], blank+"=")), isInline: node.Value().Kind == unstable.InlineTable,
	}
	o.parts = append(o.parts, p)
	for inner := node.Value().Children(); p.isInline && inner.Next(); {
		if inner.Node().Kind == unstable.KeyValue {
			o.addPair(text, inner.Node(), p)
		}
	}
}

func (o *tomlOutline) addComments(node *unstable.Node) {
	if node.Kind == unstable.Comment {
		o.comments = append(o.comments, spanOf(node))
	}
	for children := node.Children(); children.Next(); {
		o.addComments(children.Node())
	}
}

// last returns the last part that matches, or nil.
func (o *tomlOutline) last(matches func(*tomlPart) bool) *tomlPart {
	for _, p := range slices.Backward(o.parts) {
		if matches(p) {
			return p
		}
	}
	return nil
}

// keyOf returns the key of a header or a pair as it is written there, and where that is.
func keyOf(node *unstable.Node) (path []string, at span) {
	for keys := node.Key(); keys.Next(); {
		key := spanOf(keys.Node())
		if at.end = key.end; path == nil {
			at.start = key.start
		}
		path = append(path, string(keys.Node().Data))
	}
	return path, at
}

func spanOf(node *unstable.Node) span {
	return span{int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)}
}
