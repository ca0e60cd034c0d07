package codex

import (
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// FuzzSkim checks that skim agrees with the JSON parser.
func FuzzSkim(f *testing.F) {
	const head = `{"timestamp":"2026-03-01T10:00:00.120Z",`
	for _, rest := range []string{
		`"ordinal":7,"type":"response_item","payload":{"type":"function_call_output","output":"ok"}}`,
		`"type":"event_msg","payload":{"type":"item_completed","turn_id":"t","item":{"type":"UserMessage","id":"m"}}}`,
		`"type":"event_msg","payload":{"type":"item_completed"},"item":{"type":"UserMessage"}}`,
		`"type":"event_msg","payload":{"type":"task_compl\u0065te"}}`,
		`"payload":{"a":1,"type":"compacted"},"type":"turn_context"}`,
	} {
		f.Add([]byte(head + rest))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		parseRecord(line)
		got, ok := skim(line)
		var want header
		if !ok || !jsontext.Value(line).IsValid() || json.Unmarshal(line, &want) != nil {
			return
		}
		if got.kind() != want.kind() || got.Type != want.Type || got.Timestamp != want.Timestamp {
			t.Errorf("skimmed %+v, parsed %+v", got, want)
		}
	})
}
