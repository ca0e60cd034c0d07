package setup

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/tailscale/hujson"
	"pgregory.net/rapid"
)

func rewritten(e Edit, text string) (string, error) {
	d := Draft{Text: text}
	err := e.Rewrite(&d)
	return d.Text, err
}

func rewrite(t interface{ Fatal(...any) }, text string, change func(*Document) error) string {
	after, err := rewritten(EditJSONC("", "", change), text)
	if err != nil {
		t.Fatal(err, "\n", text)
	}
	return after
}

func deleteAndPrune(outer, inner string) func(*Document) error {
	return func(d *Document) error { return errors.Join(d.Delete(outer, inner), d.Prune(outer)) }
}

func TestSetKeepsTheLayoutAndDeleteUndoesIt(t *testing.T) {
	for name, c := range map[string]struct{ before, after string }{
		"empty":          {"{}\n", "{\n  \"s\": {\n    \"k\": 1\n  }\n}\n"},
		"tabs":           {"{\n\t\"z\": 1.50\n}", "{\n\t\"z\": 1.50,\n\t\"s\": {\n\t\t\"k\": 1\n\t}\n}"},
		"one line":       {`{"z": "\u00e9\ud83d"}`, `{"z": "\u00e9\ud83d", "s": {"k":1}}`},
		"a sibling":      {"{\n    \"s\": {\n        \"z\": 2\n    },\n    \"a\": 3\n}", "{\n    \"s\": {\n        \"z\": 2,\n        \"k\": 1\n    },\n    \"a\": 3\n}"},
		"comments":       {"// top\n{\n  \"s\": {\n    \"z\": \"//\" // why\n  }\n}", "// top\n{\n  \"s\": {\n    \"z\": \"//\", // why\n    \"k\": 1\n  }\n}"},
		"a last comment": {"{\n  \"z\": 2\n} // end", "{\n  \"z\": 2,\n  \"s\": {\n    \"k\": 1\n  }\n} // end"},
		"trailing comma": {"{\n  \"s\": {\n    \"z\": 2,\n  },\n}", "{\n  \"s\": {\n    \"z\": 2,\n    \"k\": 1,\n  },\n}"},
	} {
		t.Run(name, func(t *testing.T) {
			set := func(d *Document) error { return d.Set(1, "s", "k") }
			got := rewrite(t, c.before, set)
			if got != c.after {
				t.Fatalf("set gave\n%s\nwant\n%s", got, c.after)
			}
			if again := rewrite(t, got, set); again != got {
				t.Errorf("a second set gave\n%s", again)
			}
			if back := rewrite(t, got, deleteAndPrune("s", "k")); back != c.before {
				t.Errorf("delete gave\n%s\nwant\n%s", back, c.before)
			}
		})
	}
}

func TestCommentsOutlastWhatTheyWereIn(t *testing.T) {
	for before, after := range map[string]string{
		"{\n  \"s\": {\n    // mine\n    \"k\": 1\n  }\n}":                 "{\n  // mine\n}",
		"{\n  \"s\": {\"k\": [ /* a */ \"/* no */\" // b\n]}, \"z\": 1\n}": "{\n  /* a */\n  // b\n   \"z\": 1\n}",
	} {
		if got := rewrite(t, before, deleteAndPrune("s", "k")); got != after {
			t.Errorf("got %q, want %q", got, after)
		}
	}
	for before, after := range map[string]string{
		"// to do":              "// to do\n{\n  \"k\": 1\n}\n",
		"{\"k\": [ // mine\n]}": "{\"k\": // mine\n1}",
	} {
		if got := rewrite(t, before, func(d *Document) error { return d.Set(1, "k") }); got != after {
			t.Errorf("got %q, want %q", got, after)
		}
	}
}

func TestTextThatCannotBeEditedIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": 1,\n}":      "line 2 is not valid JSON",
		"{\n// no\n}":          "line 2 is not valid JSON: the client does not load a file with a comment",
		`{"a": `:               "line 1 is not valid JSON",
		"{}\n{}":               "line 2 is not valid JSON: invalid character",
		`{"a":1,"a":2}`:        "duplicate",
		`[]`:                   "does not hold a JSON object",
		`{"s": 3}`:             "s is not an object",
		`{"s": {"list": "x"}}`: "s.list is not an array",
	} {
		_, err := rewritten(EditJSON("", "", func(d *Document) error { return d.Append(1, "s", "list") }), text)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAFaultAmongCommentsIsPlacedAndNoStringIsQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"// mine\n{\"token\": \"secret\n, \"a\": 1}": "line 2 is not valid JSON",
		"// mine\n{\"token\": secret}":               "line 2 is not valid JSON",
		`{"token": "\usecret"}`:                      "line 1 is not valid JSON",
		`{"secret": 1, "secret": 2}`:                 "line 1 is not valid JSON: duplicate",
		"// mine\n{\"a\": 1,\n\"a\": 2,}":            "line 3 is not valid JSON: duplicate",
	} {
		_, err := rewritten(EditJSONC("", "", func(*Document) error { return nil }), text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secr") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestEditsAgreeWithAMap(t *testing.T) {
	keys := rapid.SampledFrom([]string{"a", "b", `"}`, "//", "é"})
	rapid.Check(t, func(t *rapid.T) {
		model := rapid.MapOf(keys, rapid.MapOfN(keys, keys, 1, 3)).Draw(t, "start")
		data, _ := json.Marshal(model)
		if indent := rapid.SampledFrom([]string{"", " ", "\t"}).Draw(t, "indent"); indent != "" {
			data, _ = json.MarshalIndent(model, "", indent)
		}
		text := string(data)
		if rapid.Bool().Draw(t, "comments") {
			text = strings.ReplaceAll(text, "\n", " // a \"note\", }\n")
		}
		comments := strings.Count(text, "// a ")
		for range 8 {
			outer, inner := keys.Draw(t, "outer"), keys.Draw(t, "inner")
			if rapid.Bool().Draw(t, "delete") {
				text = rewrite(t, text, deleteAndPrune(outer, inner))
				if delete(model[outer], inner); len(model[outer]) == 0 {
					delete(model, outer)
				}
			} else {
				text = rewrite(t, text, func(d *Document) error { return d.Set("new", outer, inner) })
				if model[outer] == nil {
					model[outer] = map[string]string{}
				}
				model[outer][inner] = "new"
			}
			var got map[string]map[string]string
			bare, err := hujson.Standardize([]byte(text))
			if err := errors.Join(err, json.Unmarshal(bare, &got)); err != nil || !reflect.DeepEqual(got, model) || strings.Count(text, "// a ") != comments {
				t.Fatalf("got %s (%v), want %v", text, err, model)
			}
		}
	})
}
