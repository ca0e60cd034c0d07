package record

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAStringEndsAtItsOwnQuoteWhereverThatFalls(t *testing.T) {
	for padding := range 40 {
		for _, end := range []string{``, `"`, `\`, `\"`, `\\`, `"\`, `\\"`, `","type":"other`} {
			want := `"` + strings.Repeat("x", padding) + end
			text, _ := json.Marshal(want)
			line := `{"content":` + string(text) + `,"type":"a type"}`
			var r Record
			if r.parse([]byte(line)) != len(line) || r.Content.Text() != want || !r.Type.Is("a type") {
				t.Errorf("%s gives %s and %s", line, r.Content, r.Type)
			}
			for cut := range len(line) {
				if r.Parse([]byte(line[:cut])) {
					t.Errorf("%s passes for whole", line[:cut])
				}
			}
		}
	}
}
