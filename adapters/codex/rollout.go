package codex

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
)

func (c *cursor) placeOf(path string) *place {
	if i := slices.IndexFunc(c.Places, func(at place) bool { return at.Path == path }); i >= 0 {
		return &c.Places[i]
	}
	return nil
}

// read gives the tracker what is new in the files that follow chose. more says that
// the budget ran out. After an error, what was read until then has counted.
func (t *tracker) read(files []part) (more bool, err error) {
	t.relocate(files)
	// A file that has been read before comes first, so that its copy has something to be compared with.
	order := slices.Clone(files)
	slices.SortStableFunc(order, func(a, b part) int {
		if a.key != b.key {
			return 0
		}
		return int(min(t.placeOf(b.path).Position.Offset, 1) - min(t.placeOf(a.path).Position.Offset, 1))
	})
	budget := int64(adapters.ReadBudget)
	for _, p := range order {
		if err := t.readPart(p, files, &budget); err != nil {
			return false, fmt.Errorf("%s: %w", p.path, err)
		}
		if budget <= 0 {
			return true, nil
		}
	}
	return false, nil
}

// relocate gives each file a place. One that is new takes over that of a copy which
// has gone, as when a rollout is archived, packed or moved to another folder.
func (t *tracker) relocate(files []part) {
	gone := func(path string) bool {
		return !slices.ContainsFunc(files, func(p part) bool { return p.path == path })
	}
	if at := t.placeOf(t.Path); at != nil && gone(at.Path) {
		t.Lost = new(at.Position)
	}
	for _, k := range t.Tasks {
		at := t.placeOf(k.File)
		if at == nil || !gone(k.File) {
			continue
		}
		i := slices.IndexFunc(files, func(p part) bool { return p.key == at.Key && p.holds(at.Position) })
		if k.Unfollowed = i < 0; i >= 0 {
			k.File = files[i].path
		}
	}
	// A cursor that has read records and has no place does not say which they were.
	placeless := len(t.Places) == 0 && t.Read.At != 0
	t.Places = slices.DeleteFunc(t.Places, func(at place) bool { return at.Position.Offset == 0 && at.Rereading == nil && at.Packed == 0 })
	for _, p := range files {
		t.Path = p.path
		if own := t.placeOf(p.path); own != nil {
			own.Key = p.key               // That of a renamed file is known only from its first record.
			for _, at := range t.Places { // It may have caught up with a copy before that went.
				if at.Key == p.key && at.Position.Offset > own.Position.Offset && gone(at.Path) && p.holds(at.Position) {
					own.Position = at.Position
				}
			}
			continue
		}
		if i := slices.IndexFunc(t.Places, func(at place) bool { return at.Key == p.key && gone(at.Path) }); i >= 0 {
			t.Places[i].Path = p.path
			continue
		}
		at := place{Path: p.path, Key: p.key}
		if placeless {
			at.Rereading = &watermark{}
		}
		t.Places = append(t.Places, at)
	}
	if t.Lost != nil && slices.ContainsFunc(files, func(p part) bool { return p.holds(*t.Lost) }) {
		t.Lost = nil
	}
}

// readPart takes a packed part whole, since a stream cannot be resumed.
func (t *tracker) readPart(p part, files []part, budget *int64) error {
	at, size := t.placeOf(p.path), tail.StampOf(p.path).Size
	if p.packed && size != 0 && size == at.Packed {
		return at.fault()
	}
	f, done, err := p.open(at.Position)
	if err != nil {
		return err
	}
	defer done()
	from := at.Position.Offset
	if f.Restarted() || p.packed && from > 0 && !p.holds(at.Position) {
		at.Rereading, from = &watermark{}, 0
		for _, k := range t.Tasks {
			k.Unfollowed = k.Unfollowed || k.File == p.path
		}
	}
	copied, err := t.copiedUntil(p, from, files)
	if err != nil {
		return err
	}
	for *budget > 0 || p.packed {
		line, ok := f.Next()
		if !ok {
			break
		}
		// A file that is read again counts its records from the start.
		if line.Offset >= from && (line.Offset+int64(len(line.Bytes)) >= copied || at.Rereading != nil) {
			t.line(at, line)
			*budget -= int64(len(line.Bytes))
		}
	}
	if !p.packed || from == 0 {
		adapters.CountDamage(&t.Damage, f)
	}
	if !t.Damage.None() && t.Damage.Path == "" {
		t.Damage.Path = p.path
	}
	if f.Position().Offset >= from {
		at.Position = f.Position()
	}
	if at.Packed, at.Fault = 0, ""; p.packed {
		if at.Packed = size; f.Err() != nil {
			at.Fault = f.Err().Error()
		}
	}
	return f.Err()
}

func (at *place) fault() error {
	if at.Fault == "" {
		return nil
	}
	return errors.New(at.Fault)
}

// copiedUntil returns how far a part, from an offset on, repeats what has been read in its copies.
func (t *tracker) copiedUntil(p part, from int64, files []part) (until int64, err error) {
	for _, other := range files {
		if limit := t.placeOf(other.path).Position.Offset; other != p && other.key == p.key && limit > from {
			agreed, err := agreeUntil(p, other, from, limit)
			if err != nil {
				return 0, err
			}
			until = max(until, agreed)
		}
	}
	return until, nil
}

// readOnlyNoise reports whether the thread's file has lines, and none of them is a record.
func (c *cursor) readOnlyNoise() bool {
	if at := c.placeOf(c.Path); at != nil && at.Rereading != nil {
		return at.Rereading.At == 0 && at.Position.Offset > 0
	}
	return c.Read.At == 0 && c.Damage.Broken > 0
}
