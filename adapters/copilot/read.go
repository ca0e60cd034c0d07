package copilot

import (
	"errors"
	"io/fs"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// read passes the transcript's new lines to the tracker, up to the budget.
func (v *visit) read() (more bool, err error) {
	t := &v.Track
	file, err := tail.Open(v.home.transcript(v.ID), v.Position)
	if errors.Is(err, fs.ErrNotExist) {
		if v.Position.Offset > 0 && !v.Missing {
			v.Missing = true
			t.deleted(v.Now)
		}
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	v.Missing = false
	if file.Restarted() {
		t.rewind()
		v.Damage = events.Damage{Rewrites: v.Damage.Rewrites}
	}
	reader := driver.Reader{Gap: func(bool) {
		if t.Skip == nil {
			t.noteGap()
		}
	}}
	more = reader.Read(file, &v.Damage, func(line tail.Line) driver.Step {
		// When the client rewrites the file, it keeps the first record. Any other beginning means that the file was deleted.
		if line.Offset == 0 && t.Skip != nil && t.Latest != 0 && !beginsSession(line.Bytes) {
			t.deleted(v.Now)
		}
		hasRecord := t.readLine(line, &v.Damage)
		v.NoRecords = (v.NoRecords || line.Offset == 0) && !hasRecord
		return driver.Taken
	})
	v.Position, v.Grew = file.Position(), v.Grew || t.active != 0
	return more, file.Err()
}

func beginsSession(line []byte) bool {
	r, ok := parseRecord(line, false)
	return !ok || r.Type == sessionStart || r.Parent == ""
}

// readLine applies each record of a line, and counts what is wrong with it.
func (t *tracker) readLine(line tail.Line, damage *events.Damage) (hasRecord bool) {
	broken := false
	for p := range fragments(line.Bytes, t.wantsResults) {
		if !p.whole {
			if broken = true; p.mayHaveMattered() && t.Skip == nil {
				t.noteGap()
			}
			continue
		}
		if !p.Type.known() {
			driver.NoteUnknownType(damage, string(p.Type))
		}
		p.offset, hasRecord = line.Offset, true
		t.apply(&p.record)
	}
	if broken {
		damage.Broken++
	}
	return hasRecord
}
