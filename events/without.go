package events

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// The fields of events, at any depth, that can hold or quote what a person or a model has written.
// A new field of that sort must take one of these names, or be added here.
var (
	textFields = []string{"Body", "SendKey", "Preview", "Reply", "Replies", "Text", "Detail", "Error", "Final", "Expect", "Output"}
	nameFields = []string{"Name", "Title"}
)

// WithoutText returns an event without the text of any message or reply, and without what may quote one.
func WithoutText(e Event) Event {
	return without(e, textFields, func(string) bool { return true })
}

// WithoutNames returns an event without the names and titles for which drop is true.
func WithoutNames(e Event, drop func(string) bool) Event { return without(e, nameFields, drop) }

func without(e Event, fields []string, drop func(string) bool) Event {
	var empty func(v reflect.Value)
	empty = func(v reflect.Value) {
		for field, value := range v.Fields() {
			switch named := slices.Contains(fields, field.Name); {
			case value.Kind() == reflect.Struct:
				empty(value)
			case named && field.Type == reflect.TypeFor[[]string](), named && field.Type == reflect.TypeFor[string]() && drop(value.String()):
				value.SetZero()
			}
		}
	}
	edited := reflect.New(reflect.TypeOf(e)).Elem()
	edited.Set(reflect.ValueOf(e))
	empty(edited)
	return edited.Interface().(Event)
}

// Without returns a cursor in which the texts for which drop is true are empty. It relies only on the cursor being msgpack.
func (c Cursor) Without(drop func(string) bool) Cursor {
	rest := bytes.NewReader(c)
	dec := msgpack.NewDecoder(rest)
	var edited Cursor
	var copied int
	var walk func() error
	walk = func() error {
		start := len(c) - rest.Len()
		code, err := dec.PeekCode()
		var count int
		isMap := msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
		switch {
		case err != nil:
		case isMap:
			count, err = dec.DecodeMapLen()
		case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
			count, err = dec.DecodeArrayLen()
		case !msgpcode.IsString(code):
			err = dec.Skip()
		default:
			var text string
			if text, err = dec.DecodeString(); text != "" && drop(text) {
				edited, copied = append(append(edited, c[copied:start]...), msgpcode.FixedStrLow), len(c)-rest.Len()
			}
		}
		for ; count > 0 && err == nil; count-- {
			if isMap {
				err = dec.Skip()
			}
			if err == nil {
				err = walk()
			}
		}
		return err
	}
	if walk() != nil || edited == nil {
		return c
	}
	return append(edited, c[copied:]...)
}
