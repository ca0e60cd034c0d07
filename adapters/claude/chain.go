package claude

import "hash/maphash"

// Where finds a record by its uuid among those before an offset.
func (o *observation) Where(uuid []byte, before int64) (offset int64, found bool) {
	// Asking about a suspect has the file's uuids read, if they are not in memory.
	o.Repeats(nil, before+1, true)
	offset, found = o.seen[maphash.Bytes(uuidSeed, uuid)]
	return offset, found && offset < before
}
