package record

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Value is one JSON value, not yet decoded. It points into the line that it was read from, and is nil if absent. A
// method for another JSON type than the value's returns a zero result.
type Value []byte

// Present reports whether there is a value other than null.
func (v Value) Present() bool { return len(v) > 0 && v[0] != 'n' }

// True reports whether the value is true.
func (v Value) True() bool { return len(v) > 0 && v[0] == 't' }

// IsText reports whether the value is a string.
func (v Value) IsText() bool { return len(v) > 0 && v[0] == '"' }

// Text decodes a string. Bytes that are not UTF-8 become U+FFFD.
func (v Value) Text() string { return strings.ToValidUTF8(string(v.bytes()), "\uFFFD") }

// Is reports whether the value is the string s, without allocating.
func (v Value) Is(s string) bool {
	switch {
	case len(v) < len(s)+2 || v[0] != '"':
		return false
	case len(v) == len(s)+2:
		// An escape is longer than the text it stands for, so a value of this length can only match without one.
		for i, c := range v[1 : len(v)-1] {
			if c != s[i] || c == '\\' {
				return false
			}
		}
		return true
	}
	return s != "" && (v[1] == s[0] || v[1] == '\\') && string(v.bytes()) == s
}

// Store sets *s to the value, if that is a string and not empty.
func (v Value) Store(s *string) {
	if len(v) > len(`""`) && v.IsText() && !v.Is(*s) {
		*s = v.Text()
	}
}

// Blank reports whether the value is anything but a string with visible text.
func (v Value) Blank() bool {
	if v.IsText() && v[1] > ' ' && v[1] <= '~' && v[1] != '\\' && v[1] != '"' {
		return false
	}
	return len(bytes.TrimSpace(v.bytes())) == 0
}

// Int returns the whole part of a number.
func (v Value) Int() int64 {
	if len(v) == 0 {
		return 0
	}
	if n, err := strconv.Atoi(string(v)); err == nil && len(v) < 16 {
		return int64(n)
	}
	n, err := strconv.ParseFloat(string(v), 64)
	if err != nil || n > 1<<53 || n < -1<<53 {
		return 0
	}
	return int64(n)
}

// Time decodes an RFC 3339 string.
func (v Value) Time() time.Time {
	var t time.Time
	if !v.IsText() || t.UnmarshalText(v.bytes()) != nil {
		return time.Time{}
	}
	return t
}

// Get returns a field of an object.
func (v Value) Get(name string) Value { return (&scanner{data: v}).get(name) }

// Prose returns a string, or the text blocks of an array, a line each.
func (v Value) Prose() string {
	s := scanner{data: v}
	return prose(s.blocks(nil))
}

func (v Value) bytes() []byte {
	if !v.IsText() {
		return nil
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, v) // What it cannot decode, it replaces or leaves out.
	return text
}

// First returns the first element of an array.
func (v Value) First() Value {
	s := scanner{data: v}
	if !s.enter('[', ']') {
		return nil
	}
	return s.value()
}
