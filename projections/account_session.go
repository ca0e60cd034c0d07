package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/ccbus/ccbus/events"
)

// sessionAccount says which account each of a session's records counts for. A session changes
// its account when its transcript is copied or shared, and then resumed in another config folder.
type sessionAccount struct {
	// Stays are in order of time. Each lasts until the next begins.
	Stays []events.Stay `msgpack:"stays,omitempty"`
	// OpenSince is when the oldest open turn began.
	OpenSince events.Time `msgpack:"open,omitempty"`
	// news lasts for one frame, because a reading tells a session's account after its records.
	news []accountNews
}

// accountNews is something that a session has learnt of its account, from a request that was made at a time.
type accountNews struct {
	at events.Time
	// dir is the account's folder, if the event names it.
	dir  string
	note func(*account)
}

const (
	// maxStays bounds the accounts that are remembered of one session.
	maxStays = 64
	// recordLead is how far a record's time may be ahead of the reading that found it.
	recordLead = time.Minute
)

// account returns the session's present account. Its Dir is empty if that is not known.
func (s *session) account() events.Account {
	return events.Account{Client: s.Client, Dir: s.Profile.Account.Dir}
}

func applyToAccount(f *fold, s *session, e events.Event) {
	a := &s.Account
	timeOf := func(at events.Time) events.Time { return min(cmp.Or(at, f.now), f.now.Add(recordLead)) }
	switch e := e.(type) {
	case events.Described:
		a.enter(e.Profile.Account, f.now)
	case events.TurnStarted:
		if !e.Beside || a.OpenSince == 0 {
			a.OpenSince = timeOf(e.At)
		}
	case events.TurnEnded:
		switch began, ended := a.OpenSince, timeOf(e.At); {
		case e.Outcome == events.UsageLimited:
			a.news = append(a.news, accountNews{at: ended, note: func(in *account) { in.Limits.noteHit(hit{ended, e.ResetsAt}) }})
		case e.Outcome == events.Completed && began != 0:
			a.news = append(a.news, accountNews{at: began, note: func(in *account) { in.Limits.noteWork(began) }})
		}
		if e.Only == 0 {
			a.OpenSince = 0
		}
	case events.QuotaSeen:
		e.At = timeOf(e.At)
		a.news = append(a.news, accountNews{at: e.At, dir: e.Dir, note: func(in *account) { in.noteQuota(e) }})
	}
}

// enter notes the folder in which a reading has found the session.
func (a *sessionAccount) enter(stay events.Stay, now events.Time) {
	if len(a.Stays) == 0 && stay.Dir == "" || len(a.Stays) > 0 && a.Stays[len(a.Stays)-1].Dir == stay.Dir {
		return
	}
	if stay.Since == 0 && len(a.Stays) > 0 {
		// What earlier readings have found stays with the earlier folder.
		stay.Since = now
		for _, n := range a.news {
			if n.dir == "" {
				stay.Since = min(stay.Since, n.at)
			}
		}
	}
	a.Stays = slices.DeleteFunc(a.Stays, func(was events.Stay) bool { return was.Since >= stay.Since })
	a.Stays = lastOf(append(a.Stays, stay), maxStays)
}

// dirAt returns the folder in which a record of this time was written, or "" if that is not known.
func (a *sessionAccount) dirAt(at events.Time) string {
	for _, stay := range slices.Backward(a.Stays) {
		if stay.Since <= at {
			return stay.Dir
		}
	}
	return ""
}

func (a *sessionAccount) prune(before events.Time) {
	for len(a.Stays) > 1 && a.Stays[1].Since < before {
		a.Stays = a.Stays[1:]
	}
}

// tokensIn returns the tokens that a session has used in one folder since a time. The minute of a change counts for the later folder.
func (s *session) tokensIn(dir string, since events.Time) (sum events.Tokens) {
	var later events.Tokens
	for _, stay := range slices.Backward(s.Account.Stays) {
		all := loggedTokens(new(s.tokensSince(max(stay.Since, since))))
		if stay.Dir == dir {
			sum = sum.Plus(all.Beyond(later))
		}
		later = all
	}
	return sum
}

// finishAccounts passes what the frame's sessions have learnt to their accounts.
func finishAccounts(f *fold, _ *Changes) {
	for _, s := range f.sessions {
		for _, n := range s.Account.news {
			key := events.Account{Client: s.Client, Dir: cmp.Or(n.dir, s.Account.dirAt(n.at))}
			if key.Dir == "" {
				continue
			}
			if f.account(key) == nil {
				f.KnownAccounts = append(f.KnownAccounts, &account{Account: key})
			}
			n.note(f.account(key))
		}
		s.Account.news = nil
	}
}

// lastOf returns at most the last n items of a list.
func lastOf[T any](list []T, n int) []T { return slices.Delete(list, 0, max(len(list)-n, 0)) }
