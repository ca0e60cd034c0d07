package bus_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/ccbus/ccbus/bus"
)

func TestDurationReadsDays(t *testing.T) {
	for text, want := range map[string]time.Duration{`"90s"`: 90 * time.Second, `"8d"`: 192 * time.Hour, `"1d30m"`: 1470 * time.Minute, `null`: 0} {
		var got bus.Duration
		if err := json.Unmarshal([]byte(text), &got); err != nil || time.Duration(got) != want {
			t.Errorf("%s: got %v, %v", text, time.Duration(got), err)
		}
	}
	for _, text := range []string{`30`, `"30"`, `"-1s"`, `"1d5"`, `"1.5d"`, `"999999d"`, `""`} {
		if json.Unmarshal([]byte(text), new(bus.Duration)) == nil {
			t.Errorf("%s was taken for a duration", text)
		}
	}
}
