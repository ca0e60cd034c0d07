package claude

import (
	"cmp"
	"errors"
	"hash/maphash"
	"io/fs"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// usualRecord is about the mean length of a line, in bytes.
const usualRecord = 2 << 10

// read passes the session's new records to the tracker, and reports whether more are left.
func (o *observation) read() (more bool, err error) {
	c, next := &o.cursor, o.file
	i := slices.IndexFunc(o.files, func(f transcriptFile) bool { return f.path == c.Path })
	if next.path == "" && c.Path != "" && !c.Deleted && o.transcripts.covers(c.Path) {
		c.Deleted = true
		o.recordsLost()
	}
	if i < 0 || next.path == c.Path {
		return o.readFile(false)
	}
	// The copy that was followed so far is read to its end first, since it may hold a reply that the other lacks.
	o.file = o.files[i]
	if more, err = o.readFile(false); more || err != nil {
		return more, err
	}
	o.file = next
	return o.readFile(true)
}

// recordsLost notes that the transcript was deleted or replaced, perhaps with records that were never read.
func (o *observation) recordsLost() {
	if len(o.cursor.Hosts)+len(o.hosts) > 0 {
		o.cursor.LostAt = o.Now
		o.tracker.Gap()
	}
}

// readFile reads the new records of o.file. switched says that the session was followed in another copy until now.
func (o *observation) readFile(switched bool) (more bool, err error) {
	c := &o.cursor
	if o.file.path == "" || o.file.path == c.Path && o.file.stamp == c.Stamp {
		return false, nil
	}
	f, err := tail.Open(o.file.path, c.Position)
	if errors.Is(err, fs.ErrNotExist) {
		// The file has just been moved or deleted. The next observation shows which.
		return true, nil
	}
	if err != nil {
		return false, err
	}
	defer f.Close()
	start := f.Position().Offset
	if f.Restarted() {
		// A process that was already the host switches to another copy only if its own file was deleted.
		if stays := o.host() != nil && !o.isNew(*o.host()); !c.Deleted && (!switched || stays) {
			o.recordsLost()
		}
		o.tracker.Replaced()
		c.Damage = events.Damage{Rewrites: c.Damage.Rewrites}
	} else if c.Track.Latest == 0 {
		o.tracker.FromStart()
	}
	if start == 0 {
		o.seen = make(uuids, min(f.Stamp().Size, driver.Budget)/usualRecord)
		o.responses = []events.Digest{}
	}
	rewrites := c.Damage.Rewrites
	more, postponed := o.readLines(f)
	if postponed {
		return false, nil
	}
	if switched {
		c.Damage.Rewrites = rewrites
	}
	// Records that come from switching to another copy are no sign of a process.
	o.grew = o.grew || start > 0 && o.tracker.Advanced && !switched
	o.file.stamp = f.Stamp()
	if f.Position().Offset > o.file.stamp.Size {
		// The file grew while it was read, so its last change counts as now.
		o.file.stamp.Modified = o.Now.Std().UnixNano()
	}
	c.Path, c.Position, c.Stamp, c.Deleted = o.file.path, f.Position(), tail.Stamp{}, false
	if !more && c.Position.Offset == o.file.stamp.Size {
		c.Stamp = o.file.stamp
	}
	return more, f.Err()
}

// readLines reads until the file or the budget ends. postponed says that the file holds
// only another session's records so far, and is to be read again from where this read began.
func (o *observation) readLines(f *tail.File) (more, postponed bool) {
	c, t := &o.cursor, &o.tracker
	begun := c.Track.Latest != 0
	reader := driver.Reader{Gap: func(atEnd bool) {
		if !atEnd {
			t.Gap()
		}
	}}
	var r record.Record
	more = reader.Read(f, &c.Damage, func(line tail.Line) driver.Step {
		for at, whole := range r.All(line.Bytes) {
			if !whole {
				c.Damage.Broken++
				t.ReadCut(&r)
				continue
			}
			if !begun && c.Track.Latest == 0 && r.Type.Is("user") {
				if begun, postponed = o.detectCopy(&r); postponed {
					return driver.Stop
				}
			}
			o.noteResponse(&r)
			t.Read(&r, line.Offset+int64(at))
		}
		if t.Undecided() {
			return driver.Held
		}
		return driver.Taken
	})
	return more, postponed
}

// detectCopy looks for a sign, in one of the first records, that a file begins as a copy of another session's.
func (o *observation) detectCopy(r *record.Record) (found, postponed bool) {
	switch {
	case isBackgroundCopy(r):
		copies := o.findParkedCopies(events.At(r.Timestamp.Time()))
		o.tracker.SetParkedCopies(copies)
		return true, copies.Undecided() && o.host() != nil && len(o.tracker.Events) == 0
	case r.SessionID.IsText() && !r.SessionID.Is(string(o.ID)):
		o.original = o.transcripts.original(o.Look, o.ID, o.file)
		return true, o.original != ""
	}
	return false, false
}

// recordAt returns the record at an offset of a file, or nil if there is none.
func recordAt(path string, offset int64) (*record.Record, error) {
	var r record.Record
	line, err := tail.LineAt(path, offset)
	if err != nil || !r.Parse(line) {
		return nil, err
	}
	return &r, nil
}

// eachRecord visits a file's whole records until visit returns false.
func eachRecord(look *tail.Look, path string, visit func(r *record.Record, offset int64) bool) {
	var r record.Record
	for line := range look.Lines(path) {
		for at, whole := range r.All(line.Bytes) {
			if whole && !visit(&r, line.Offset+int64(at)) {
				return
			}
		}
	}
}

// sessionStart returns when /clear began a session, if it did, and whether its file holds any conversation yet.
func (o *observation) sessionStart(id events.SessionID) (clearedAt events.Time, begun bool) {
	eachRecord(o.Look, o.transcripts.locate(o.Look, id, "").path, func(r *record.Record, _ int64) bool {
		if r.Type.Is("user") && strings.HasPrefix(r.Message.Prose(), "<command-name>/clear<") {
			clearedAt = events.At(r.Timestamp.Time())
		}
		begun = clearedAt != 0 || r.TurnOrigin.Present() || r.Type.Is("assistant")
		return !begun
	})
	return clearedAt, begun
}

// uuids maps the hash of each uuid in a transcript to the offset of its first record.
type uuids map[uint64]int64

var uuidSeed = maphash.MakeSeed()

// note adds a uuid at an offset, and reports whether it occurs earlier too.
func (u uuids) note(uuid []byte, offset int64) (repeats bool) {
	key := maphash.Bytes(uuidSeed, uuid)
	first, known := u[key]
	if !known {
		u[key] = offset
	}
	return known && first < offset
}

// loadUUIDs reads the uuids of the records up to and including an offset, unless they are in memory.
func (o *observation) loadUUIDs(through int64) {
	if o.seen != nil {
		return
	}
	o.seen = uuids{}
	eachRecord(o.Look, o.file.path, func(r *record.Record, at int64) bool {
		if at <= through && r.UUID.IsText() {
			o.seen.note(r.UUID, at)
		}
		return at < through
	})
}

// Repeats implements [track.Lookup]. It loads the file's uuids only for a suspect record.
func (o *observation) Repeats(uuid []byte, offset int64, suspect bool) bool {
	if suspect {
		o.loadUUIDs(offset)
	}
	return o.seen != nil && o.seen.note(uuid, offset)
}

// Where implements [track.Lookup].
func (o *observation) Where(uuid []byte, before int64) (offset int64, found bool) {
	o.loadUUIDs(before)
	offset, found = o.seen[maphash.Bytes(uuidSeed, uuid)]
	return offset, found && offset < before
}

// Record implements [track.Lookup]. It reads the record at an offset again.
func (o *observation) Record(offset int64) *record.Record {
	r, err := recordAt(cmp.Or(o.file.path, o.cursor.Path), offset)
	if o.Look.Note(err); o.file.path != "" && errors.Is(err, fs.ErrNotExist) {
		o.Look.Fail(err) // The file has just been moved or deleted. The next observation shows which.
	}
	return r
}

// Session implements [track.Lookup]. It returns the session that had an address at a given time, or "".
func (o *observation) Session(address string, at events.Time) events.SessionID {
	if strings.HasPrefix(address, desktopPrefix) {
		for _, file := range o.desktop.files.All() {
			if file.entry != nil && file.entry.ID == address {
				return file.entry.CLI
			}
		}
	}
	o.registry.scan(false)
	o.registry.noteFailures(o.Look, o.hosts)
	e, ok := o.registry.find(address)
	if !ok || e.StartedAt > at {
		return ""
	}
	if clearedAt, _ := o.sessionStart(e.Session); clearedAt > at {
		return ""
	}
	return e.Session
}
