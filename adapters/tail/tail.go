// Package tail reads the lines that were appended to a file since it was last
// read, whatever has happened to the file in between.
//
// A line ends at a newline (0x0A), or at a run of NULs, which a crash leaves
// where data never reached the disk. A last line with no end is left for a later
// read. Memory follows the longest line, not the size of the file.
//
// It is not a stable API.
package tail

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLine is the length in bytes of the longest line that is read. A longer one
// is skipped, and counted in [Damage].
const MaxLine = 128 << 20

// ErrNoLine is returned by [LineAt] when no whole line starts at the offset.
var ErrNoLine = errors.New("no whole line starts there")

// Line is one line that is not blank, without its line end or byte-order mark.
type Line struct {
	// Bytes is valid until the next call of Next or Close.
	Bytes []byte
	// Offset is where Bytes starts in the file. [LineAt] takes it.
	Offset int64
}

// Damage counts the damaged lines that one read has passed.
type Damage struct {
	// NULs counts lines with NULs in them. The text beside the NULs was kept.
	NULs int
	// Oversize counts lines that were skipped for being longer than [MaxLine].
	Oversize int
}

// File is one read of a file or stream. It is not safe for concurrent use.
type File struct {
	window
	file      *os.File // nil for a stream
	info      fs.FileInfo
	restarted bool
	damage    Damage
	err       error

	searched int   // how many unread bytes of the window hold no line end
	partial  int64 // the same, for a line that is longer than the window
	counted  bool  // the present line is already in damage.NULs
	skipping bool  // the unread bytes continue an oversize line
	closedAt Position
}

// Open starts a read of the regular file at path, after the position that an
// earlier read reached. If the file no longer holds what that read saw, reading
// begins at its start and [File.Restarted] says so.
func Open(path string, from Position) (*File, error) {
	f, err := open(path)
	if err != nil {
		return nil, err
	}
	if err := f.resume(from); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// FromReader starts a read of a stream, such as a decompressed file. It gives
// the lines and positions that a file of the same bytes gives. A stream cannot
// be read twice, so up to [MaxLine] bytes of an oversize line are held. Close
// does not close r.
func FromReader(r io.Reader) *File { return &File{window: newWindow(r)} }

// LineAt returns the line whose [Line.Offset] is offset. It cannot tell whether
// the file has been replaced since, so the caller checks what it gets.
func LineAt(path string, offset int64) ([]byte, error) {
	f, err := open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	f.seek(f.file, offset)
	line, ok := f.Next()
	if f.err != nil {
		return nil, f.err
	}
	if !ok || line.Offset != offset {
		return nil, fmt.Errorf("read %s at byte %d: %w", path, offset, ErrNoLine)
	}
	return bytes.Clone(line.Bytes), nil
}

func open(path string) (*File, error) {
	file, err := openShared(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = notRegular(path)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &File{window: newWindow(file), file: file, info: info}, nil
}

func notRegular(path string) error {
	return &fs.PathError{Op: "read", Path: path, Err: errors.New("not a regular file")}
}

// Restarted reports whether the file was cut short or replaced, so that this
// read begins at its start and may give lines that an earlier one gave.
func (f *File) Restarted() bool { return f.restarted }

// Stamp returns the stamp that the file had when it was opened. A stream's is zero.
func (f *File) Stamp() Stamp { return stampOf(f.info) }

// Err returns the error that stopped Next, or nil if the input just ended.
func (f *File) Err() error { return f.err }

// Damage returns what this read has passed so far.
func (f *File) Damage() Damage { return f.damage }

// Close ends the read. Position, Damage and Err still work afterwards, and a second
// Close does nothing.
func (f *File) Close() error {
	if f.released() {
		return nil
	}
	f.closedAt = f.Position()
	f.release()
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}

// Next returns the next line, or false when no whole line is left or reading
// failed.
func (f *File) Next() (Line, bool) {
	for f.err == nil && !f.released() {
		f.skipNULs()
		text, nulFollows := f.text()
		length := len(text)
		newline := bytes.IndexByte(text[f.searched:], '\n')
		if newline >= 0 {
			length = f.searched + newline
		} else if !nulFollows {
			f.searched = length
			if !f.more() {
				break
			}
			continue
		}

		line, skipped := trim(Line{Bytes: text[:length], Offset: f.offset()}), f.skipping
		if newline >= 0 {
			length++
			f.counted = false
		}
		f.advance(length)
		f.searched, f.partial, f.skipping = 0, 0, false
		if !skipped && len(bytes.TrimSpace(line.Bytes)) > 0 {
			return line, true
		}
	}
	return Line{}, false
}

// All yields the lines that Next would return.
func (f *File) All(yield func(Line) bool) {
	for line, ok := f.Next(); ok && yield(line); {
		line, ok = f.Next()
	}
}

func trim(line Line) Line {
	text := withoutBOM(line.Bytes)
	line.Offset += int64(len(line.Bytes) - len(text))
	text = bytes.TrimRight(text, "\r")
	line.Bytes = text[:len(text):len(text)] // an append must not reach the next line
	return line
}

// withoutBOM returns text without its UTF-8 byte-order mark, and copies nothing.
func withoutBOM(text []byte) []byte {
	// Looking at the first byte spares every other line a decoder, and leaves UTF-16 alone.
	if len(text) == 0 || text[0] != 0xEF {
		return text
	}
	// With no room for output, the decoder consumes only the mark and reports that it is short of room.
	_, mark, _ := unicode.BOMOverride(transform.Nop).Transform(nil, text, true)
	return text[mark:]
}

func (f *File) skipNULs() {
	unread := f.unread()
	if len(unread) == 0 || unread[0] != 0 {
		return
	}
	f.advance(len(unread) - len(bytes.TrimLeft(unread, "\x00")))
	if !f.counted {
		f.counted = true
		f.damage.NULs++
	}
}

// more reads on, given that the unread bytes hold no line end. It reports
// whether there is anything new to look at.
func (f *File) more() bool {
	if !f.skipping && f.full() {
		length, ok := f.longLine()
		if !ok {
			return false
		}
		if length > MaxLine {
			f.skipping = true
			f.damage.Oversize++
		} else {
			f.grow(int(length) + 1)
		}
	}
	if f.skipping {
		f.advance(f.searched)
		f.searched = 0
	}
	n, err := f.fill()
	f.err = err
	return n > 0
}

// longLine returns the room to make for a line that has filled the window, or
// false if the line has no end yet. In a file it looks ahead, so that a line is
// held only once it is known to be whole and within the limit.
func (f *File) longLine() (length int64, ok bool) {
	held := int64(f.searched)
	if f.file == nil {
		return max(held, min(2*held, MaxLine)), true
	}
	if f.partial < held || f.offset()+f.partial > f.info.Size() {
		f.partial = held
	}
	ahead := newWindow(nil)
	defer ahead.release()
	// One byte back, in case the line was rewritten to end just there.
	start := f.offset() + f.partial - 1
	ahead.seek(f.file, start)
	for {
		n, err := ahead.fill()
		if n == 0 {
			f.partial, f.err = ahead.offset()-f.offset(), err
			return 0, false
		}
		text, nulFollows := ahead.text()
		newline := bytes.IndexByte(text, '\n')
		if newline >= 0 {
			text = text[:newline]
		}
		ahead.advance(len(text))
		if newline >= 0 || nulFollows {
			return max(held, ahead.offset()-f.offset()), true
		}
	}
}
