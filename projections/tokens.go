package projections

import (
	"cmp"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// tally is a count of tokens that a rescan neither doubles nor lowers, even if records have been deleted since.
type tally struct {
	Tokens events.Tokens `msgpack:"t,omitempty"`
	// Unmatched is the part of Tokens that a rescan has not found again.
	Unmatched *events.Tokens `msgpack:"u,omitempty"`
}

// add counts tokens. again says that they may have been counted before a rescan.
func (t *tally) add(more events.Tokens, again bool) {
	if again && t.Unmatched != nil {
		more, t.Unmatched = more.Beyond(*t.Unmatched), orNil(t.Unmatched.Beyond(more))
	}
	t.Tokens = t.Tokens.Plus(more)
}

func (t *tally) expectAgain() { t.Unmatched = orNil(t.Tokens) }

func orNil(t events.Tokens) *events.Tokens {
	if t.IsZero() {
		return nil
	}
	return new(t)
}

// usage is a session's tokens, in all and over time.
type usage struct {
	Total tally `msgpack:"t,omitempty"`
	// Periods are in order of time. Each is a minute, or an hour if it is before HourlyBefore.
	Periods      []period    `msgpack:"p,omitempty"`
	HourlyBefore events.Time `msgpack:"h,omitempty"`
}

type period struct {
	Start events.Time `msgpack:"s"`
	Count tally       `msgpack:"c"`
}

// tokensSince returns the tokens of the responses from t on, as far back as the retention. t is rounded down to the
// minute, or to the hour if it is over two days ago. The result is zero if the client has told of none.
func (s *session) tokensSince(t events.Time) bus.Tokens {
	var sum events.Tokens
	first, _ := s.Usage.find(events.Period(t, s.Usage.HourlyBefore))
	for _, p := range s.Usage.Periods[first:] {
		sum = sum.Plus(p.Count.Tokens)
	}
	return *cmp.Or(tokensView(sum), &bus.Tokens{})
}

// tokensView converts a logged count. It returns nil if nothing has been counted.
func tokensView(t events.Tokens) *bus.Tokens {
	if t.IsZero() {
		return nil
	}
	return &bus.Tokens{Input: t.Input, Output: t.Output, CacheRead: t.CacheRead, CacheWrite: t.CacheWrite}
}

// loggedTokens undoes tokensView.
func loggedTokens(t *bus.Tokens) events.Tokens {
	if t == nil {
		return events.Tokens{}
	}
	return events.Tokens{Input: t.Input, Output: t.Output, CacheRead: t.CacheRead, CacheWrite: t.CacheWrite}
}

func (u *usage) find(start events.Time) (int, bool) {
	return slices.BinarySearchFunc(u.Periods, start, func(p period, start events.Time) int { return cmp.Compare(p.Start, start) })
}

// periodAt returns the count of the period that a time is in, and adds the period if it is new.
func (u *usage) periodAt(at events.Time) *tally {
	start := events.Period(at, u.HourlyBefore)
	i, found := u.find(start)
	if !found {
		u.Periods = slices.Insert(u.Periods, i, period{Start: start})
	}
	return &u.Periods[i].Count
}

// age sums by the hour the minutes that have grown old, and forgets the periods that ended before a time.
func (u *usage) age(now, before events.Time) {
	old := u.Periods
	u.Periods, u.HourlyBefore = nil, max(u.HourlyBefore, events.HourlyBefore(now))
	for _, p := range old {
		if p.Start < events.Period(before, u.HourlyBefore) {
			continue
		}
		into := u.periodAt(p.Start)
		if into.add(p.Count.Tokens, false); p.Count.Unmatched != nil {
			into.Unmatched = new(p.Count.Unmatched.Plus(*cmp.Or(into.Unmatched, &events.Tokens{})))
		}
	}
}

// cost is the tokens of the turns that have carried a message.
type cost struct {
	Total tally `msgpack:"t,omitempty"`
	// InTurn is the part of the turn Turn so far, for the messages that join that turn.
	Turn   events.TurnKey `msgpack:"k,omitempty"`
	InTurn events.Tokens  `msgpack:"i,omitempty"`
}

func (m *message) tokens() events.Tokens {
	if m.Cost == nil {
		return events.Tokens{}
	}
	return m.Cost.Total.Tokens
}

// costOf returns the cost of a message whose turns so far have used these tokens.
func costOf(t events.Tokens) *cost {
	if t.IsZero() {
		return nil
	}
	return &cost{Total: tally{Tokens: t}}
}

// charge adds tokens of a turn to a message that the turn has carried.
func (f *fold) charge(s *session, m *message, use events.Use) {
	if m.Cost == nil {
		m.Cost = new(cost)
	}
	c, was := m.Cost, m.tokens()
	if c.Total.add(use.Tokens, s.Rescan.mayHaveCounted(use.At)); c.Total.Tokens != was {
		f.touch(m)
	}
	if c.Turn != use.Turn {
		c.InTurn = events.Tokens{}
	}
	c.Turn, c.InTurn = use.Turn, c.InTurn.Plus(use.Tokens)
}

// joinTurn charges a message that a turn is taking with what the turn has used in earlier frames.
func (f *fold) joinTurn(s *session, m *message, turn events.TurnKey) {
	inTurn := func(m *message) bool { return m.Cost != nil && m.Cost.Turn == turn && turn != 0 }
	if other := firstOf(s.Pending, inTurn); other != nil && !inTurn(m) {
		f.charge(s, m, events.Use{At: s.TurnSince, Turn: turn, Tokens: other.Cost.InTurn})
	}
}

// noteCarried remembers that a turn has carried m, for the tokens that come later in the frame.
func (f *fold) noteCarried(turn events.TurnKey, m *message) {
	if f.carried == nil {
		f.carried = map[events.TurnKey][]*message{}
	}
	if turn != 0 && !slices.Contains(f.carried[turn], m) {
		f.carried[turn] = append(f.carried[turn], m)
	}
}

// noteCarriedBefore is noteCarried for an attempt at a bus message that a rescan finds, and that is over. Its tokens may
// have been in frames that were lost, or from before ccbus counted tokens.
func (f *fold) noteCarriedBefore(s *session, e events.MessageTaken) {
	if m := s.byID[e.Message.ID]; m != nil && m.Bus != nil && e.Message.Attempt > 0 && s.Rescan.mayHaveCounted(e.Message.At) {
		f.noteCarried(e.Turn, m)
	}
}

func (f *fold) tokensUsed(s *session, e events.TokensUsed) {
	u := &s.Usage
	if events.HourlyBefore(f.now) > u.HourlyBefore {
		u.age(f.now, f.PrunedBefore)
	}
	for _, m := range s.Pending {
		if m.Carried {
			f.noteCarried(m.Turn, m)
		}
	}
	for _, use := range e.Uses {
		again := s.Rescan.mayHaveCounted(use.At)
		if u.Total.add(use.Tokens, again); use.At >= events.Period(f.PrunedBefore, u.HourlyBefore) {
			u.periodAt(use.At).add(use.Tokens, again)
		}
		for _, m := range f.carried[use.Turn] {
			f.charge(s, m, use)
		}
	}
}

// mayHaveCounted reports whether a response of this time may have been counted before the rescan. A subagent's
// response can be later than any record of the conversation.
func (r *rescan) mayHaveCounted(at events.Time) bool {
	return r != nil && at <= max(r.LoggedAt, r.Until)
}

// expectTokensAgain prepares the counts of a session, and of the messages that it keeps, for a rescan.
func (s *session) expectTokensAgain() {
	s.Usage.Total.expectAgain()
	for i := range s.Usage.Periods {
		s.Usage.Periods[i].Count.expectAgain()
	}
	for _, m := range slices.Concat(s.Pending, s.Settled) {
		if m.Cost != nil {
			m.Cost = &cost{Total: m.Cost.Total}
			m.Cost.Total.expectAgain()
		}
	}
}
