package projections_test

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// watchFolders makes these folders the accounts. One of Codex's is written codex:DIR.
func (s *scenario) watchFolders(dirs words) {
	settings := s.state.Settings
	settings.Accounts = nil
	for _, dir := range dirs {
		account := events.Account{Client: events.Claude, Dir: dir}
		if rest, ok := strings.CutPrefix(dir, "codex:"); ok {
			account = events.Account{Client: events.Codex, Dir: rest}
		}
		settings.Accounts = append(settings.Accounts, account)
	}
	s.decide(projections.Configure(settings))
}

// accountEvent is `in DIR [since=D]`, where the DIR ? is unknown, or `quota WINDOW PERCENT [reset=D] [at=D]`.
func (s *scenario) accountEvent(verb string, w words) events.Event {
	if verb == "in" {
		return events.Described{Profile: events.Profile{Account: events.Stay{Dir: strings.Trim(w[0], "?"), Since: s.after(w, "since")}}}
	}
	used, err := strconv.ParseFloat(w[1], 64)
	must(s.t, err)
	return events.QuotaSeen{At: cmp.Or(s.after(w, "at"), s.now), Windows: []events.QuotaWindow{{Window: w[0], UsedPercent: used, ResetsAt: s.after(w, "reset")}}}
}

// printAccounts prints each account, with its usage since the time that since=D gives.
func (s *scenario) printAccounts(w words) {
	for _, a := range s.state.AccountUsage(s.after(w, "since"), s.now) {
		line := a.Name + word(a.Sessions > 0, "alive=%d", a.Sessions) + word(a.IsLimited(), "limited since %s", since(a.LimitedSince.Time)) +
			word(!a.LimitedUntil.IsZero(), "until %s", since(a.LimitedUntil.Time)) + word(a.LostToLimits != 0, "lost=%s", time.Duration(a.LostToLimits)) +
			word(a.Tokens != nil, "tokens=%v", a.Tokens)
		for _, q := range a.Quota {
			line += fmt.Sprintf(" %s=%g%% seen %s", q.Window, q.UsedPercent, since(q.SeenAt.Time))
		}
		s.printf("%s", line)
	}
}
