// Package limits reads the words in which clients report a usage limit or a
// throttle. Text is the weakest evidence: where a record has a code or a reset
// time of its own, an adapter prefers that.
//
// It is not a stable API.
package limits

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
	"time"
)

// Kind is the sort of limit that an error reports.
type Kind uint8

const (
	// None is any other error.
	None Kind = iota
	// Usage is an allowance that is used up, for hours or until someone acts.
	Usage
	// Throttle is a short rate limit, or a 429 that cannot be told from one.
	Throttle
)

// Limit is what an error's text says.
type Limit struct {
	Kind Kind
	// ResetsAt is in UTC, and zero if the text gives no time that can be read.
	// Clients drop the seconds and sometimes name a past time, so ResetsAt can be
	// earlier than the error.
	ResetsAt time.Time
	// NeedsPerson means that waiting will not help: the cause is a matter of billing or of an
	// organisation's settings, with no reset. It can be set with kind None.
	NeedsPerson bool
}

const (
	// maxText is how much of a text is read. The rest is a response body.
	maxText = 8 << 10
	// longWait is the shortest wait for which a "rate limit" counts as a usage limit.
	longWait = 15 * time.Minute
)

type rule struct {
	words *regexp.Regexp
	Limit
}

func pattern(alternatives ...string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)` + strings.Join(alternatives, "|"))
}

// rules is in order of precedence, since the wordings overlap: a throttle says
// "not your usage limit", and a weekly allowance calls itself a rate limit.
// They are compiled on first use, which most commands never come to.
var rules = sync.OnceValue(func() []rule {
	return []rule{
		{pattern(`^(you've used|you're close to|(you're )?now using)\b`), Limit{}},
		{pattern(`this service is disabled for your org`), Limit{NeedsPerson: true}},
		{pattern(`not your usage limit`), Limit{Kind: Throttle}},
		{pattern(
			`you're out of (usage credits|extra usage)`,
			`requires usage credits`,
			`your (org|workspace) is out of (usage|credits)`,
			`your (org|organization|team|group|workspace)'s [\w -]{0,30}(usage|spend) limit`,
			`your seat type doesn't include`,
			`your usage allocation has been disabled`,
			`\bspend(ing)? (limit|cap)\b`,
			`credit balance is too low`,
			`you have no quota|exceeded your current quota|\bquota[ _]exceeded|insufficient_quota`,
		), Limit{Kind: Usage, NeedsPerson: true}},
		{pattern(`\b(session|\d+-hour|daily|weekly|monthly)( rate| usage)? limit`), Limit{Kind: Usage}},
		{pattern(`you('ve| have) (hit|reached) your (\w+ )?rate limit`), Limit{Kind: Throttle}},
		{pattern(
			`you('ve| have) (hit|reached) your\b`,
			`usage[ _]limit[ _](has been )?(reached|exceeded)`,
			`^((opus|sonnet) )?limit reached`,
		), Limit{Kind: Usage}},
		{pattern(`rate[ _-]?limit`, `too many requests`, `(^|\(|(error|status|code):? )429\b`), Limit{Kind: Throttle}},
	}
})

// plain undoes typography: curly apostrophes, and the spaces of localised times.
var plain = strings.NewReplacer("\u2019", "'", "\u2018", "'", "\u00a0", " ", "\u202f", " ")

// Read says what limit the text of a client's error record reports. It must not
// be given ordinary output, which quotes these phrases. at is the record's own
// time, and local the zone of a time that names none (nil means UTC).
func Read(text string, at time.Time, local *time.Location) Limit {
	text = strings.TrimSpace(plain.Replace(text[:min(len(text), maxText)]))
	var limit Limit
	for _, r := range rules() {
		if r.words.MatchString(text) {
			limit = r.Limit
			break
		}
	}
	if limit.Kind == None {
		return limit
	}
	reset, named := resetTime(text, at, cmp.Or(local, time.UTC))
	if !named {
		return limit
	}
	limit.ResetsAt, limit.NeedsPerson = reset.UTC(), false
	if reset.Sub(at) >= longWait {
		limit.Kind = Usage
	}
	return limit
}
