package setup

// hujson's own Patch leaves the layout to Format, which would rewrite the whole file,
// and drops the comments around a removed value. So the tree is changed here.

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

const space = " \t\r\n"

// contents returns the values in an object or array. gaps holds the white space and
// comments before each of them, and then those before the closing bracket.
func contents(v *hujson.Value) (children []*hujson.Value, gaps []*hujson.Extra) {
	if v == nil {
		return nil, nil
	}
	switch v := v.Value.(type) {
	case *hujson.Object:
		for i := range v.Members {
			children, gaps = append(children, &v.Members[i].Value), append(gaps, &v.Members[i].Name.BeforeExtra)
		}
		gaps = append(gaps, &v.AfterExtra)
	case *hujson.Array:
		for i := range v.Elements {
			children, gaps = append(children, &v.Elements[i]), append(gaps, &v.Elements[i].BeforeExtra)
		}
		gaps = append(gaps, &v.AfterExtra)
	}
	return children, gaps
}

// insert adds a last child to parent, laid out as its siblings are, and after any
// comment that ends the parent. An array's child has no name.
func (d *JSON) insert(parent *hujson.Value, name string, value any) error {
	children, gaps := contents(parent)
	end := gaps[len(children)]
	comment := strings.TrimRight(string(*end), space)
	*end = (*end)[len(comment):]
	indent := d.indentOf(parent) + d.indentStep()
	if len(children) > 0 {
		indent = d.indentOf(children[len(children)-1])
	} else if !bytes.ContainsRune(*end, '\n') {
		*end = hujson.Extra("\n" + d.indentOf(parent))
	}
	gap, layout := "\n"+indent, d.indented(indent)
	if !strings.Contains(comment+hujson.Value{Value: parent.Value}.String(), "\n") {
		gap, layout = " ", nil
	}
	child, err := encode(value, layout...)
	if err != nil {
		return err
	}
	// To hujson, a last child whose AfterExtra is not nil has a trailing comma.
	if len(children) > 0 && children[len(children)-1].AfterExtra != nil {
		child.AfterExtra = hujson.Extra{}
	}
	switch parent := parent.Value.(type) {
	case *hujson.Object:
		child.BeforeExtra = hujson.Extra(" ")
		key := hujson.Value{BeforeExtra: hujson.Extra(comment + gap), Value: hujson.String(name)}
		parent.Members = append(parent.Members, hujson.ObjectMember{Name: key, Value: child})
	case *hujson.Array:
		child.BeforeExtra = hujson.Extra(comment + gap)
		parent.Elements = append(parent.Elements, child)
	}
	return nil
}

// remove takes child out of parent, and leaves the comments around it.
func remove(parent, child *hujson.Value) {
	children, gaps := contents(parent)
	i := slices.Index(children, child)
	before, after := string(*gaps[i]), string(child.AfterExtra)+string(*gaps[i+1])
	comment := strings.TrimRight(before, space)
	switch {
	case len(children) == 1 && strings.Trim(before+after, space) == "":
		before, after = "", ""
	case strings.HasPrefix(strings.TrimLeft(after, " \t\r"), "\n") || !strings.Contains(before[len(comment):], "\n"):
		// The child's line goes too, unless more follows on it, which could join a comment.
		before = comment
	}
	if i > 0 && i == len(children)-1 {
		// The new last child gets a trailing comma only if the old one had one.
		if previous := children[i-1]; child.AfterExtra == nil {
			before, previous.AfterExtra = string(previous.AfterExtra)+before, nil
		} else {
			previous.AfterExtra = append(hujson.Extra{}, previous.AfterExtra...)
		}
	}
	*gaps[i+1] = hujson.Extra(before + after)
	switch parent := parent.Value.(type) {
	case *hujson.Object:
		parent.Members = slices.Delete(parent.Members, i, i+1)
	case *hujson.Array:
		parent.Elements = slices.Delete(parent.Elements, i, i+1)
	}
}

func encode(value any, layout ...json.Options) (hujson.Value, error) {
	text, err := json.Marshal(value, append(layout, json.Deterministic(true))...)
	if err != nil {
		return hujson.Value{}, err
	}
	return hujson.Parse(text)
}

// indented is the layout of a value that begins on a line with this indentation.
func (d *JSON) indented(indent string) []json.Options {
	return []json.Options{jsontext.WithIndentPrefix(indent), jsontext.WithIndent(d.indentStep())}
}

// indentStep is the file's step of indentation.
func (d *JSON) indentStep() string {
	if children, _ := contents(&d.root); len(children) > 0 {
		return cmp.Or(d.indentOf(children[0]), "  ")
	}
	return "  "
}

// indentOf returns the indentation of the line on which v begins.
func (d *JSON) indentOf(v *hujson.Value) string {
	d.root.UpdateOffsets()
	before := d.root.String()[:v.StartOffset]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}
