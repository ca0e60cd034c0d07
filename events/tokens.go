package events

import "time"

// Tokens counts what a model read and wrote. Input leaves out what was read from the cache or written to it.
type Tokens struct {
	_msgpack   struct{} `msgpack:",as_array"` //nolint:unused // It tells msgpack to leave out the keys.
	Input      int64    `json:"input"`
	Output     int64    `json:"output"`
	CacheRead  int64    `json:"cacheRead"`
	CacheWrite int64    `json:"cacheWrite"`
}

// IsZero reports whether nothing has been counted.
func (t Tokens) IsZero() bool { return t == Tokens{} }

// Plus returns the sum of two counts.
func (t Tokens) Plus(u Tokens) Tokens {
	return Tokens{Input: t.Input + u.Input, Output: t.Output + u.Output, CacheRead: t.CacheRead + u.CacheRead, CacheWrite: t.CacheWrite + u.CacheWrite}
}

// Beyond returns by how much each field exceeds that of u, which is zero where it does not.
func (t Tokens) Beyond(u Tokens) Tokens {
	return Tokens{
		Input: max(t.Input-u.Input, 0), Output: max(t.Output-u.Output, 0),
		CacheRead: max(t.CacheRead-u.CacheRead, 0), CacheWrite: max(t.CacheWrite-u.CacheWrite, 0),
	}
}

// TokensUsed adds to a session's tokens. In a frame, it follows the events of the turns that it names.
type TokensUsed struct {
	Uses []Use `msgpack:"u" json:"uses"`
}

// Use is the sum of some responses of one turn that have the same [Period].
type Use struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // It tells msgpack to leave out the keys.
	// At is the time of the first response.
	At Time `json:"at"`
	// Turn is zero for responses outside any turn, as when a subagent outlives the turn that started it.
	Turn   TurnKey `json:"-"`
	Tokens Tokens  `json:"tokens"`
}

// byMinuteFor is how long the time of a response is kept to the minute.
const byMinuteFor = 48 * time.Hour

// HourlyBefore returns the time before which responses are summed by the hour.
func HourlyBefore(now Time) Time {
	at := now.Add(-byMinuteFor)
	return at - at%Time(time.Hour.Milliseconds())
}

// Period returns the start of the minute or the hour in which a response is counted.
func Period(at, hourlyBefore Time) Time {
	if at < hourlyBefore {
		return at - at%Time(time.Hour.Milliseconds())
	}
	return at - at%Time(time.Minute.Milliseconds())
}

func (TokensUsed) kind() Kind { return "tokens_used" }

func init() { register(TokensUsed{}) }
