package layers

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ccbus/ccbus/adapters/tail"
)

// file is one settings document.
type file struct {
	// name is its path, or says where else it came from.
	name string
	keys map[string]jsontext.Value
}

// source is the files of one level of the settings. A later file overrides an earlier one.
type source []file

// likeJavaScript accepts what the client's own parser does.
var likeJavaScript = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// readFile reads a settings file. A file that is closed to ccbus has no keys, since the client skips it too.
func readFile(look *tail.Look, path string) file {
	data, err := tail.ReadSmall(path)
	look.NoteShortage(err)
	if !bytes.HasPrefix(data, []byte("\xfe\xff")) { // The client reads UTF-16 too, unless it is big-endian.
		data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return parseFile(path, data)
}

func parseFile(name string, data []byte) file {
	f := file{name: name}
	if json.Unmarshal(data, &f.keys, likeJavaScript) != nil {
		f.keys = nil
	}
	return f
}

// get decodes a key's value, and reports whether the file has one of that shape.
func (f file) get(key string, into any) bool {
	value, has := f.keys[key]
	return has && json.Unmarshal(value, into, likeJavaScript) == nil
}

// decider returns the last file that has a key, which overrides the others.
func (s source) decider(key string) (file, bool) {
	for _, f := range slices.Backward(s) {
		if _, has := f.keys[key]; has {
			return f, true
		}
	}
	return file{}, false
}

// isTrue reports whether a key is true in the last file that has it.
func (s source) isTrue(key string) (on bool) {
	f, _ := s.decider(key)
	return f.get(key, &on) && on
}
