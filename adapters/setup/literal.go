package setup

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Literal is a JSON string in which each character keeps the spelling that its file gave it.
type Literal []Character

// Character is one character of a Literal.
type Character struct {
	Rune     rune
	spelling string
}

// spellings matches one character in a JSON string.
var spellings = regexp.MustCompile(`\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|.`)

func parseLiteral(quoted []byte) (l Literal) {
	for _, spelling := range spellings.FindAllString(string(quoted[1:len(quoted)-1]), -1) {
		text, _ := jsontext.AppendUnquote(nil, `"`+spelling+`"`) // It replaces half a surrogate pair, whose spelling stays.
		r, _ := utf8.DecodeRune(text)
		l = append(l, Character{r, spelling})
	}
	return l
}

// Spell returns a text in its plainest spelling.
func Spell(text string) Literal {
	quoted, _ := jsontext.AppendQuote(nil, text) // It replaces what is not UTF-8.
	return parseLiteral(quoted)
}

func (l Literal) String() string {
	var text strings.Builder
	for _, c := range l {
		text.WriteRune(c.Rune)
	}
	return text.String()
}

// Cut is [strings.Cut], however the separator is spelt.
func (l Literal) Cut(separator string) (before, after Literal, found bool) {
	text, _, found := strings.Cut(l.String(), separator)
	if !found {
		return l, nil, false
	}
	at := utf8.RuneCountInString(text)
	return slices.Clip(l[:at]), l[at+utf8.RuneCountInString(separator):], true
}

// Literal returns the string at path, and reports whether there is one.
func (d *Document) Literal(path ...string) (Literal, bool) {
	if value := d.syntax.value(path); value.Kind() == '"' {
		return parseLiteral(value), true
	}
	return nil, false
}

// SetLiteral replaces the string at path in a JSON file. The diff shows only change, which
// begins with + or - and a space, since the rest of the string is the user's and can hold a token.
func (d *Document) SetLiteral(l Literal, change string, path ...string) error {
	j, isJSON := d.syntax.(*jsonText)
	if !isJSON || !d.has(path) {
		return errors.New(strings.Join(path, ".") + " is not a JSON string")
	}
	var spelt strings.Builder
	for _, c := range l {
		spelt.WriteString(c.spelling)
	}
	d.diff = append(d.diff, change[:2]+strings.Join(path, ".")+": … "+change[2:]+" …")
	old := j.find(path)
	return j.load(j.text[:old.StartOffset] + `"` + spelt.String() + `"` + j.text[old.EndOffset:])
}
