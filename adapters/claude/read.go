package claude

import (
	"errors"
	"hash/maphash"
	"io/fs"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// usualRecord is about the mean length of a line, in bytes.
const usualRecord = 2 << 10

// read passes the transcript's new records to the tracker, and reports whether more are left.
func (o *observation) read() (more bool, err error) {
	c := &o.cursor
	if o.file.path == "" || o.file.path == c.Path && o.file.stamp == c.Stamp {
		return false, nil
	}
	f, err := tail.Open(o.file.path, c.Position)
	if errors.Is(err, fs.ErrNotExist) {
		// It has just been moved or deleted, and the next look says which.
		return true, nil
	}
	if err != nil {
		return false, err
	}
	defer f.Close()
	start := f.Position().Offset
	if f.Restarted() {
		o.tracker.Replaced()
		c.Damage = events.Damage{Rewrites: c.Damage.Rewrites}
	} else if c.Track.Latest == 0 {
		o.tracker.FromStart()
	}
	if start == 0 {
		o.seen = make(uuids, min(f.Stamp().Size, adapters.ReadBudget)/usualRecord)
	}
	var r record.Record
	var passed tail.Damage
	for line, ok := f.Next(); ok; line, ok = f.Next() {
		if f.Damage() != passed {
			passed = f.Damage()
			o.tracker.Gap()
		}
		for at, whole := range r.All(line.Bytes) {
			if whole {
				o.tracker.Read(&r, line.Offset+int64(at))
			} else {
				c.Damage.Broken++
				o.tracker.Gap()
			}
		}
		if more = line.Offset-start > adapters.ReadBudget && !o.tracker.Undecided(); more {
			break
		}
	}
	o.grew = start > 0 && o.tracker.Moved
	o.file.stamp = f.Stamp()
	if f.Position().Offset > o.file.stamp.Size {
		// It grew while it was read, so it has not been still for any time at all.
		o.file.stamp.Modified = o.now.Std().UnixNano()
	}
	c.Path, c.Position, c.Stamp = o.file.path, f.Position(), tail.Stamp{}
	if !more && c.Position.Offset == o.file.stamp.Size {
		c.Stamp = o.file.stamp
	}
	adapters.CountDamage(&c.Damage, f)
	return more, f.Err()
}

// uuids holds the offset at which each uuid of a transcript first stands.
type uuids map[uint64]int64

var uuidSeed = maphash.MakeSeed()

// note reports whether a uuid stands before offset too.
func (u uuids) note(uuid []byte, offset int64) (repeats bool) {
	key := maphash.Bytes(uuidSeed, uuid)
	first, known := u[key]
	if !known {
		u[key] = offset
	}
	return known && first < offset
}

// Repeats reads the file's uuids only when a record looks older than what came before it.
func (o *observation) Repeats(uuid []byte, offset int64, suspect bool) bool {
	if o.seen == nil && suspect {
		o.seen = uuids{}
		eachRecord(o.file.path, func(r *record.Record, at int64) bool {
			if at < offset && r.UUID.IsText() {
				o.seen.note(r.UUID, at)
			}
			return at < offset
		})
	}
	return o.seen != nil && o.seen.note(uuid, offset)
}

// Record reads one line again.
func (o *observation) Record(offset int64) *record.Record { return recordAt(o.file.path, offset) }

// Session resolves the address of a peer, if that was this session's at the time.
func (o *observation) Session(address string, at events.Time) events.SessionID {
	if strings.HasPrefix(address, "local_") {
		if id := o.cards.session(address); id != "" {
			return id
		}
	}
	o.registry.scan(false)
	e, ok := o.registry.find(address)
	if !ok || e.StartedAt > at {
		return ""
	}
	if clearedAt, _ := o.head(e.Session); clearedAt > at {
		return ""
	}
	return e.Session
}

func recordAt(path string, offset int64) *record.Record {
	var r record.Record
	if line, err := tail.LineAt(path, offset); err != nil || !r.First(line) {
		return nil
	}
	return &r
}

// eachRecord visits a file's whole records until visit returns false, or the file cannot be read.
func eachRecord(path string, visit func(r *record.Record, offset int64) bool) {
	f, err := tail.Open(path, tail.Position{})
	if err != nil {
		return
	}
	defer f.Close()
	var r record.Record
	for line, ok := f.Next(); ok; line, ok = f.Next() {
		for at, whole := range r.All(line.Bytes) {
			if whole && !visit(&r, line.Offset+int64(at)) {
				return
			}
		}
	}
}

// head returns when /clear began a session, if it did, and whether its file holds any conversation yet.
func (a *Adapter) head(id events.SessionID) (clearedAt events.Time, begun bool) {
	eachRecord(a.transcripts.locate(id, "").path, func(r *record.Record, _ int64) bool {
		if r.Type.Is("user") && strings.HasPrefix(r.Message.Prose(), "<command-name>/clear<") {
			clearedAt = events.At(r.Timestamp.Time())
		}
		begun = clearedAt != 0 || r.TurnOrigin.Present() || r.Type.Is("assistant")
		return !begun
	})
	return clearedAt, begun
}

// Recall finds an input's text where it was seen, or anywhere in a file that has been replaced since.
func (a *Adapter) Recall(id events.SessionID, input events.Input, stored events.Cursor) (string, error) {
	c, err := decodeCursor(stored)
	if err != nil {
		return "", err
	}
	path := a.transcripts.locate(id, c.Path).path
	if path == "" {
		return "", errors.New("its transcript has been deleted")
	}
	var found string
	search := func(r *record.Record, _ int64) bool {
		for _, text := range track.Texts(r) {
			if events.DigestOf(text) == input.Digest {
				found = text
			}
		}
		return found == ""
	}
	if r := recordAt(path, input.Offset); input.Digest != 0 && (r == nil || search(r, 0)) {
		eachRecord(path, search)
	}
	if strings.TrimSpace(found) == "" {
		return "", errors.New("its transcript does not hold its whole text")
	}
	return found, nil
}
