package bus

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// Duration is a time.Duration that is a string in JSON, such as "90s" or "8d".
type Duration time.Duration

var leadingDays = regexp.MustCompile(`^([0-9]{1,5})d(.*)$`)

// MarshalJSON writes the duration as time.Duration prints it.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).String()) }

// UnmarshalJSON reads what time.ParseDuration does, with whole days in front.
func (d *Duration) UnmarshalJSON(data []byte) error {
	text := "0s"
	bad := fmt.Errorf(`%.40s is no duration: write one like "90s", "2h" or "8d"`, data)
	if json.Unmarshal(data, &text) != nil {
		return bad
	}
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[1])
		text = strconv.Itoa(24*days) + "h" + match[2]
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return bad
	}
	*d = Duration(parsed)
	return nil
}

// countdown returns what is left of d at each call. A request that is repeated
// after a restart so keeps its deadline.
func (d Duration) countdown() func() Duration {
	start := time.Now()
	return func() Duration {
		if d == 0 {
			return 0
		}
		return max(d-Duration(time.Since(start)), Duration(time.Millisecond))
	}
}
