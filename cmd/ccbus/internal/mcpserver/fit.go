package mcpserver

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"
)

// maxResult is the most bytes of a result's text, and of its structured content. Claude Code cuts the text
// of an error at 10,000 characters, Codex cuts at 12,000 bytes, and Copilot CLI at 20,480 for both together.
const maxResult = 9500

const (
	// cutMark ends a text that was cut.
	cutMark = "\n[ccbus: cut here; read_more has the rest]"
	// outputCutMark begins a command's output that was cut. Its end is kept, since that says how the command ended.
	outputCutMark = "[ccbus: cut here; read_more has the start]\n"
	// cutCost is about what a cut adds to a result. A text is not cut to save less.
	cutCost = 150
	// A text keeps fairText bytes before a list gets its second item, and leastText bytes in any case.
	fairText, leastText = 1000, 200
	// fairItems is what a list further down keeps until the lists of the result itself are whole.
	fairItems = 20

	readOn     = "This result was cut to fit. Call read_more with each cursor in more for the rest."
	escapeNote = "Tags in these texts that could pass for your client's were given one more backslash after the opening bracket. Leave it out if you copy them."
)

// object is a result as JSON has it, so that one rule cuts the results of all tools.
type object = map[string]any

// omission says where a result was cut.
type omission struct {
	Field  string `json:"field" jsonschema:"The text or list that was cut, such as receipts[2].reply"`
	Cursor cursor `json:"cursor" jsonschema:"What read_more takes to give the rest of it"`
}

// draft is a whole result, with the fields that any tool's result may have.
type draft struct {
	fields object
	// next are sentences that say how to go on.
	next []string
	// keepEnd says that a list which is cut keeps its last items.
	keepEnd bool
	// escape is Options.Escape.
	escape func(string) string
}

// add gives the draft the fields of a struct.
func (d *draft) add(value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(&d.fields)
}

// whole returns the draft with nothing cut or escaped.
func (d draft) whole() object {
	result := maps.Clone(d.fields)
	if len(d.next) > 0 {
		result["next"] = strings.Join(d.next, " ")
	}
	return result
}

// bounds are the most that a cut keeps: the bytes of a text, the items of a
// list that is a field of the result, and those of a list further down.
type bounds struct{ text, items, nested int }

// fit returns as much of the draft as maxResult allows, and what it left out.
func (d draft) fit() (object, []remainder) {
	fits := func(b bounds) bool {
		result, _ := d.cut(b)
		data, _ := json.Marshal(result) // It was decoded from JSON.
		return len(data)+len(`"result":{},`) <= maxResult
	}
	if whole := (bounds{maxResult, maxResult, maxResult}); fits(whole) {
		return d.cut(whole)
	}
	b := bounds{leastText, 1, 1}
	widen := func(bound *int, most int) {
		best, from := *bound, *bound
		sort.Search(most-from, func(more int) bool {
			if *bound = from + more + 1; !fits(b) {
				return true
			}
			best = *bound
			return false
		})
		*bound = best
	}
	widen(&b.nested, fairItems)
	widen(&b.text, fairText)
	widen(&b.items, maxResult/10)
	widen(&b.nested, maxResult)
	widen(&b.text, maxResult)
	return d.cut(b)
}

func (d draft) cut(b bounds) (object, []remainder) {
	c := cutter{bounds: b, escape: d.escape}
	result, listIsCut := object{}, false
	for _, name := range slices.Sorted(maps.Keys(d.fields)) {
		if list, ok := d.fields[name].([]any); ok {
			result[name], listIsCut = c.list(name, list, b.items, d.keepEnd), listIsCut || len(list) > b.items
		} else {
			result[name] = c.value(name, d.fields[name])
		}
	}
	if result["hasMore"] == false {
		result["hasMore"] = listIsCut
	}
	next := d.next
	if c.escaped {
		next = append([]string{escapeNote}, next...)
	}
	if len(c.left) > 0 {
		var more []omission
		for _, r := range c.left {
			more = append(more, r.omission)
		}
		result["more"], next = more, append([]string{readOn}, next...)
	}
	if len(next) > 0 {
		result["next"] = strings.Join(next, " ")
	}
	return result, c.left
}

// remainder is the text or the items that a cut left out.
type remainder struct {
	omission
	text    string
	items   []any
	keepEnd bool
}

// cutter copies values within its bounds.
type cutter struct {
	bounds
	left []remainder
	// escape is applied to each text that is kept. escaped says that it has changed one.
	escape  func(string) string
	escaped bool
}

func (c *cutter) shown(text string) string {
	safe := c.escape(text)
	c.escaped = c.escaped || safe != text
	return safe
}

func (c *cutter) leave(field string, r remainder) {
	r.omission = omission{field, cursor(rand.Text()[:12])}
	c.left = append(c.left, r)
}

func (c *cutter) value(field string, value any) any {
	switch value := value.(type) {
	case string:
		if fitting(value, c.text+cutCost) == len(value) {
			return c.shown(value)
		}
		if strings.HasSuffix(field, ".output") {
			backward := []rune(value)
			slices.Reverse(backward)
			start := len(value) - fitting(string(backward), c.text)
			c.leave(field, remainder{text: value[:start]})
			return outputCutMark + c.shown(value[start:])
		}
		end := fitting(value, c.text)
		c.leave(field, remainder{text: value[end:]})
		return c.shown(value[:end]) + cutMark
	case []any:
		return c.list(field, value, c.nested, false)
	case object:
		copied := object{}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			copied[name] = c.value(field+"."+name, value[name])
		}
		return copied
	}
	return value
}

func (c *cutter) list(field string, items []any, most int, keepEnd bool) []any {
	if over := len(items) - most; over > 0 {
		kept, left := items[:most], items[most:]
		if keepEnd {
			kept, left = items[over:], items[:over]
		}
		c.leave(field, remainder{items: left, keepEnd: keepEnd})
		items = kept
	}
	copied := make([]any, len(items))
	for i, item := range items {
		copied[i] = c.value(fmt.Sprintf("%s[%d]", field, i), item)
	}
	return copied
}

// fitting returns the length of the longest start of text that takes at most so many bytes in JSON.
func fitting(text string, room int) int {
	for i, r := range text {
		switch {
		case strings.ContainsRune("\"\\\n\r\t", r):
			room -= len(`\n`)
		case r < ' ' || strings.ContainsRune("<>&\u2028\u2029", r):
			room -= len(`\u0000`)
		default:
			room -= utf8.RuneLen(r)
		}
		if room < 0 {
			return i
		}
	}
	return len(text)
}
