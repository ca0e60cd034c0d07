package copilot

import (
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/ccbus/ccbus/events"
)

// FuzzSkim checks that skim agrees with the JSON parser.
func FuzzSkim(f *testing.F) {
	for _, line := range []string{
		`{"type":"tool.execution_complete","data":{"result":{"content":"ok"}},"id":"a","timestamp":"2026-03-01T10:00:00.120Z","parentId":"b"}`,
		`{"type":"user.message","data":{"content":"hi","timestamp":"2020-01-01T00:00:00Z"},"timestamp":"2026-03-01T10:00:00Z"}`,
		`{"type":"hook.start","timestamp":"2026-03-01T10:00:00Z","data":{"n":1,"timestamp":"2020-01-01T00:00:00Z"}}`,
		`{"type":"hook.end","timestamp":"2026-03-01T10:00:00Z","a\"timestamp":"2020-01-01T00:00:00Z"}`,
		`{"type":"ab\u006frt","timestamp":"2026-03-01T10:00:00+02:00"}`,
	} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		parseRecord(line, false)
		got, ok := skim(line)
		var want record
		if !ok || !utf8.Valid(line) || json.Unmarshal(line, &want, lenient) != nil {
			return
		}
		if got.Type != want.Type || got.at != events.At(want.Timestamp) {
			t.Errorf("skimmed %q at %v, parsed %q at %v", got.Type, got.at, want.Type, want.Timestamp)
		}
	})
}
