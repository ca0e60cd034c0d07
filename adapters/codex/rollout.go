package codex

import (
	"errors"
	"fmt"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// open reads a part after from, or from its start if it is packed.
func (p part) open(from tail.Position) (f *tail.File, done func(), err error) {
	if !p.packed {
		f, err = tail.Open(p.path, from)
		return f, func() { _ = f.Close() }, err
	}
	file, err := os.Open(p.path)
	if err != nil {
		return nil, nil, err
	}
	plain, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	f = tail.FromReader(plain)
	return f, func() {
		plain.Close()
		_, _ = f.Close(), file.Close()
	}, nil
}

// lineAt returns the line that starts at offset.
func (p part) lineAt(offset int64) ([]byte, error) {
	if !p.packed {
		return tail.LineAt(p.path, offset)
	}
	f, done, err := p.open(tail.Position{})
	if err != nil {
		return nil, err
	}
	defer done()
	for line, ok := f.Next(); ok && line.Offset <= offset; line, ok = f.Next() {
		if line.Offset == offset {
			return append([]byte(nil), line.Bytes...), nil
		}
	}
	return nil, errors.Join(tail.ErrNoLine, f.Err())
}

// owner reads a part's first record. It returns the thread that started this one
// as a subagent, if one did; known is false while the record is not there.
func (p part) owner() (owner events.SessionID, delegated, known bool) {
	line, err := p.lineAt(0)
	if err != nil {
		return "", false, false
	}
	r, err := parseRecord(line)
	switch {
	case err != nil || r.kind != kindMeta || !r.delegated():
		return "", false, true
	case r.Root != "" && r.Root != r.ID:
		return r.Root, true, true
	}
	return r.Parent, true, true
}

// read gives the tracker what is new in a thread's parts. more says that the budget ran out.
func (t *tracker) read(parts []part) (more bool, err error) {
	budget := int64(adapters.ReadBudget)
	for _, p := range parts {
		if p.key < t.Part {
			continue
		}
		if p.key != t.Part {
			t.Part, t.Position, t.Packed = p.key, tail.Position{}, 0
		}
		if err := t.readPart(p, &budget); err != nil {
			return false, fmt.Errorf("read %s: %w", p.path, err)
		}
		if budget <= 0 {
			return true, nil
		}
	}
	return false, nil
}

// readPart takes a packed part whole, since a stream cannot be resumed.
func (t *tracker) readPart(p part, budget *int64) error {
	size := tail.StampOf(p.path).Size
	if p.packed && size != 0 && size == t.Packed {
		return nil
	}
	f, done, err := p.open(t.Position)
	if err != nil {
		return err
	}
	defer done()
	from := t.Position.Offset
	if f.Restarted() {
		t.Rereading, from = &watermark{}, 0
	}
	for *budget > 0 || p.packed {
		line, ok := f.Next()
		if !ok {
			break
		}
		if line.Offset >= from {
			t.line(line)
			*budget -= int64(len(line.Bytes))
		}
	}
	switch {
	case !p.packed && f.Err() != nil:
		return f.Err()
	case !p.packed:
		t.Packed = 0
	case f.Err() != nil:
		t.Damage.Broken++
		fallthrough
	default:
		t.Packed = size
	}
	if !p.packed || from == 0 {
		adapters.CountDamage(&t.Damage, f)
	}
	if !t.Damage.None() && t.Damage.Path == "" {
		t.Damage.Path = p.path
	}
	if !p.packed || f.Position().Offset >= from {
		t.Position = f.Position()
	}
	return nil
}
