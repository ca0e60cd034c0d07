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

// rolloutFile is one file of a thread's rollout. A revert leaves the file as it is and
// goes on in another. Parts with the same key are copies of each other.
type rolloutFile struct {
	path string
	// key orders a thread's parts: empty for the first, then ids that sort by age.
	key        string
	compressed bool
	archived   bool
	// renamed: Codex did not give it this name.
	renamed bool
}

const uuidPattern = `[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}`

var (
	// ownName is rollout-TIME-THREAD[_KEY], as Codex names a file.
	ownName = regexp.MustCompile(`^rollout-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-(` + uuidPattern + `)(?:_(` + uuidPattern + `))?$`)
	// otherName finds the same two in a name that another program has changed.
	otherName = regexp.MustCompile(`(` + uuidPattern + `)(?:_([0-9A-Za-z-]+))?`)
)

func isRollout(name string) bool {
	return strings.Contains(name, "rollout-") && strings.HasSuffix(strings.TrimSuffix(name, ".zst"), ".jsonl")
}

// parseRolloutPath returns what a path suggests. id is empty if its name holds none.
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

// open reads a part after from, or from its start if it is packed.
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

// bytesFrom opens a part's plain content at an offset.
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
	_, _ = io.CopyN(io.Discard, plain, offset) // The next read fails too.
	return plain, func() {
		plain.Close()
		_ = file.Close()
	}, nil
}

// meta reads a part's first record. known is false while that is not there, and
// the payload is nil if it is no session_meta.
func (p rolloutFile) meta() (meta *payload, known bool) {
	f, done, err := p.open(tail.Position{})
	if err != nil {
		return nil, false
	}
	defer done()
	line, known := f.Next()
	if known {
		for r := range recordsOf(line.Bytes) {
			if r.kind == kindMeta {
				meta = r.payload
			}
			break
		}
	}
	return meta, known
}

// lastWritten returns the time of a part's last record, or failing that of the
// file. Only the first is the same for a copy as for its original.
func (p rolloutFile) lastWritten() (at events.Time) {
	stamp := tail.StampOf(p.path)
	note := func(line []byte) bool {
		if h, _ := skim(line); h.Timestamp != "" {
			at = parseTime(h.Timestamp)
		}
		return at != 0
	}
	if !p.compressed {
		_ = tail.Ending(p.path, note) // What was read will do.
	} else if f, done, err := p.open(tail.Position{}); err == nil {
		defer done()
		for line, ok := f.Next(); ok; line, ok = f.Next() {
			note(line.Bytes)
		}
	}
	if at == 0 && stamp.Size > 0 {
		return events.At(stamp.Time())
	}
	return at
}

// beginsWith reports whether a part begins with all that was read of some file.
func (p rolloutFile) beginsWith(read tail.Position) bool {
	f, done, err := p.open(read)
	if err != nil {
		return false
	}
	defer done()
	for p.compressed && f.Position().Offset < read.Offset {
		if _, ok := f.Next(); !ok {
			break
		}
	}
	now := f.Position()
	return now.Offset == read.Offset && now.Fingerprint == read.Fingerprint
}
