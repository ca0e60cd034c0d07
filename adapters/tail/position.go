package tail

import (
	"cmp"
	"errors"
	"hash/crc32"
	"io"
)

// sampleSize is how many bytes each half of a fingerprint covers. It is part of
// the stored format: with another size, every file would count as replaced.
const sampleSize = 4 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Position is how far a file has been read. The zero value is its start.
//
// It depends on the content alone, so it holds for a file that was renamed or
// copied.
type Position struct {
	// Offset is the number of bytes consumed.
	Offset int64
	// Fingerprint is a checksum of the first and of the last 4 KiB that were consumed.
	// A change that keeps both, and the distance between them, is not noticed.
	Fingerprint uint64
	// Partial is how many bytes of a very long unfinished line have been seen
	// after Offset, so that they are not searched again for its end.
	Partial int64
}

// Position returns the position after the last line that Next returned, or,
// once Next has returned false, after the blank and damaged lines that follow too.
func (f *File) Position() Position {
	if f.released() {
		return f.closedAt
	}
	return Position{Offset: f.offset(), Fingerprint: f.fingerprint(), Partial: f.partial}
}

func (w *window) fingerprint() uint64 {
	n := int(min(w.offset(), int64(w.r), sampleSize))
	first := crc32.Checksum(w.store.head[:n], castagnoli)
	last := crc32.Checksum(w.buf[w.r-n:w.r], castagnoli)
	return uint64(first)<<32 | uint64(last)
}

// resume moves to from if the file still holds what was read up to there.
func (f *File) resume(from Position) error {
	if from.Offset != 0 {
		n := int(min(max(from.Offset, 0), sampleSize))
		_, headErr := f.file.ReadAt(f.store.head[:n], 0)
		_, lastErr := f.file.ReadAt(f.buf[:n], max(from.Offset-int64(n), 0))
		err := cmp.Or(headErr, lastErr)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if n > 0 && err == nil {
			f.seek(f.file, from.Offset)
			f.base, f.w = from.Offset-int64(n), n
			f.advance(n)
		}
		if f.offset() != from.Offset || f.fingerprint() != from.Fingerprint {
			f.seek(f.file, 0)
			f.restarted = true
			return nil
		}
		f.counted = f.buf[n-1] == 0
	}
	f.partial = from.Partial
	return nil
}
