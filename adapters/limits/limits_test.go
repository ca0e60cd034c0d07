package limits

import (
	"strings"
	"testing"
	"time"
)

// recorded is a Saturday: 21:30 in Tokyo, which stands in for the machine's zone.
var (
	recorded = time.Date(2026, time.May, 2, 12, 30, 20, 0, time.UTC)
	tokyo    = time.FixedZone("JST", 9*60*60)
)

func utc(t *testing.T, text string) time.Time {
	t.Helper()
	if text == "" {
		return time.Time{}
	}
	at, err := time.Parse(time.DateTime, text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

var spellings = []struct {
	text        string
	kind        Kind
	resetsAt    string
	needsPerson bool
}{
	// Claude Code.
	{"Claude AI usage limit reached|1777730400", Usage, "2026-05-02 14:00:00", false},
	{"Claude usage limit reached. Your limit will reset at 10am (America/Lima).", Usage, "2026-05-02 15:00:00", false},
	{"5-hour limit reached ∙ resets 1am", Usage, "2026-05-02 16:00:00", false},
	{"Session limit reached ∙ resets 11pm", Usage, "2026-05-02 14:00:00", false},
	{"Limit reached · resets 11:30am (Asia/Calcutta) · /upgrade to Max or turn on /extra-usage", Usage, "2026-05-03 06:00:00", false},
	{"You've hit your limit · resets May 5 at 9pm (America/New_York)", Usage, "2026-05-06 01:00:00", false},
	{"You've hit your limit", Usage, "", false},
	{"You’ve hit your limit · resets 3\u202fPM (UTC)", Usage, "2026-05-02 15:00:00", false},
	{"You've hit your session limit · resets 9:50am (America/New_York)", Usage, "2026-05-02 13:50:00", false},
	{"You've hit your weekly limit · resets Jun 3 at 4pm (Europe/Berlin)", Usage, "2026-06-03 14:00:00", false},
	{"You've hit your weekly limit · resets Jul 31, 2am (UTC)", Usage, "2026-07-31 02:00:00", false},
	{"You've hit your weekly limit · resets Mon 9am (UTC)", Usage, "2026-05-04 09:00:00", false},
	{"You're out of extra usage · resets 9am (America/Cordoba)", Usage, "2026-05-03 12:00:00", false},
	{"You've hit your monthly spend limit · raise it at claude.ai/settings/usage?from=cc_cli_limit_message", Usage, "", true},
	{"You've hit your monthly spend limit · your session limit resets 9:40pm (Asia/Jakarta)", Usage, "2026-05-02 14:40:00", false},
	{"You've hit your org's monthly usage limit", Usage, "", true},
	{"You're out of usage credits. Run /usage-credits to keep using Fable 5 or /model to switch models.", Usage, "", true},
	{"Fable 5 requires usage credits", Usage, "", true},
	{"Your org is out of usage", Usage, "", true},
	{"Your seat type doesn't include usage credits", Usage, "", true},
	{"Your usage allocation has been disabled by your admin", Usage, "", true},
	{"Your group's usage limit is set to $0", Usage, "", true},
	{"This service is disabled for your org", None, "", true},
	{"Credit balance is too low", Usage, "", true},
	{`API Error: 400 {"message":"You have reached your specified API usage limits. You will regain access on 2026-06-01 at 00:00 UTC."}`, Usage, "2026-06-01 00:00:00", false},
	{"Weekly limit reached · Retrying in 2h (11:30pm) · attempt 1/300", Usage, "2026-05-02 14:30:20", false},
	{"API Error: Server is temporarily limiting requests (not your usage limit) · Rate limited", Throttle, "", false},
	{"API Error: Rate limit reached", Throttle, "", false},
	{"API Error: Request rejected (429)", Throttle, "", false},

	// Codex.
	{"You've hit your usage limit. Try again in 4 days 20 hours 9 minutes.", Usage, "2026-05-07 08:39:20", false},
	{"You've hit your usage limit. Upgrade, or try again at 11:05 PM.", Usage, "2026-05-02 14:05:00", false},
	{"You've hit your usage limit. Try again at Jul 10th, 2026 11:52 AM.", Usage, "2026-07-10 02:52:00", false},
	{"You've hit your usage limit. Try again later.", Usage, "", false},
	{"You've hit your usage limit. Try again in less than a minute.", Usage, "2026-05-02 12:31:20", false},

	// Copilot CLI.
	{"Sorry, you've hit a rate limit. Please try again in 58 hours.", Usage, "2026-05-04 22:30:20", false},
	{"You've reached your weekly rate limit. Please wait for your limit to reset on May 4, 2026 at 2:00 AM or switch models.", Usage, "2026-05-03 17:00:00", false},
	{"You've hit your global rate limit. Please upgrade your plan or wait 6 seconds for your limit to reset.", Throttle, "2026-05-02 12:30:26", false},
	{"402 You have no quota", Usage, "", true},
	{"quota_exceeded", Usage, "", true},

	// Warnings and other errors.
	{"You've used 90% of your weekly limit · resets 3pm", None, "", false},
	{"You're close to your usage limit", None, "", false},
	{"You're now using extra usage · your session limit resets 3pm", None, "", false},
	{"Now using usage credits", None, "", false},
	{"API Error: 529 Overloaded. Try again in 2 hours.", None, "", false},
	{"API Error: 500 request 4290 failed", None, "", false},
	{"Prompt is too long", None, "", false},
	{"", None, "", false},

	// A time that cannot be placed is not guessed.
	{"You've hit your limit · resets 3pm (Mars/Olympus)", Usage, "", false},
	{"You've hit your limit · resets 3pm PDT", Usage, "", false},
	{"You've hit your limit · resets 13pm", Usage, "", false},
	{"You've hit your limit · resets Feb 30 at 1pm", Usage, "", false},
	{"You've hit your usage limit. Try again in 99999999999 days.", Usage, "", false},
}

func TestEverySpelling(t *testing.T) {
	for _, c := range spellings {
		want := Limit{Kind: c.kind, ResetsAt: utc(t, c.resetsAt), NeedsPerson: c.needsPerson}
		if got := Read(c.text, recorded, tokyo); got != want {
			t.Errorf("%s\n got %+v\nwant %+v", c.text, got, want)
		}
	}
}

func TestResetIsAnchoredToTheRecord(t *testing.T) {
	for _, c := range []struct{ name, text, at, want string }{
		{"later today", "limit · resets 3pm (UTC)", "2020-03-01 14:00:00", "2020-03-01 15:00:00"},
		{"tomorrow", "limit · resets 3pm (UTC)", "2020-03-01 15:02:00", "2020-03-02 15:00:00"},
		{"the dropped seconds", "limit · resets 3pm (UTC)", "2020-03-01 15:00:40", "2020-03-01 15:00:00"},
		{"five hours never reach tomorrow", "session limit · resets 3pm (UTC)", "2020-03-01 15:05:00", "2020-03-01 15:00:00"},
		{"midnight", "limit · resets 12am (UTC)", "2020-03-01 22:00:00", "2020-03-02 00:00:00"},
		{"noon", "limit · resets 12pm (UTC)", "2020-03-01 09:00:00", "2020-03-01 12:00:00"},
		{"the zone's date is not UTC's", "limit · resets 9am (Pacific/Auckland)", "2026-05-02 19:00:00", "2026-05-02 21:00:00"},
		{"next year", "limit · resets Jan 2 at 1pm (UTC)", "2025-12-30 10:00:00", "2026-01-02 13:00:00"},
		{"last year", "limit · resets Dec 31 at 11pm (UTC)", "2026-01-01 00:10:00", "2025-12-31 23:00:00"},
		{"over a change of clocks", "limit · resets 5am (America/New_York)", "2026-03-08 05:00:00", "2026-03-08 09:00:00"},
		{"a skipped hour", "limit · resets 2:30am (America/New_York)", "2026-03-08 05:00:00", "2026-03-08 07:30:00"},
		{"a repeated hour, first", "limit · resets 1:30am (America/New_York)", "2026-11-01 04:00:00", "2026-11-01 05:30:00"},
		{"a repeated hour, second", "limit · resets 1:30am (America/New_York)", "2026-11-01 05:50:00", "2026-11-01 06:30:00"},
		{"no zone at all means UTC", "limit · resets 3pm", "2020-03-01 14:00:00", "2020-03-01 15:00:00"},
	} {
		if got := Read("You've hit your "+c.text, utc(t, c.at), nil).ResetsAt; !got.Equal(utc(t, c.want)) {
			t.Errorf("%s: got %v, want %s", c.name, got, c.want)
		}
	}
}

func TestAResponseBodyIsNotSearched(t *testing.T) {
	text := "API Error: 500 " + strings.Repeat("x", maxText) + " usage limit reached"
	if got := Read(text, recorded, nil); got != (Limit{}) {
		t.Errorf("got %+v", got)
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range spellings {
		f.Add(c.text, uint32(recorded.Unix()))
	}
	f.Add("rate limit, wait 5 ſeconds; resets ſep 3 at 1pm", uint32(0))
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		at := time.Unix(int64(seconds), 0)
		got := Read(text, at, tokyo)
		if got != Read(text, at.In(tokyo), tokyo) {
			t.Errorf("%+v depends on how the record's time is held", got)
		}
		if got.ResetsAt.IsZero() {
			return
		}
		if got.Kind == None || got.NeedsPerson || got.ResetsAt.Location() != time.UTC {
			t.Errorf("%+v contradicts its reset time", got)
		}
		if _, err := got.ResetsAt.MarshalJSON(); err != nil {
			t.Errorf("the reset time cannot be shown: %v", err)
		}
	})
}
