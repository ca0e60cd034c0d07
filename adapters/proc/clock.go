package proc

import (
	"strconv"
	"strings"
	"time"
)

// clock is how a platform counts a process's start time, and how clients spell it.
type clock interface {
	format(start int64) string
	// parse returns a test for whether a start time is the recorded one, or nil
	// if recorded is not in an encoding of this platform.
	parse(recorded string) func(start int64) bool
}

// The three encodings that are numbers are told apart by their size.
const (
	maxBootTicks = 1e12                    // 300 years of uptime
	minFiletime  = 125_000_000_000_000_000 // the year 1997
	maxFiletime  = 190_000_000_000_000_000 // the year 2203
	// dotNetOffset is FILETIME's epoch, the year 1601, in .NET ticks.
	dotNetOffset = 504_911_232_000_000_000
)

// linuxClock counts ticks since boot, field 22 of /proc/<pid>/stat.
type linuxClock struct{}

func (linuxClock) format(start int64) string { return strconv.FormatInt(start, 10) }

func (linuxClock) parse(recorded string) func(int64) bool {
	ticks, err := strconv.ParseInt(recorded, 10, 64)
	if err != nil || ticks < 0 || ticks > maxBootTicks {
		return nil
	}
	return func(start int64) bool { return start == ticks }
}

// darwinClock counts microseconds since 1970, spelled to the second as
// `ps -o lstart` does in UTC.
type darwinClock struct{}

func (darwinClock) format(start int64) string { return time.UnixMicro(start).UTC().Format(time.ANSIC) }

func (darwinClock) parse(recorded string) func(int64) bool {
	at, err := time.Parse(time.ANSIC, strings.TrimSpace(recorded))
	if err != nil {
		return nil
	}
	return func(start int64) bool { return time.UnixMicro(start).Unix() == at.Unix() }
}

// windowsClock counts in FILETIME: units of 100 ns since 1601. Older clients
// spell it as .NET ticks, which count from the year 1 in local time.
type windowsClock struct{}

func (windowsClock) format(start int64) string { return strconv.FormatInt(start, 10) }

func (windowsClock) parse(recorded string) func(int64) bool {
	const unit = 100 * time.Nanosecond
	n, err := strconv.ParseInt(recorded, 10, 64)
	local := n > dotNetOffset
	if local {
		n -= dotNetOffset
	}
	if err != nil || n < minFiletime || n > maxFiletime {
		return nil
	}
	return func(start int64) bool {
		apart := (time.Duration(start-n) * unit).Abs()
		if !local {
			return apart < time.Millisecond // WMI gives only microseconds
		}
		// The zone was not recorded and may have changed since, so any will do.
		zone := apart.Round(15 * time.Minute)
		return zone <= 14*time.Hour && (apart-zone).Abs() < time.Second
	}
}
