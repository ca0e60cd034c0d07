package track

import (
	"slices"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/events"
)

// maxResponses is how many responses can have their records mixed in a file.
const maxResponses = 16

// Responses are the latest responses of a transcript, the last at the end. The client writes a record for each block of a
// response, and each record has the response's tokens so far.
type Responses []response

type response struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // It tells msgpack to leave out the keys.
	Key      events.Digest
	Counted  events.Tokens
}

// ResponseID returns the digest of the id of the response that a record is a part of, or zero if the model did not write it.
func ResponseID(r *record.Record) events.Digest {
	switch {
	case !r.Type.Is("assistant") || r.Message.Model.Is("<synthetic>"):
		return 0
	case r.Message.ID.IsText():
		return events.DigestOfBytes(r.Message.ID)
	}
	return events.DigestOfBytes(r.UUID)
}

// Add returns the tokens that a record of the response id adds to those of its earlier records.
func (list *Responses) Add(id events.Digest, r *record.Record) events.Tokens {
	// A gateway may give all responses one id.
	u, latest := &r.Message.Usage, response{Key: id ^ events.DigestOfBytes(r.RequestID)}
	if i := slices.IndexFunc(*list, func(each response) bool { return each.Key == latest.Key }); i >= 0 {
		latest = (*list)[i]
		*list = slices.Delete(*list, i, i+1)
	} else if len(*list) == maxResponses {
		*list = slices.Delete(*list, 0, 1)
	}
	more := driver.Count(u.Input, u.Output, u.CacheRead, u.CacheWrite).Beyond(latest.Counted)
	latest.Counted = latest.Counted.Plus(more)
	*list = append(*list, latest)
	return more
}

// Keep forgets all but the last n responses.
func (list *Responses) Keep(n int) { *list = (*list)[max(len(*list)-n, 0):] }

// count counts a record of the model for a turn, which may be nil.
func (t *Tracker) count(r *record.Record, at events.Time, open *turn) {
	id := ResponseID(r)
	if id == 0 || t.offset < t.prefix.ownFrom {
		return
	}
	var key events.TurnKey
	if open != nil {
		key = open.Key
	}
	t.Meter.Add(at, key, t.Responses.Add(id, r))
}

// sidechain handles a record of a subagent, which old clients write to the session's own transcript.
func (t *Tracker) sidechain(r *record.Record, offset int64) {
	if !r.Type.Is("assistant") || r.ForkedFrom.Present() {
		return
	}
	at := events.At(r.Timestamp.Time())
	old := at <= t.SidechainAt
	if old && t.RereadUntil != 0 || r.UUID.IsText() && t.Lookup.Repeats(r.UUID, offset, old) {
		return
	}
	t.SidechainAt = max(t.SidechainAt, at)
	t.count(r, at, t.Turn)
}

// meterTurn tells the meter of a turn. Unless it has a verdict, it lasts until cutAt.
func (t *Tracker) meterTurn(open *turn, cutAt events.Time) {
	if open.Verdict != undecided {
		cutAt = open.End.At
	}
	t.Meter.NoteTurn(driver.Turn{Key: open.Key, Prompt: open.Prompt, Start: open.Start, End: cutAt})
}

// MeterOpenTurns is called after the last record of a read, and before the subagents' transcripts are read.
func (t *Tracker) MeterOpenTurns() {
	for _, open := range t.turns() {
		t.meterTurn(open, driver.Open)
	}
}

// PromptOf returns the digest of a record's promptId, or zero.
func PromptOf(r *record.Record) events.Digest { return events.Digest(linkOf(r.PromptID)) }

// SetsToWork reports whether a record of a subagent is a message to it.
func SetsToWork(r *record.Record) bool {
	return r.Type.Is("user") && !isToolResult(r) && !r.Summary.True() && (!r.Meta.True() || r.Origin.Present())
}

// Counted appends the tokens of this observation to its events.
func (t *Tracker) Counted() {
	if t.Events = t.Meter.Report(t.Events, t.Now); t.Turn == nil {
		t.Responses.Keep(1)
	}
}
