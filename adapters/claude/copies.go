package claude

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

const transcriptSuffix = ".jsonl"

// fileName is the name that the client gives a session's transcript.
func fileName(id events.SessionID) string { return string(id) + transcriptSuffix }

const uuidLength = 36

var uuidPattern = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// sessionOf returns the session whose transcript a file is, or "". The client names a file after
// its session, so only a file with another kind of name, such as a conflict copy, has to be read.
func (t *transcripts) sessionOf(look *tail.Look, path string) events.SessionID {
	name, ok := strings.CutSuffix(filepath.Base(path), transcriptSuffix)
	if !ok || strings.HasPrefix(name, "agent-") {
		return ""
	}
	id := events.SessionID(name)
	if len(name) != uuidLength || strings.Count(name, "-") != 4 || name[8] != '-' {
		var own tail.Look
		recorded := t.ending(&own, transcriptFile{path: path, stamp: own.Stamp(path)}).session
		if look.Fail(own.Err()); own.Err() != nil {
			id = "" // The name alone does not make it a session's.
		}
		id = cmp.Or(recorded, events.SessionID(uuidPattern.FindString(name)), id)
	}
	if !events.SubjectSafe(id) || id == events.BusSession {
		return ""
	}
	return id
}

// choose returns the copy to follow: the one that the session's process writes, else the one with the latest
// record. Modification times are not used, since copying gives an old file a new time. last is the file
// that was read before, and hosts are the processes, with the one that speaks for the session first.
func (t *transcripts) choose(look *tail.Look, id events.SessionID, files []transcriptFile, last string, hosts []host) transcriptFile {
	if len(files) < 2 {
		return append(slices.Clip(files), transcriptFile{})[0]
	}
	var account, folder string
	if len(hosts) > 0 {
		account, folder = filepath.Join(hosts[0].configDir(), "projects"), projectDir(hosts[0].configDir(), hosts[0].Cwd)
	}
	named := func(f transcriptFile) bool { return filepath.Base(f.path) == fileName(id) }
	writable := func(f transcriptFile) bool { return named(f) && filepath.Dir(filepath.Dir(f.path)) == account }
	atHome := func(f transcriptFile) bool { return named(f) && filepath.Dir(f.path) == folder }
	return slices.MaxFunc(files, func(a, b transcriptFile) int {
		prefer := func(holds func(transcriptFile) bool) int { return driver.Rank(holds(a)) - driver.Rank(holds(b)) }
		return cmp.Or(
			prefer(writable),
			// Each of two processes may write a copy of its own, and the one that speaks for the session counts.
			prefer(func(f transcriptFile) bool {
				return len(hosts) > 1 && atHome(f) && t.ending(look, f).at >= hosts[0].StartedAt
			}),
			cmp.Compare(t.ending(look, a).at, t.ending(look, b).at),
			prefer(atHome),
			prefer(named),
			prefer(func(f transcriptFile) bool { return f.path == last }),
			cmp.Compare(a.stamp.Size, b.stamp.Size),
		)
	})
}

// ending is what the last records of a transcript say.
type ending struct {
	stamp tail.Stamp
	// at is the newest time among those records, and session is the id on the last of them.
	at      events.Time
	session events.SessionID
	// continuedIn is the session that took the conversation over at continuedAt, if one did.
	continuedIn events.SessionID
	continuedAt events.Time
}

// ending reads a file's end as far back as its last dated record, unless the file is unchanged since the last call.
// If the file cannot be read, the result is zero.
func (t *transcripts) ending(look *tail.Look, file transcriptFile) ending {
	if end := t.endings.Get(file.path); end.stamp == file.stamp {
		return end
	}
	end := ending{stamp: file.stamp}
	var r record.Record
	err := tail.Ending(file.path, func(line []byte) bool {
		for _, whole := range r.All(line) {
			if whole {
				end.take(&r)
			}
		}
		return end.at != 0
	})
	if look.Note(err); err != nil {
		end = ending{}
	}
	t.endings.SetIf(end.stamp.Exists(), file.path, end)
	return end
}

func (end *ending) take(r *record.Record) {
	if r.Sidechain.True() || !r.UUID.IsText() && !r.Type.Is("queue-operation") && !r.ContinuedIn.IsText() {
		return
	}
	at := events.At(r.Timestamp.Time())
	end.at, end.session = max(end.at, at), cmp.Or(events.SessionID(r.SessionID.Text()), end.session)
	if r.ContinuedIn.IsText() {
		end.continuedIn, end.continuedAt = events.SessionID(r.ContinuedIn.Text()), at
	}
}

// original returns the session whose transcript a file is only a renamed copy of, or "". Such a file ends
// with that session's id, begins with the same record as its transcript, and has no later record.
func (t *transcripts) original(look *tail.Look, id events.SessionID, file transcriptFile) events.SessionID {
	end := t.ending(look, file)
	other := end.session
	if other == id || !events.SubjectSafe(other) {
		return ""
	}
	source := t.locate(look, other, "")
	if first := firstUUID(look, file.path); first == "" || first != firstUUID(look, source.path) || end.at > t.ending(look, source).at {
		return ""
	}
	return other
}

func firstUUID(look *tail.Look, path string) (uuid string) {
	eachRecord(look, path, func(r *record.Record, _ int64) bool {
		uuid = r.UUID.Text()
		return uuid == ""
	})
	return uuid
}
