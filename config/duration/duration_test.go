package duration

import (
	"strings"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"1w": 7 * day, "2W": 14 * day, "1.5D": 36 * time.Hour, "12H": 12 * time.Hour, "1H30M": 90 * time.Minute, "6m": 6 * time.Minute, "5MS": 5 * time.Millisecond,
	} {
		if got, err := Parse(text); err != nil || got != want {
			t.Errorf("%s: %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{"6M": "minutes or months", "1M15D": "minutes or months", "30": "and a unit", "1,5h": "not a duration"} {
		if got, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, %v", text, got, err)
		}
	}
}
