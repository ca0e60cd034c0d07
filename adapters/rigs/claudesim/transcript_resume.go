package claudesim

import (
	"bytes"
	"encoding/json"
)

// takeUp continues from the end of a transcript that another process has written. It passes over a line that was cut.
func (t *Transcript) takeUp(written []byte) {
	for line := range bytes.Lines(written) {
		var r struct {
			Type, UUID   string
			TurnPosition *turnPosition
			Message      struct{ Content raw }
		}
		if json.Unmarshal(line, &r) != nil || r.UUID == "" {
			continue
		}
		t.place.parent = &r.UUID
		t.records++
		if r.TurnPosition != nil {
			t.place.position = *r.TurnPosition
		}
		if r.Type == "user" || r.Type == "assistant" {
			t.awaitsReply, t.openTool = r.Type == "user", ""
			if blocks := []block(nil); json.Unmarshal(r.Message.Content, &blocks) == nil && len(blocks) > 0 {
				t.openTool = blocks[0].ID
			}
		}
	}
	t.ids = len(written) // Every id so far has a lower number.
	t.Resume()
}
