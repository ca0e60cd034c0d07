package codex

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

func (c *cursor) progressOf(path string) *fileProgress {
	if i := slices.IndexFunc(c.Files, func(at fileProgress) bool { return at.Path == path }); i >= 0 {
		return &c.Files[i]
	}
	return nil
}

// read applies the new records of the files that filesToRead chose. more says that it stopped at the read budget.
// After an error, the records that were read before it stay applied.
func (t *tracker) read(files []rolloutFile) (more bool, err error) {
	t.relocate(files)
	// Among copies, a file that has been read before comes first, so that a new copy can be compared with it.
	order := slices.Clone(files)
	slices.SortStableFunc(order, func(a, b rolloutFile) int {
		if a.key != b.key {
			return 0
		}
		return int(min(t.progressOf(b.path).Position.Offset, 1) - min(t.progressOf(a.path).Position.Offset, 1))
	})
	var reader driver.Reader
	for _, p := range order {
		if err := t.readFile(p, files, &reader); err != nil {
			return false, fmt.Errorf("%s: %w", p.path, err)
		}
		if reader.Spent() {
			return true, nil
		}
	}
	return false, nil
}

// relocate gives each file a fileProgress. A new file takes over the progress of a copy that has gone, as happens
// when a rollout is archived, compressed or moved to another folder.
func (t *tracker) relocate(files []rolloutFile) {
	gone := func(path string) bool {
		return !slices.ContainsFunc(files, func(p rolloutFile) bool { return p.path == path })
	}
	if at := t.progressOf(t.Path); at != nil && gone(at.Path) {
		t.LostFile = new(at.Position)
	}
	for _, k := range t.Tasks {
		at := t.progressOf(k.File)
		if at == nil || !gone(k.File) {
			continue
		}
		i := slices.IndexFunc(files, func(p rolloutFile) bool { return p.key == at.Key && p.beginsWith(t.look, at.Position) })
		if k.EndMayBeLost = i < 0; i >= 0 {
			k.File = files[i].path
		}
	}
	// A cursor that has read records but lists no file has only its watermark, so its files are read again up to that.
	unlisted := len(t.Files) == 0 && t.Read.At != 0
	t.Files = slices.DeleteFunc(t.Files, func(at fileProgress) bool {
		return at.Position.Offset == 0 && at.Rereading == nil && at.CompressedSize == 0
	})
	for _, p := range files {
		t.Path = p.path
		if own := t.progressOf(p.path); own != nil {
			own.Key = p.key              // A renamed file's key is known only once its first record is there.
			for _, at := range t.Files { // The file may have caught up with a copy that has gone since.
				if at.Key == p.key && at.Position.Offset > own.Position.Offset && gone(at.Path) && p.beginsWith(t.look, at.Position) {
					own.Position = at.Position
				}
			}
			continue
		}
		if i := slices.IndexFunc(t.Files, func(at fileProgress) bool { return at.Key == p.key && gone(at.Path) }); i >= 0 {
			t.Files[i].Path = p.path
			continue
		}
		at := fileProgress{Path: p.path, Key: p.key}
		if unlisted {
			at.Rereading = &watermark{}
		}
		t.Files = append(t.Files, at)
	}
	if t.LostFile != nil && slices.ContainsFunc(files, func(p rolloutFile) bool { return p.beginsWith(t.look, *t.LostFile) }) {
		t.LostFile = nil
	}
}

// readFile applies the new records of one file. A compressed file cannot be resumed at an offset, so it is read whole.
func (t *tracker) readFile(p rolloutFile, files []rolloutFile, reader *driver.Reader) error {
	at, size := t.progressOf(p.path), tail.StampOf(p.path).Size
	if p.compressed && size != 0 && size == at.CompressedSize {
		if at.Fault != "" {
			return errors.New(at.Fault)
		}
		return nil
	}
	f, done, err := p.open(at.Position)
	if err != nil {
		return err
	}
	defer done()
	from := at.Position.Offset
	if f.Restarted() || p.compressed && from > 0 && !p.beginsWith(t.look, at.Position) {
		at.Rereading, from = &watermark{}, 0
		for _, k := range t.Tasks {
			k.EndMayBeLost = k.EndMayBeLost || k.File == p.path
		}
	}
	copied, err := t.copiedUntil(p, from, files)
	if err != nil {
		return err
	}
	damage := &t.Damage
	if p.compressed && from > 0 {
		damage = new(events.Damage) // It was counted when the file was first read.
	}
	reader.Read(f, damage, func(line tail.Line) driver.Step {
		// Lines already read in a copy are skipped, unless the file is being read again and must count every record.
		if line.Offset < from || line.Offset+int64(len(line.Bytes)) < copied && at.Rereading == nil {
			return driver.Skipped
		}
		if t.line(at, line); p.compressed {
			return driver.Held
		}
		return driver.Taken
	})
	if !t.Damage.None() && t.Damage.Path == "" {
		t.Damage.Path = p.path
	}
	if f.Position().Offset >= from {
		at.Position = f.Position()
	}
	if at.CompressedSize, at.Fault = 0, ""; p.compressed {
		if at.CompressedSize = size; f.Err() != nil {
			at.Fault = f.Err().Error()
		}
	}
	return f.Err()
}

// copiedUntil returns the offset up to which a file, after the offset from, only repeats what has been read in its copies.
func (t *tracker) copiedUntil(p rolloutFile, from int64, files []rolloutFile) (until int64, err error) {
	for _, other := range files {
		if limit := t.progressOf(other.path).Position.Offset; other != p && other.key == p.key && limit > from {
			agreed, err := agreeUntil(t.look, p, other, from, limit)
			if err != nil {
				return 0, err
			}
			until = max(until, agreed)
		}
	}
	return until, nil
}

// foundNoRecord reports whether the thread's file has lines, none of which is a record.
func (c *cursor) foundNoRecord() bool {
	if at := c.progressOf(c.Path); at != nil && at.Rereading != nil {
		return at.Rereading.At == 0 && at.Position.Offset > 0
	}
	return c.Read.At == 0 && c.Damage.Broken > 0
}
