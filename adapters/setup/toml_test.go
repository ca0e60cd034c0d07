package setup

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"pgregory.net/rapid"
)

func TestBadTOMLIsPlacedAndNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1\nkey = secret\n":    "line 2 is not valid TOML: unexpected character",
		"a = 1\nkey = \"secret\n":  "line 2 is not valid TOML",
		"key = 7411e999\n":         "line 1 is not valid TOML",
		"secret = 1\nsecret = 2\n": "line 2 is not valid TOML: it defines a key or a table for the second time",
		"[secret]\n[secret]\n":     "line 2 is not valid TOML: it defines",
		"s = 'secret'\n":           "s is not a table",
		"[[s]]\n":                  "s is not a table",
	} {
		_, err := rewritten(EditTOML("", "", func(d *Document) error { return d.Set(1, "s", "k") }), text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secr") || strings.Contains(err.Error(), "7411") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

var tomlKeys = rapid.SampledFrom([]string{"a", "b", "c.#]", "é"})

// tomlWriter writes random tables, each in one of the ways that TOML has. Each comment has a number of its own.
type tomlWriter struct {
	*rapid.T
	comments int
}

func (w *tomlWriter) pick(choices ...string) string {
	return rapid.SampledFrom(choices).Draw(w.T, "choice")
}

func (w *tomlWriter) lineEnd() string {
	end := w.pick("\n", "\n\n", "\r\n", " # %d, }\n", "\n# %d, [x]\n")
	if strings.Contains(end, "#") {
		w.comments++
		return fmt.Sprintf(end, w.comments)
	}
	return end
}

// pairs returns the pairs of a table at some depth. Tables that are to have a header go to sections, unless that is nil.
func (w *tomlWriter) pairs(depth int, sections map[string]bool) (pairs []string) {
	for _, key := range rapid.SliceOfNDistinct(tomlKeys, 0, 3, rapid.ID).Draw(w.T, "keys") {
		key = dottedKey([]string{key})
		switch form := w.pick("header", "inline", "lines", "dotted"); {
		case depth == 3:
			pairs = append(pairs, key+w.pick("=", " = ")+w.pick("1", "'''\n[a.b]\n#'''", "[ {a = 1},"+w.lineEnd()+"]"))
		case form == "header" && sections != nil:
			sections[key] = true
		case form == "dotted":
			for _, pair := range w.pairs(depth+1, nil) {
				pairs = append(pairs, key+w.pick(".", " . ")+pair)
			}
		case form == "lines":
			text := key + " = {" + w.lineEnd()
			inner := w.pairs(depth+1, nil)
			for i, pair := range inner {
				if text += "  " + pair; i < len(inner)-1 || w.pick("comma", "none") == "comma" {
					text += w.pick(",", w.lineEnd()+",")
				}
				text += w.lineEnd()
			}
			pairs = append(pairs, text+"}")
		default:
			pairs = append(pairs, key+" = {"+strings.Join(w.pairs(depth+1, nil), ", ")+"}")
		}
	}
	return pairs
}

func (w *tomlWriter) section(path []string) (text string) {
	sections := map[string]bool{}
	pairs := w.pairs(len(path)+1, sections)
	if len(path) > 0 && (len(pairs) > 0 || w.pick("header", "implied") == "header") {
		text = w.pick("[", " [ ") + strings.Join(path, ".") + "]" + w.lineEnd()
	}
	for _, pair := range pairs {
		text += pair + w.lineEnd()
	}
	for _, key := range slices.Sorted(maps.Keys(sections)) {
		text += w.section(append(slices.Clone(path), key))
	}
	return text
}

// leaves returns the values of a text that are not tables, by their paths.
func leaves(t *rapid.T, text string) map[string]any {
	var top table
	if err := toml.Unmarshal([]byte(text), &top); err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	found := map[string]any{}
	var walk func(string, table)
	walk = func(path string, t table) {
		for key, value := range t {
			if inner, isTable := value.(table); isTable {
				walk(path+key+"/", inner)
			} else {
				found[path+key+"/"] = value
			}
		}
	}
	walk("", top)
	return found
}

func TestTOMLEditsAgreeWithAMapAndKeepEveryComment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &tomlWriter{T: t}
		start := w.section(nil)
		if w.pick("final line end", "none") == "none" {
			start = strings.TrimRight(start, space)
		}
		text, want := start, leaves(t, start)
		for range 6 {
			path := rapid.SliceOfN(tomlKeys, 3, 3).Draw(t, "path")
			change := func(d *Document) error { return d.Set("new", path...) }
			if w.pick("set", "delete") == "set" {
				want[strings.Join(path, "/")+"/"] = "new"
			} else {
				path = path[:rapid.IntRange(1, 3).Draw(t, "depth")]
				change = func(d *Document) error { return d.Delete(path...) }
				maps.DeleteFunc(want, func(at string, _ any) bool { return strings.HasPrefix(at, strings.Join(path, "/")+"/") })
			}
			next, err := rewritten(EditTOML("", "", change), text)
			if err != nil || !reflect.DeepEqual(leaves(t, next), want) {
				t.Fatalf("%q in\n%s\ngave %v and\n%s", path, text, err, next)
			}
			text = next
		}
		for i := range w.comments {
			if comment := fmt.Sprintf("# %d,", i+1); strings.Count(text, comment) != strings.Count(start, comment) {
				t.Fatalf("comment %d of\n%s\nis not once in\n%s", i+1, start, text)
			}
		}
	})
}
