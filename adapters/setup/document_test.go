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

func rewrite(t interface{ Fatal(...any) }, text string, change func(*JSON) error) string {
	after, err := EditJSONC("", "", change).Rewrite(text)
	if err != nil {
		t.Fatal(err)
	}
	return after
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
			set := func(d *JSON) error { return d.Set(1, "s", "k") }
			got := rewrite(t, c.before, set)
			if got != c.after {
				t.Fatalf("set gave\n%s\nwant\n%s", got, c.after)
			}
			if again := rewrite(t, got, set); again != got {
				t.Errorf("a second set gave\n%s", again)
			}
			if back := rewrite(t, got, func(d *JSON) error { return d.Delete("s", "k") }); back != c.before {
				t.Errorf("delete gave\n%s\nwant\n%s", back, c.before)
			}
		})
	}
}

func TestTextThatCannotBeEditedIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": 1,\n}":      "line 2 is not valid JSON",
		"{\n// no\n}":          "line 2 is not valid JSON",
		`{"a": `:               "line 1 is not valid JSON",
		"{}\n{}":               "line 2 is not valid JSON: invalid character '{' after top-level value",
		`{"a":1,"a":2}`:        "duplicate",
		`[]`:                   "does not hold a JSON object",
		`{"s": 3}`:             "s is not an object",
		`{"s": {"list": "x"}}`: "s.list is not an array",
	} {
		_, err := EditJSON("", "", func(d *JSON) error { return d.Append(1, "s", "list") }).Rewrite(text)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAFaultAmongCommentsIsPlacedAndNoStringIsQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"// mine\n{\"token\": \"secret\n, \"a\": 1}": "line 2 is not valid JSON",
		"// mine\n{\"token\": secret}":               "line 2 is not valid JSON",
		"// mine\n{\"a\": 1,\n\"a\": 2,}":            "line 3 is not valid JSON: duplicate",
	} {
		_, err := EditJSONC("", "", func(*JSON) error { return nil }).Rewrite(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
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
		for range 8 {
			outer, inner := keys.Draw(t, "outer"), keys.Draw(t, "inner")
			if rapid.Bool().Draw(t, "delete") {
				text = rewrite(t, text, func(d *JSON) error { return d.Delete(outer, inner) })
				if delete(model[outer], inner); len(model[outer]) == 0 {
					delete(model, outer)
				}
			} else {
				text = rewrite(t, text, func(d *JSON) error { return d.Set("new", outer, inner) })
				if model[outer] == nil {
					model[outer] = map[string]string{}
				}
				model[outer][inner] = "new"
			}
			var got map[string]map[string]string
			bare, err := hujson.Standardize([]byte(text))
			if err := errors.Join(err, json.Unmarshal(bare, &got)); err != nil || !reflect.DeepEqual(got, model) {
				t.Fatalf("got %s (%v), want %v", text, err, model)
			}
		}
	})
}
