package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"unicode"

	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// Print writes a command's result: as JSON with --json, else by calling forPeople.
func (a *App) Print(result any, forPeople func(out *display.Screen)) error {
	a.Stderr.ClearStatus()
	if a.JSON {
		return writeJSON(a.Stdout, result)
	}
	forPeople(a.Stdout)
	return nil
}

// Note writes a remark for a person to stderr. With --json it writes nothing.
func (a *App) Note(format string, args ...any) {
	if !a.JSON {
		a.Stderr.Hanging(display.Span{}, display.Dim.Format(format, args...))
	}
}

// Warn writes warnings to stderr, with --json as one object.
func (a *App) Warn(warnings []string) {
	if a.JSON && len(warnings) > 0 {
		a.Stderr.ClearStatus()
		_ = writeJSON(a.Stderr, map[string][]string{"warnings": warnings}) // There is nowhere to report a failure to write.
		return
	}
	for _, warning := range warnings {
		a.Stderr.Hanging(display.Yellow.Of("Warning: "), display.Text(warning))
	}
}

func writeJSON(screen *display.Screen, value any) error {
	line, err := JSONLine(value)
	if err == nil {
		_, err = screen.Raw.Write(line)
	}
	return err
}

// JSONLine encodes value as one line that is safe to show on a terminal. An
// empty list is [], never null.
func JSONLine(value any) ([]byte, error) {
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

// Text writes a result for a person.
type Text[T any] = func(out *display.Screen, result T)

// Show prints the result of a call, or returns the call's error.
func Show[T any](a *App, result T, err error, text Text[T]) error {
	if err != nil {
		return err
	}
	return a.Print(result, func(out *display.Screen) { text(out, result) })
}

// OrNote returns a Text that gives a note in place of an empty table.
func OrNote[T any](a *App, table Text[[]T], ifEmpty string) Text[[]T] {
	return func(out *display.Screen, items []T) {
		if len(items) == 0 {
			a.Note("%s", ifEmpty)
			return
		}
		table(out, items)
	}
}
