package copilot

import (
	"errors"
	"io/fs"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// read passes the transcript's new lines to the tracker, up to the budget.
func (v *visit) read() (more bool, err error) {
	t, limit := &v.Track, v.Position.Offset+adapters.ReadBudget
	file, err := tail.Open(v.home.transcript(v.id), v.Position)
	if errors.Is(err, fs.ErrNotExist) {
		if v.Position.Offset > 0 && !v.Missing {
			v.Missing = true
			t.deleted(v.now)
		}
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	v.Missing = false
	if file.Restarted() {
		t.rewind()
		v.Damage, limit = events.Damage{Rewrites: v.Damage.Rewrites}, adapters.ReadBudget
	}
	var skipped tail.Damage
	for !more {
		line, ok := file.Next()
		if file.Damage() != skipped {
			if skipped = file.Damage(); t.Skip == nil {
				t.noteGap()
			}
		}
		if !ok {
			break
		}
		more = line.Offset+int64(len(line.Bytes)) >= limit
		// A file that the client has replaced begins as the old one did.
		if line.Offset == 0 && t.Skip != nil && t.Latest != 0 && !beginsSession(line.Bytes) {
			t.deleted(v.now)
		}
		hasRecord := t.readLine(line, &v.Damage)
		v.NoRecords = (v.NoRecords || line.Offset == 0) && !hasRecord
	}
	adapters.CountDamage(&v.Damage, file)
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
			adapters.NoteUnknownType(damage, string(p.Type))
		}
		p.offset, hasRecord = line.Offset, true
		t.apply(&p.record)
	}
	if broken {
		damage.Broken++
	}
	return hasRecord
}
