// Package duration reads a length of time as people write it, the same way in a
// setting, a flag and a request.
//
// It is not a stable API.
package duration

import (
	"fmt"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// Parse is [time.ParseDuration] with units in any letter case, and two more of them: d for
// 24 hours, and w for 7 days. It refuses a capital M unless hours or seconds stand beside it.
func Parse(text string) (time.Duration, error) {
	lower := strings.ToLower(text)
	d, err := str2duration.ParseDuration(lower)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%.40q is not a duration; use a number and a unit, such as 90s, 15m, 12h or 8d", text)
	case strings.Contains(text, "M") && !strings.ContainsAny(lower, "hs"):
		return 0, fmt.Errorf("%.40q may mean minutes or months; write minutes as 15m, and a month as 30d", text)
	}
	return d, nil
}
