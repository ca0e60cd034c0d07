package codex

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// rolloutFile is one file of a thread's rollout. After a revert, Codex leaves the old file as it is and continues
// in a new one. Files of one thread with the same key are copies of each other.
type rolloutFile struct {
	path string
	// key orders a thread's files. It is empty for the first file, and for later ones an id that sorts by age.
	key        string
	compressed bool
	archived   bool
	// renamed: the file's name is not of Codex's own form, as with a sync tool's conflict copy.
	renamed bool
}

const uuidPattern = `[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}`

var (
	// ownName is rollout-TIME-THREAD[_KEY], as Codex names a file.
	ownName = regexp.MustCompile(`^rollout-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-(` + uuidPattern + `)(?:_(` + uuidPattern + `))?$`)
	// otherName finds THREAD and KEY in a name that another program has changed.
	otherName = regexp.MustCompile(`(` + uuidPattern + `)(?:_([0-9A-Za-z-]+))?`)
)

func isRollout(name string) bool {
	return strings.Contains(name, "rollout-") && strings.HasSuffix(strings.TrimSuffix(name, ".zst"), ".jsonl")
}

// parseRolloutPath returns the thread and the file that a path suggests. id is empty if the name holds no thread id.
func parseRolloutPath(path string) (id events.SessionID, p rolloutFile, ok bool) {
	name := filepath.Base(path)
	if !isRollout(name) {
		return "", rolloutFile{}, false
	}
	name, p.compressed = strings.CutSuffix(name, ".zst")
	name = strings.TrimSuffix(name, ".jsonl")
	p.path, p.archived = path, filepath.Base(filepath.Dir(path)) == archiveDir
	match := ownName.FindStringSubmatch(name)
	if p.renamed = match == nil; p.renamed {
		match = otherName.FindStringSubmatch(name)
	}
	if match != nil {
		id, p.key = events.SessionID(match[1]), match[2]
	}
	return id, p, true
}

// open starts to read the file after from, or at its start if it is compressed. The caller must call done.
func (p rolloutFile) open(from tail.Position) (f *tail.File, done func(), err error) {
	if !p.compressed {
		f, err = tail.Open(p.path, from)
		return f, func() { _ = f.Close() }, err
	}
	plain, closePlain, err := p.bytesFrom(0)
	if err != nil {
		return nil, nil, err
	}
	f = tail.FromReader(plain)
	return f, func() {
		closePlain()
		_ = f.Close()
	}, nil
}

// bytesFrom opens the file's uncompressed content at an offset.
func (p rolloutFile) bytesFrom(offset int64) (stream io.Reader, done func(), err error) {
	file, err := os.Open(p.path)
	if err != nil {
		return nil, nil, err
	}
	if !p.compressed {
		return io.NewSectionReader(file, offset, 1<<62), func() { _ = file.Close() }, nil
	}
	plain, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	_, _ = io.CopyN(io.Discard, plain, offset) // After an error here, the caller's first read fails too.
	return plain, func() {
		plain.Close()
		_ = file.Close()
	}, nil
}

// meta returns the file's first record if that is a session_meta. known is false while the first line cannot be read.
func (p rolloutFile) meta(look *tail.Look) (meta *payload, known bool) {
	f, done, err := p.open(tail.Position{})
	if look.Note(err); err != nil {
		return nil, false
	}
	defer done()
	line, known := f.Next()
	look.Note(f.Err())
	for r := range recordsOf(line.Bytes) {
		if r.kind == kindMeta {
			meta = r.payload
		}
		break
	}
	return meta, known
}

// lastWritten returns the time of the file's last record, which is the same in a copy as in its original. For a file
// without a record it returns the modification time.
func (p rolloutFile) lastWritten(look *tail.Look) (at events.Time) {
	stamp := look.Stamp(p.path)
	note := func(line []byte) bool {
		if h, _ := skim(line); h.Timestamp != "" {
			at = parseTime(h.Timestamp)
		}
		return at != 0
	}
	if !p.compressed {
		look.Note(tail.Ending(p.path, note))
	} else if f, done, err := p.open(tail.Position{}); err != nil {
		look.Note(err)
	} else {
		defer done()
		for line := range f.All {
			note(line.Bytes)
		}
		look.Note(f.Err())
	}
	if at == 0 && stamp.Size > 0 {
		return events.At(stamp.Time())
	}
	return at
}

// beginsWith reports whether the file begins with the bytes that were read, perhaps of another file, up to a position.
func (p rolloutFile) beginsWith(look *tail.Look, read tail.Position) bool {
	f, done, err := p.open(read)
	if look.Note(err); err != nil {
		return false
	}
	defer done()
	for p.compressed && f.Position().Offset < read.Offset {
		if _, ok := f.Next(); !ok {
			break
		}
	}
	look.Note(f.Err())
	now := f.Position()
	return now.Offset == read.Offset && now.Fingerprint == read.Fingerprint
}
