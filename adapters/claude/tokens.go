package claude

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// subagentResponses is how many responses a cursor keeps of a subagent, whose transcript has only one writer.
const subagentResponses = 3

// subagentsDir is the folder of the transcripts of a session's subagents. Those of a workflow are in folders below it.
func subagentsDir(transcript string) string {
	return filepath.Join(strings.TrimSuffix(transcript, transcriptSuffix), "subagents")
}

// subagentFiles lists the transcripts below a folder, and returns a sum that changes whenever one of them grows.
func subagentFiles(look *tail.Look, dir string) (files []driver.SubagentFile, size int64) {
	entries, err := os.ReadDir(dir)
	look.NoteShortage(err)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() {
			below, sizeBelow := subagentFiles(look, path)
			files, size = append(files, below...), size+sizeBelow
		} else if isSubagents(entry) {
			file := subagentFile(path)
			files, size = append(files, file), size+file.Stamp.Size
		}
	}
	return files, size
}

func isSubagents(entry fs.DirEntry) bool {
	return entry.Type().IsRegular() && strings.HasPrefix(entry.Name(), "agent-") && strings.HasSuffix(entry.Name(), transcriptSuffix)
}

func subagentFile(path string) driver.SubagentFile {
	return driver.SubagentFile{Key: events.DigestOf(filepath.Base(path)), Stamp: tail.StampOf(path), Open: func(from tail.Position) (*tail.File, func(), error) {
		f, err := tail.Open(path, from)
		return f, func() { _ = f.Close() }, err
	}}
}

// subagentsBeside lists the transcripts that an old version wrote beside the session's own. Only their records name the session.
func (o *observation) subagentsBeside() (files []driver.SubagentFile) {
	dir := filepath.Dir(o.file.path)
	entries, err := os.ReadDir(dir)
	o.Look.NoteShortage(err)
	for _, entry := range slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !isSubagents(e) }) {
		path := filepath.Join(dir, entry.Name())
		session := o.transcripts.parents.Get(path)
		if session == "" {
			var own tail.Look
			eachRecord(&own, path, func(r *record.Record, _ int64) bool {
				session = events.SessionID(r.SessionID.Text())
				return session == ""
			})
			o.Look.NoteShortage(own.Failures()...)
			o.transcripts.parents.SetIf(session != "", path, session)
		}
		if session == o.ID {
			files = append(files, subagentFile(path))
		}
	}
	return files
}

// subagentWatch lets a survey see that the subagents of a live session have written. It is zero while none can be at work.
type subagentWatch struct {
	dir  string
	size int64
}

func (w subagentWatch) hasChanged() bool {
	if w.dir == "" {
		return false
	}
	_, size := subagentFiles(new(tail.Look), w.dir)
	return size != w.size
}

// countSubagents counts the tokens in the subagents' transcripts. more says that the session's own has not been read to its end.
func (o *observation) countSubagents(more bool) {
	c, t := &o.cursor, &o.tracker
	if o.subagents = (subagentWatch{}); o.file.path == "" {
		return
	}
	files, size := subagentFiles(o.Look, subagentsDir(o.file.path))
	if h := o.host(); h != nil && (h.Status != track.Idle || t.Turn != nil || t.Delegating()) {
		o.subagents = subagentWatch{subagentsDir(o.file.path), size}
	}
	if t.Facts.AgentsBeside {
		files = append(files, o.subagentsBeside()...)
	}
	t.MeterOpenTurns()
	var r record.Record
	reader := driver.SubagentReader[track.Responses]{Visit: &o.Visit, Meter: &t.Meter}
	reader.Line = func(agent *driver.Subagent[track.Responses], line []byte, count func(events.Time, events.Tokens)) {
		for _, whole := range r.All(line) {
			switch id := track.ResponseID(&r); {
			case !whole:
			case track.SetsToWork(&r):
				agent.Origin = driver.Origin{At: events.At(r.Timestamp.Time()), Prompt: track.PromptOf(&r)}
			// A subagent that inherits the conversation begins with copies of the session's responses.
			case id != 0 && (len(agent.State) > 0 || !o.hasResponse(id)):
				count(events.At(r.Timestamp.Time()), agent.State.Add(id, &r))
				agent.State.Keep(subagentResponses)
			}
		}
	}
	if more {
		reader.ReadUntil = max(t.Newest, 1)
	}
	reader.Read(&c.Subagents, files)
}

// noteResponse adds a record of the session's transcript to the list of its responses, if that is in memory.
func (o *observation) noteResponse(r *record.Record) {
	if o.responses == nil {
		return
	}
	if id, n := track.ResponseID(r), len(o.responses); id != 0 && (n == 0 || o.responses[n-1] != id) {
		o.responses = append(o.responses, id)
	}
}

// hasResponse reports whether the session's own transcript has a response.
func (o *observation) hasResponse(id events.Digest) bool {
	if o.responses == nil {
		o.responses = []events.Digest{}
		eachRecord(o.Look, o.file.path, func(r *record.Record, _ int64) bool {
			o.noteResponse(r)
			return true
		})
	}
	return slices.Contains(o.responses, id)
}
