package claude

import (
	"hash/maphash"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
)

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
	eachRecord(o.file.path, func(r *record.Record, at int64) bool {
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
