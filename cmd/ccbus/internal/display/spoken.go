package display

import (
	"fmt"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Period says d in at most two units: "45s", "12m", "1h 52m", "3d 4h".
func Period(d time.Duration) string {
	two := func(big, small time.Duration, bigName, smallName string) string {
		if rest := d % big / small; rest > 0 {
			return fmt.Sprintf("%d%s %d%s", d/big, bigName, rest, smallName)
		}
		return fmt.Sprintf("%d%s", d/big, bigName)
	}
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < day:
		return two(time.Hour, time.Minute, "h", "m")
	}
	return two(day, time.Hour, "d", "h")
}

// When says t as seen from now: "3m ago", "now", "in 1h 52m". A past time gets one
// unit and a future time two, since a user may be waiting for it. The zero time gives "".
func When(t, now time.Time) string {
	switch d := t.Sub(now); {
	case t.IsZero():
		return ""
	case d.Abs() < time.Second:
		return "now"
	case d > 0:
		return "in " + Period(d)
	default:
		first, _, _ := strings.Cut(Period(d.Abs()), " ")
		return first + " ago"
	}
}

// Count says n of a noun whose plural ends in s: "1 commit", "2 commits".
func Count[N int | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Bytes says a size: "512 B", "3.4 MiB".
func Bytes(n uint64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for size >= 1024 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}

// Bar draws how much of total is done.
func Bar(done, total int) string {
	const width = 20
	full := min(max(width*done/max(total, 1), 0), width)
	return fmt.Sprintf("%s%s %d/%d", strings.Repeat("█", full), strings.Repeat("░", width-full), done, total)
}
