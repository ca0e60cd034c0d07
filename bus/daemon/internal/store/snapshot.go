package store

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/s2"

	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
)

// SnapshotName is one of a store's two snapshots.
type SnapshotName string

const (
	// Base is the state after the frames that have been purged. It cannot be derived again.
	Base SnapshotName = "base.snapshot"
	// Latest is a recent state, which saves a start from replaying most of the log.
	Latest SnapshotName = "latest.snapshot"
)

// Snapshot says which part of the log a saved state is the fold of. Its tags are stored format.
//
// A snapshot's file is an S2 stream of this and then the state, followed by the stream's checksum.
// The state has every waiting body, so it passes through in pieces and is never copied whole.
type Snapshot struct {
	Version int      `msgpack:"version"`
	Through Position `msgpack:"through"`
	// Log is when the log was created, so that a snapshot of an earlier log is recognized.
	Log events.Time `msgpack:"log"`
}

// blockSnapshot is a snapshot of format 1, which is one S2 block with the state inside.
type blockSnapshot struct {
	Snapshot `msgpack:",inline"`
	State    []byte `msgpack:"state"`
}

// streamMagic begins every S2 stream.
const streamMagic = "\xff\x06\x00\x00S2sTwO"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Save replaces a snapshot by the state that write gives, unless write fails. A crash leaves the old one or the new.
func (s *Store) Save(name SnapshotName, through Position, write func(io.Writer) error) error {
	// A save that was killed leaves its temporary file behind.
	leftovers, _ := fs.Glob(os.DirFS(s.Dir), "."+string(name)+".*")
	for _, leftover := range leftovers {
		_ = os.Remove(filepath.Join(s.Dir, leftover))
	}
	return paths.StreamPrivate(filepath.Join(s.Dir, string(name)), func(file io.Writer) error {
		sum := crc32.New(castagnoli)
		compressed := s2.NewWriter(io.MultiWriter(file, sum), s2.WriterConcurrency(1))
		w := bufio.NewWriter(compressed)
		if err := cmp.Or(events.MarshalTo(w, &Snapshot{events.Version, through, events.At(s.Log.Created)}), write(w), w.Flush(), compressed.Close()); err != nil {
			return err
		}
		return binary.Write(file, binary.BigEndian, sum.Sum32())
	})
}

// Load passes a snapshot's state to read, once the whole file has proved sound. If there is
// no snapshot, it returns the zero one and does not call read.
func (s *Store) Load(name SnapshotName, read func(io.Reader) error) (Snapshot, error) {
	path := filepath.Join(s.Dir, string(name))
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Snapshot{}, nil
	} else if err != nil {
		return Snapshot{}, err
	}
	defer file.Close()
	content, err := verified(file)
	if err != nil {
		return Snapshot{}, err
	}
	snapshot, state, err := decompress(bufio.NewReader(content))
	if snapshot.Version > events.Version {
		err = events.ErrNewerFormat
	} else if err == nil {
		err = read(state)
	}
	if err != nil {
		return Snapshot{}, fmt.Errorf("%s: %w", path, err)
	}
	return snapshot, nil
}

// verified returns what a file holds before its checksum, if the two agree.
func verified(file *os.File) (io.Reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	size, sum := max(info.Size()-crc32.Size, 0), crc32.New(castagnoli)
	if _, err := io.CopyN(sum, file, size); err != nil {
		return nil, err
	}
	stored, err := io.ReadAll(file)
	if err == nil && (size == 0 || !bytes.Equal(stored, sum.Sum(nil))) {
		err = fmt.Errorf("%s is damaged", file.Name())
	}
	return io.NewSectionReader(file, 0, size), err
}

func decompress(content *bufio.Reader) (snapshot Snapshot, state io.Reader, err error) {
	if begin, _ := content.Peek(len(streamMagic)); string(begin) == streamMagic {
		state = bufio.NewReader(s2.NewReader(content))
		err = events.UnmarshalFrom(state, &snapshot)
		return snapshot, state, err
	}
	var block blockSnapshot
	data, err := io.ReadAll(content)
	if err == nil {
		data, err = s2.Decode(nil, data)
	}
	if err == nil {
		err = events.Unmarshal(data, &block)
	}
	return block.Snapshot, bytes.NewReader(block.State), err
}
