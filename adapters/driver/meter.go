package driver

import (
	"math"
	"slices"

	"github.com/ccbus/ccbus/events"
)

// Meter sums up the tokens that one visit finds, so that they make one event. The zero value is ready.
type Meter struct {
	uses  []events.Use
	turns []Turn
}

// Turn says which responses of subagents count for a turn: those of the subagents that it set to work, until it ended.
type Turn struct {
	Key events.TurnKey
	// Prompt is the digest of the id by which a subagent's records name the turn.
	Prompt     events.Digest
	Start, End events.Time
}

// Open is the End of a turn that is still at work.
const Open events.Time = math.MaxInt64

// Origin is when a subagent was last set to work, and the Prompt of the turn that did it, if its records tell.
type Origin struct {
	At     events.Time   `msgpack:"a,omitempty"`
	Prompt events.Digest `msgpack:"p,omitempty"`
}

// maxCount keeps the sums of absurd counts from overflowing.
const maxCount = 1 << 40

// Count returns the tokens of a response as a client has recorded them. A number that cannot be a count is left out.
func Count(input, output, cacheRead, cacheWrite int64) events.Tokens {
	sound := func(n int64) int64 {
		if n < 0 || n > maxCount {
			return 0
		}
		return n
	}
	return events.Tokens{Input: sound(input), Output: sound(output), CacheRead: sound(cacheRead), CacheWrite: sound(cacheWrite)}
}

// CountInclusive is Count for a client whose input includes what was read from the cache or written to it.
func CountInclusive(input, output, cacheRead, cacheWrite int64) events.Tokens {
	t := Count(input, output, cacheRead, cacheWrite)
	return t.Beyond(events.Tokens{Input: t.CacheRead + t.CacheWrite})
}

// Add counts tokens for a turn, or for the session alone if turn is zero.
func (m *Meter) Add(at events.Time, turn events.TurnKey, tokens events.Tokens) {
	if !tokens.IsZero() {
		m.uses = withUse(m.uses, events.Use{At: at, Turn: turn, Tokens: tokens}, 0)
	}
}

// withUse adds a use to the last of a list if both have the same turn and period, and otherwise appends it.
func withUse(list []events.Use, use events.Use, hourlyBefore events.Time) []events.Use {
	if n := len(list) - 1; n >= 0 && list[n].Turn == use.Turn && events.Period(list[n].At, hourlyBefore) == events.Period(use.At, hourlyBefore) {
		list[n].Tokens = list[n].Tokens.Plus(use.Tokens)
		return list
	}
	return append(list, use)
}

// NoteTurn adds a turn that has ended in this visit, or is still open.
func (m *Meter) NoteTurn(turn Turn) { m.turns = append(m.turns, turn) }

// turnOf returns the turn that set a subagent to work, or the zero value if that turn ended before this visit.
func (m *Meter) turnOf(origin Origin) (best Turn) {
	for _, turn := range m.turns {
		if turn.Start > origin.At || turn.End < origin.At {
			continue
		}
		if origin.Prompt != 0 && turn.Prompt == origin.Prompt {
			return turn
		}
		if turn.Start >= best.Start {
			best = turn
		}
	}
	return best
}

// Report appends the event to a list that has the events of the turns, unless nothing was counted.
func (m *Meter) Report(list []events.Event, now events.Time) []events.Event {
	if len(m.uses) == 0 {
		return list
	}
	sums, hourlyBefore := m.uses[:0], events.HourlyBefore(now)
	for _, use := range m.uses {
		sums = withUse(sums, use, hourlyBefore)
	}
	*m = Meter{}
	return append(list, events.TokensUsed{Uses: slices.Clip(sums)})
}
