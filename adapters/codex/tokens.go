package codex

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// counter turns a thread's token_count records into the tokens of its responses. Such a record has the thread's total and
// the last response's part of it, and Codex repeats both whenever it has other news. Its msgpack keys are stored format.
type counter struct {
	// Total is the latest total. Beside is the total before that while several tasks are open, since each process has its own.
	Total  events.Tokens `msgpack:"t,omitempty"`
	Beside events.Tokens `msgpack:"b,omitempty"`
	// Inherits: the file goes on from another's history, and the model has not answered in it. So its totals are that history's.
	Inherits bool `msgpack:"i,omitempty"`
	// Task is the digest of the id of the task that had the last response, in versions that tell.
	Task events.Digest `msgpack:"k,omitempty"`
}

type tokenUsage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cached_input_tokens"`
	CacheWrite int64 `json:"cache_write_input_tokens"`
}

func (u tokenUsage) tokens() events.Tokens {
	return driver.CountInclusive(u.Input, u.Output, u.CacheRead, u.CacheWrite)
}

// take returns the tokens that one of the thread's own records adds. several says that more than one task is open.
func (c *counter) take(r record, several bool) events.Tokens {
	switch r.kind {
	case kindMeta:
		if r.HistoryBase != nil || r.ForkedFrom != "" {
			*c = counter{Inherits: true}
		}
	case kindResponse:
		_, rest, _ := bytes.Cut(r.text, []byte(`"turn_id":"`))
		id, _, _ := bytes.Cut(rest, []byte(`"`))
		c.Inherits, c.Task = false, digestOfTask(string(id))
	case kindToolCall, kindAgentMessage, kindAgentText:
		c.Inherits = false
	case kindRateLimits:
		return c.takeTotal(r, several)
	}
	return events.Tokens{}
}

func (c *counter) takeTotal(r record, several bool) (more events.Tokens) {
	var info struct {
		Total tokenUsage  `json:"total_token_usage"`
		Last  *tokenUsage `json:"last_token_usage"`
	}
	if json.Unmarshal(r.Info, &info, lenient) != nil {
		return more
	}
	total := info.Total.tokens()
	if total.IsZero() || total == c.Total || total == c.Beside && several {
		return more
	}
	if more = total.Beyond(c.Total); info.Last != nil {
		more = info.Last.tokens()
	}
	if c.Beside = (events.Tokens{}); several {
		c.Beside = c.Total
	}
	if c.Total = total; c.Inherits {
		return events.Tokens{}
	}
	return more
}

// count counts a record for the task that had the response.
func (t *tracker) count(r record) {
	tokens := t.Counter.take(r, len(t.Tasks) > 1)
	if tokens.IsZero() {
		return
	}
	k := t.authorOf(r)
	if i := slices.IndexFunc(t.Tasks, func(k *task) bool { return digestOfTask(k.ID) == t.Counter.Task }); i >= 0 && k == nil {
		k = t.Tasks[i]
	}
	var key events.TurnKey
	if k != nil {
		key = k.key()
	}
	t.meter.Add(r.at, key, tokens)
}

func digestOfTask(id string) events.Digest { return events.DigestOfBytes([]byte(id)) | 1 }

func (t *tracker) meterTask(k *task, end events.Time) {
	t.meter.NoteTurn(driver.Turn{Key: k.key(), Prompt: digestOfTask(k.ID), Start: k.At, End: end})
}

// subagentCounter is what a cursor keeps of a subagent's rollout: its counter, and what isCopy goes by.
type subagentCounter struct {
	Counter   counter          `msgpack:"c,omitempty"`
	ID        events.SessionID `msgpack:"id,omitempty"`
	CreatedAt events.Time      `msgpack:"at,omitempty"`
	Bracketed bool             `msgpack:"b,omitempty"`
	Copying   copySource       `msgpack:"cp,omitempty"`
}

// countSubagents counts the tokens in the rollouts of the thread's subagents. more says that its own have not been read to their end.
func (v *visit) countSubagents(more bool) {
	for _, k := range v.Tasks {
		v.meterTask(k, driver.Open)
	}
	copies := map[events.SessionID][]folder{}
	var ids []events.SessionID
	for _, f := range v.folders {
		f.home.locked(func() {
			if v.active != 0 {
				f.home.findSubagents(v.Look, v.Profile.CreatedAt, v.Read.At)
			}
			for _, id := range f.home.subagentsOf(v.id) {
				if copies[id] = append(copies[id], folder{files: f.home.index.filesOf(id)}); len(copies[id]) == 1 {
					ids = append(ids, id)
				}
			}
		})
	}
	var files []driver.SubagentFile
	for _, id := range ids {
		for _, p := range (&tracker{look: new(tail.Look)}).filesToRead(copies[id]) {
			files = append(files, driver.SubagentFile{Key: events.DigestOf(string(id) + p.key), Stamp: tail.StampOf(p.path), Open: p.open})
		}
	}
	reader := driver.SubagentReader[subagentCounter]{Visit: &v.Visit, Meter: &v.meter, Line: countSubagentLine}
	if more {
		reader.ReadUntil = max(v.Read.At, 1)
	}
	reader.Read(&v.Subagents, files)
}

func countSubagentLine(agent *driver.Subagent[subagentCounter], line []byte, count func(events.Time, events.Tokens)) {
	s := &agent.State
	for r := range recordsOf(line) {
		if r.kind == kindBroken || r.kind == kindUnknown || r.kind == kindIgnored {
			continue
		}
		t := tracker{id: s.ID, cursor: cursor{Profile: events.Profile{CreatedAt: s.CreatedAt}, Bracketed: s.Bracketed, Copying: s.Copying}}
		switch {
		case r.kind == kindMeta && s.ID == "":
			t.id = r.ID
			t.describe(r)
			s.Counter.take(r, false)
		case r.kind == kindMeta, r.kind == kindResponse && s.Copying != notCopied, t.isCopy(r):
		case r.kind == kindStarted:
			agent.Origin = driver.Origin{At: r.at, Prompt: digestOfTask(r.Attribution.Root)}
		default:
			if tokens := s.Counter.take(r, false); !tokens.IsZero() {
				count(r.at, tokens)
			}
		}
		s.ID, s.CreatedAt, s.Bracketed, s.Copying = t.id, t.Profile.CreatedAt, t.Bracketed, t.Copying
	}
}

// newThread is a thread whose first record may not have been read. born is when it was made, if its id tells.
type newThread struct {
	id   events.SessionID
	born events.Time
}

func newThreadOf(id events.SessionID) newThread {
	if !sortsByAge(string(id)) {
		return newThread{id: id}
	}
	born, _ := strconv.ParseInt(string(id[:8]+id[9:13]), 16, 64) // An id that is no UUID tells nothing.
	return newThread{id, events.Time(born)}
}

// findSubagents reads the first records of the threads that were made between two times. Each would be read at its own
// visit, but by then the turn that started a subagent may have been reported. The caller must hold h.mu.
func (h *home) findSubagents(look *tail.Look, from, until events.Time) {
	var due []events.SessionID
	h.index.unvisited = slices.DeleteFunc(h.index.unvisited, func(n newThread) bool {
		if n.born != 0 && (n.born < from || n.born > until) {
			return false
		}
		due = append(due, n.id)
		return true
	})
	var own tail.Look // A thread that cannot be read fails its own visit.
	for _, id := range due {
		h.subagentOf(&own, id)
	}
	look.NoteShortage(own.Failures()...)
}
