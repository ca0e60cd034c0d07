package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"unicode"

	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// print writes a command's result: as JSON with --json, else by calling forPeople.
func (a *app) print(result any, forPeople func(out *display.Screen)) error {
	a.stderr.ClearStatus()
	if a.json {
		return writeJSON(a.stdout, result)
	}
	forPeople(a.stdout)
	return nil
}

// note tells a person something beside the result. With --json it says nothing.
func (a *app) note(format string, args ...any) {
	if !a.json {
		a.stderr.Hanging(display.Span{}, display.Dim.Format(format, args...))
	}
}

func writeJSON(screen *display.Screen, value any) error {
	line, err := jsonLine(value)
	if err == nil {
		_, err = screen.Raw.Write(line)
	}
	return err
}

// jsonLine encodes value as one line that is safe to show on a terminal. An
// empty list is [], never null.
func jsonLine(value any) ([]byte, error) {
	if v := reflect.ValueOf(value); v.Kind() == reflect.Slice && v.Len() == 0 {
		return []byte("[]\n"), nil
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	unescaped := func(r rune) bool { return r >= unicode.MaxASCII && display.Acts(r) }
	if !bytes.ContainsFunc(encoded.Bytes(), unescaped) {
		return encoded.Bytes(), nil
	}
	var line bytes.Buffer
	for _, r := range encoded.String() {
		if unescaped(r) {
			fmt.Fprintf(&line, `\u%04x`, r)
		} else {
			line.WriteRune(r)
		}
	}
	return line.Bytes(), nil
}

// plain returns any of the views' strings as a span.
func plain[S ~string](text S) display.Span { return display.Plain.Of(string(text)) }

// printList is print for a list, with a note in place of an empty table.
func printList[T any](a *app, items []T, ifEmpty string, forPeople func(out *display.Screen)) error {
	if len(items) == 0 {
		forPeople = func(*display.Screen) { a.note("%s", ifEmpty) }
	}
	return a.print(items, forPeople)
}
