package limits

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Windows has no zone files, and Debian's lack old names such as Asia/Calcutta.
)

// maxWait bounds a relative time, beyond which the text is nonsense.
const maxWait = 400 * 24 * time.Hour

var (
	months   = strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")
	weekdays = strings.Fields("sun mon tue wed thu fri sat")
)

const amount = `(\d+(?:\.\d+)?|an? ) ?(ms|milliseconds?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)`

type resetPatterns struct{ epoch, relative, amount, absolute, shortWindow *regexp.Regexp }

var forms = sync.OnceValue(func() resetPatterns {
	return resetPatterns{
		epoch:    pattern(`limit reached\|(\d{10})\b`),
		relative: pattern(`\b(?:try again|retry(?:ing)?|wait|resets?)(?: in| after| for)?(?: less than| about)? ((?:` + amount + `,? ?(?:and )?)+)\b`),
		amount:   pattern(amount),
		absolute: pattern(`\b(?:try again|resets?|regain access)(?: at| on)? ` +
			`(?:(?P<weekday>` + strings.Join(weekdays, "|") + `)[a-z]*,? )?` +
			`(?:(?P<month>` + strings.Join(months, "|") + `)[a-z]*\.? (?P<day>\d\d?)(?:st|nd|rd|th)?(?:,? (?P<year>\d{4}))?,? |(?P<iso>\d{4}-\d\d-\d\d),? )?` +
			`(?:at )?(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::\d\d)?)?(?: ?(?P<half>[ap])m)?\b` +
			`(?: \((?P<zone>[a-z][\w/:+-]*)\)| (?P<bareZone>(?-i:UTC|[A-Z]{1,3}T)\b[\d:+-]*))?`),
		shortWindow: pattern(`\b(5-hour|session) limit`),
	}
})

// resetTime returns the reset that text names, and whether it names one. The
// time is zero if the text names one that cannot be placed.
func resetTime(text string, at time.Time, local *time.Location) (reset time.Time, named bool) {
	forms := forms()
	if m := forms.epoch.FindStringSubmatch(text); m != nil {
		seconds, _ := strconv.ParseInt(m[1], 10, 64)
		return time.Unix(seconds, 0), true
	}
	for _, m := range forms.absolute.FindAllStringSubmatch(text, -1) {
		part := func(name string) string { return m[forms.absolute.SubexpIndex(name)] }
		if part("minute") == "" && part("half") == "" {
			continue // a bare number is no time of day
		}
		// A time of day means its next occurrence, but clients drop the seconds.
		// A five-hour window cannot end tomorrow at this time, so a time just past means today.
		grace := time.Minute
		if forms.shortWindow.MatchString(text) {
			grace = 15 * time.Minute
		}
		return absolute(part, at, local, grace), true
	}
	if m := forms.relative.FindStringSubmatch(text); m != nil {
		return relative(forms.amount.FindAllStringSubmatch(m[1], -1), at), true
	}
	return time.Time{}, false
}

// relative adds amounts such as "4 days" and "20 hours" to at.
func relative(amounts [][]string, at time.Time) time.Time {
	units := map[byte]time.Duration{'d': 24 * time.Hour, 'h': time.Hour, 'm': time.Minute, 's': time.Second}
	var wait float64
	for _, m := range amounts {
		n := 1.0 // "a minute"
		if m[1][0] <= '9' {
			n, _ = strconv.ParseFloat(m[1], 64)
		}
		name := strings.ToLower(m[2])
		unit := units[name[0]]
		if name == "ms" || strings.HasPrefix(name, "milli") {
			unit = time.Millisecond
		}
		wait += n * float64(unit)
	}
	if !(wait <= float64(maxWait)) {
		return time.Time{}
	}
	return at.Add(time.Duration(wait))
}

// absolute places a time of day, with as much of a date as the text has.
func absolute(part func(name string) string, at time.Time, zone *time.Location, grace time.Duration) time.Time {
	if name := cmp.Or(part("zone"), part("bareZone")); name != "" {
		if name == "Etc/Unknown" {
			// A runtime that cannot find the system's zone calls it this, and counts in UTC.
			name = "UTC"
		}
		var err error
		if zone, err = time.LoadLocation(name); err != nil {
			return time.Time{}
		}
	}
	clock, ok := timeOfDay(number(part("hour")), number(part("minute")), strings.ToLower(part("half")))
	if !ok {
		return time.Time{}
	}
	var reset time.Time
	for _, day := range days(part, at.In(zone)) {
		for _, reset = range instants(day.Add(clock), zone) {
			if at.Sub(reset) < grace {
				return reset
			}
		}
	}
	return reset
}

func timeOfDay(hour, minute int, half string) (time.Duration, bool) {
	ok := hour < 24 && minute < 60
	if half != "" {
		ok = ok && hour >= 1 && hour <= 12
		if hour %= 12; half == "p" {
			hour += 12
		}
	}
	return time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute, ok
}

// days returns the dates that the text may mean, in order, as midnights in UTC.
func days(part func(name string) string, at time.Time) []time.Time {
	if part("iso") != "" {
		day, err := time.Parse(time.DateOnly, part("iso"))
		if err != nil {
			return nil
		}
		return []time.Time{day}
	}
	today := time.Date(at.Year(), at.Month(), at.Day(), 0, 0, 0, 0, time.UTC)
	if part("month") != "" {
		month := time.Month(1 + slices.Index(months, strings.ToLower(part("month"))))
		// With no year it is the nearest such date, which may have gone by.
		year := today.Year()
		if ahead := month - today.Month(); ahead < -5 {
			year++
		} else if ahead > 6 {
			year--
		}
		day := time.Date(cmp.Or(number(part("year")), year), month, number(part("day")), 0, 0, 0, 0, time.UTC)
		if day.Month() != month {
			return nil
		}
		return []time.Time{day}
	}
	var candidates []time.Time
	weekday := slices.Index(weekdays, strings.ToLower(part("weekday")))
	for n := -1; n <= 7; n++ {
		if day := today.AddDate(0, 0, n); weekday < 0 || day.Weekday() == time.Weekday(weekday) {
			candidates = append(candidates, day)
		}
	}
	return candidates
}

// instants returns the moments at which zone's clocks show wall, in order: two
// when they are set back. A time that they skip is read on the old clock.
func instants(wall time.Time, zone *time.Location) []time.Time {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(wall.AddDate(0, 0, -1)), offsetAt(wall.AddDate(0, 0, 1))
	var found []time.Time
	for _, offset := range slices.Compact([]time.Duration{before, after}) {
		if t := wall.Add(-offset); offsetAt(t) == offset {
			found = append(found, t)
		}
	}
	if found == nil {
		return []time.Time{wall.Add(-before)}
	}
	return found
}

// number reads the few digits that a pattern matched, or gives 0 for none.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
