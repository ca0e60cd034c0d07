package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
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

// Snapshot is the fold of the log up to a position. Its tags are stored format.
type Snapshot struct {
	Version int      `msgpack:"version"`
	Through Position `msgpack:"through"`
	// Log is when the log was created, so that a snapshot of an earlier log is recognized.
	Log   events.Time `msgpack:"log"`
	State []byte      `msgpack:"state"`
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Save replaces a snapshot. A crash leaves the old one or the new.
func (s *Store) Save(name SnapshotName, through Position, state []byte) error {
	data, err := events.Marshal(&Snapshot{events.Version, through, events.At(s.Log.Created), state})
	if err != nil {
		return err
	}
	// A save that was killed leaves its temporary file behind.
	leftovers, _ := fs.Glob(os.DirFS(s.Dir), "."+string(name)+".*")
	for _, leftover := range leftovers {
		_ = os.Remove(filepath.Join(s.Dir, leftover))
	}
	data = s2.Encode(nil, data)
	return paths.WritePrivate(filepath.Join(s.Dir, string(name)), binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli)))
}

// Load returns a snapshot, or the zero one if there is none.
func (s *Store) Load(name SnapshotName) (snapshot Snapshot, err error) {
	path := filepath.Join(s.Dir, string(name))
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Snapshot{}, nil
	}
	if err != nil {
		return Snapshot{}, err
	}
	end := len(data) - crc32.Size
	if end < 0 || crc32.Checksum(data[:end], castagnoli) != binary.BigEndian.Uint32(data[end:]) {
		return Snapshot{}, fmt.Errorf("%s is damaged", path)
	}
	if data, err = s2.Decode(nil, data[:end]); err == nil {
		err = events.Unmarshal(data, &snapshot)
	}
	if snapshot.Version > events.Version {
		err = events.ErrNewerFormat
	}
	if err != nil {
		return Snapshot{}, fmt.Errorf("%s: %w", path, err)
	}
	return snapshot, nil
}
