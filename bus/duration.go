package bus

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// Duration is a time.Duration that is a string in JSON, such as "90s" or "8d".
type Duration time.Duration

// MarshalJSON writes the duration as time.Duration prints it.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).String()) }

// UnmarshalJSON reads what time.ParseDuration does, with the units d for 24 hours
// and w for 7 days too. It refuses a negative duration.
func (d *Duration) UnmarshalJSON(data []byte) error {
	text := "0s"
	notText := json.Unmarshal(data, &text)
	parsed, err := str2duration.ParseDuration(text)
	if notText != nil || err != nil || parsed < 0 {
		return fmt.Errorf(`%.40s is no duration: write one like "90s", "2h" or "8d"`, data)
	}
	*d = Duration(parsed)
	return nil
}

// countdown returns a function that gives the time left of d, so that a request which
// is repeated after the daemon restarts keeps its deadline. Zero, for no limit, stays zero.
func (d Duration) countdown() func() Duration {
	start := time.Now()
	return func() Duration {
		if d == 0 {
			return 0
		}
		return max(d-Duration(time.Since(start)), Duration(time.Millisecond))
	}
}
