package driver

import (
	"cmp"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// A cursor lists each subagent's transcript that has changed within subagentRests, and at least keptSubagents of the latest.
const (
	subagentRests = time.Hour
	keptSubagents = 16
)

// Subagents is the part of a cursor that says how far the tokens in the transcripts of a session's subagents have been
// counted. S is what a client remembers of one transcript between two lines. The msgpack keys are stored format.
type Subagents[S any] struct {
	Listed []Subagent[S] `msgpack:"l,omitempty"`
	// The transcripts that have left the list were last modified by UnlistedModified, and had no response after UnlistedUntil.
	UnlistedModified int64       `msgpack:"m,omitempty"`
	UnlistedUntil    events.Time `msgpack:"u,omitempty"`
}

// Subagent is how far one transcript has been counted.
type Subagent[S any] struct {
	Key      events.Digest `msgpack:"k"`
	Stamp    tail.Stamp    `msgpack:"s"`
	Position tail.Position `msgpack:"p"`
	// Until is the time of the latest response.
	Until events.Time `msgpack:"u,omitempty"`
	// The client keeps Origin and State up to date as it reads.
	Origin Origin `msgpack:"o,omitempty"`
	State  S      `msgpack:"t"`
}

// SubagentFile is a subagent's transcript as it is now.
type SubagentFile struct {
	// Key is the same for a copy of the file.
	Key   events.Digest
	Stamp tail.Stamp
	// Open starts to read after from, or at the start of the file. The caller must call done.
	Open func(from tail.Position) (f *tail.File, done func(), err error)
}

// SubagentReader reads the transcripts of a session's subagents, once the meter knows the visit's turns.
type SubagentReader[S any] struct {
	*Visit
	Meter *Meter
	// ReadUntil is how far the session's own transcript has been read, if the budget ran out before its end.
	ReadUntil events.Time
	// Line gives count the tokens that a line adds.
	Line func(agent *Subagent[S], line []byte, count func(events.Time, events.Tokens))
}

// Read counts what is new in the files, and updates *known, which stays nil for a session without subagents. No receipt's
// state rests on these files. So one that ccbus may not read does not fail the visit, and is tried again at the next.
func (r SubagentReader[S]) Read(known **Subagents[S], files []SubagentFile) {
	if len(files) == 0 {
		return
	}
	s, whole := cmp.Or(*known, new(Subagents[S])), r.ReadUntil == 0
	for _, file := range files {
		agent := Subagent[S]{Key: file.Key, Until: s.UnlistedUntil}
		i := slices.IndexFunc(s.Listed, func(a Subagent[S]) bool { return a.Key == file.Key })
		if i >= 0 {
			agent = s.Listed[i]
		}
		switch {
		case agent.Stamp == file.Stamp, i < 0 && file.Stamp.Modified <= s.UnlistedModified:
		case !r.readFile(&agent, file):
			whole = false
		case i < 0:
			s.Listed = append(s.Listed, agent)
		default:
			s.Listed[i] = agent
		}
	}
	if *known = s; whole {
		s.shorten(r.Now)
	}
}

// readFile counts what is new in a file, or else nothing, and reports whether it did.
func (r SubagentReader[S]) readFile(agent *Subagent[S], file SubagentFile) bool {
	f, done, err := file.Open(agent.Position)
	if r.Look.NoteShortage(err); err != nil {
		return false
	}
	defer done()
	var countedUntil events.Time
	if f.Position().Offset == 0 {
		*agent, countedUntil = Subagent[S]{Key: agent.Key, Until: agent.Until}, agent.Until
	}
	var own Meter
	origin, turn := agent.Origin, r.Meter.turnOf(agent.Origin)
	count := func(at events.Time, tokens events.Tokens) {
		if agent.Origin != origin {
			origin, turn = agent.Origin, r.Meter.turnOf(agent.Origin)
		}
		switch agent.Until = max(agent.Until, at); {
		case at <= countedUntil:
		case at <= turn.End:
			own.Add(at, turn.Key, tokens)
		default:
			own.Add(at, 0, tokens)
		}
	}
	for line := range f.All {
		if r.Line(agent, line.Bytes, count); r.ReadUntil != 0 && agent.Origin.At > r.ReadUntil {
			return false // The turn that started the subagent has not been read yet.
		}
	}
	if r.Look.NoteShortage(f.Err()); tail.Failed(f.Err()) {
		return false
	}
	agent.Stamp, agent.Position = file.Stamp, f.Position()
	r.Meter.uses = append(r.Meter.uses, own.uses...)
	return true
}

// shorten takes old transcripts off the list, since every frame holds the cursor.
func (s *Subagents[S]) shorten(now events.Time) {
	slices.SortStableFunc(s.Listed, func(a, b Subagent[S]) int { return cmp.Compare(a.Stamp.Modified, b.Stamp.Modified) })
	for len(s.Listed) > keptSubagents && now.Std().Sub(s.Listed[0].Stamp.Time()) > subagentRests {
		old := s.Listed[0]
		s.Listed, s.UnlistedModified, s.UnlistedUntil = s.Listed[1:], max(s.UnlistedModified, old.Stamp.Modified), max(s.UnlistedUntil, old.Until)
	}
}
