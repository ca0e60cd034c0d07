package store

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/ccbus/ccbus/config/paths"
)

// folder is one stream's files. It remembers what it found in each, and reads a file again only if that has changed.
type folder struct {
	stream, dir string
	meta        []stamp
	blocks      []summary
	// sound means that the files were without fault when they got their stamps.
	sound bool

	sumsPath string
	sums     []blockSum
}

func folderOf(store, stream string) *folder {
	f := &folder{
		stream: stream, sumsPath: filepath.Join(store, stream+".sums"),
		dir: filepath.Join(store, server.JetStreamStoreDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams", stream),
	}
	f.loadSums()
	return f
}

// stamp is how a file looked at one time. info is nil if there was no file.
type stamp struct {
	path string
	info fs.FileInfo
}

func stampOf(path string) stamp {
	info, _ := os.Stat(path)
	return stamp{path, info}
}

// holds reports whether the file still looks the same. It needs no file descriptor.
func (s stamp) holds() bool {
	now := stampOf(s.path).info
	if s.info == nil || now == nil {
		return s.info == now
	}
	return os.SameFile(s.info, now) && s.info.Size() == now.Size() && s.info.ModTime().Equal(now.ModTime())
}

// span describes a run of records by their sequence numbers.
type span struct {
	// last is the highest number in use, and hole the highest up to there that has no message.
	last, hole uint64
	// whole is the highest number that is not part of an unfinished batch.
	whole uint64
}

// summary describes a block. Its span takes the numbers before first to be there.
type summary struct {
	stamp
	index int
	first uint64
	span
	broken, torn, compressed bool
	// size and checksum are those of the bytes that were read. The size is zero once the block has grown.
	size     int64
	checksum uint32
}

// condition is what is found in a stream's files.
type condition struct {
	span
	// damaged lists the files that have faults. torn means that the last block ends in bad bytes, as a crash can leave it.
	damaged []string
	torn    bool
	// closed means that the last block with records is compressed. The server would ruin it by appending to it.
	closed bool
	// unfinished means that the stream has no message and lacks part of its settings, as after a crash while it was made.
	unfinished bool
}

func (f *folder) blockPath(index int) string {
	return filepath.Join(f.dir, "msgs", fmt.Sprint(index, ".blk"))
}

func (f *folder) block(index int) *block {
	return &block{path: f.blockPath(index), sum: checksumFor(fmt.Sprint(f.stream, "-", index))}
}

// indices returns the numbers of the blocks, in order.
func (f *folder) indices() (list []int, err error) {
	entries, err := os.ReadDir(filepath.Join(f.dir, "msgs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if index, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".blk")); err == nil {
			list = append(list, index)
		}
	}
	slices.Sort(list)
	return list, nil
}

// faults lists what is wrong with a stream whose messages have reached the disk up to end.
func (f *folder) faults(c condition, end uint64) []string {
	if len(c.damaged) == 0 && c.last < end {
		return []string{f.dir}
	}
	return c.damaged
}

// inspect checks the stream's files. A file that cannot be read is an error, and not damage.
func (f *folder) inspect() (c condition, err error) {
	meta := []stamp{stampOf(filepath.Join(f.dir, server.JetStreamMetaFile)), stampOf(filepath.Join(f.dir, server.JetStreamMetaFileSum))}
	sound, metaErr := soundMeta(f.dir, f.stream)
	indices, err := f.indices()
	if err = errors.Join(metaErr, err); err != nil {
		return c, err
	}
	var blocks []summary
	for i, index := range indices {
		s, err := f.summarize(index)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return c, err
		}
		if c.torn = s.torn && i == len(indices)-1; s.broken || s.torn && !c.torn {
			c.damaged = append(c.damaged, s.path)
		}
		if s.last > 0 {
			c.closed = s.compressed
		}
		if s.first > c.last+1 {
			c.hole = s.first - 1
		}
		c.span, blocks = span{max(c.last, s.last), max(c.hole, s.hole), max(c.whole, s.whole)}, append(blocks, s)
	}
	if !sound && c.last > 0 {
		c.damaged = append(c.damaged, meta[0].path)
	}
	c.unfinished = !sound && c.last == 0 && stampOf(f.dir).info != nil
	f.meta, f.blocks, f.sound = meta, blocks, false
	f.saveSums()
	return c, nil
}

func (f *folder) summarize(index int) (summary, error) {
	if i := slices.IndexFunc(f.blocks, func(s summary) bool { return s.index == index }); i >= 0 && f.blocks[i].holds() {
		return f.blocks[i], nil
	}
	b := f.block(index)
	s := summary{stamp: stampOf(b.path), index: index}
	if f.recall(&s) {
		return s, nil
	}
	err := b.load()
	s.broken, s.torn, s.compressed, s.size, s.checksum = b.broken, b.torn, b.compressed, b.fileSize, b.fileSum
	for _, r := range b.records {
		if r.seq <= s.last || r.kind == tombstone && s.first != 0 {
			continue
		}
		switch {
		case r.kind == placeholder:
			s.hole = r.seq
		case r.kind == tombstone:
		case s.first == 0:
			s.first = r.seq
		case r.seq > s.last+1:
			s.hole = r.seq - 1
		}
		if s.last = r.seq; !bytes.Contains(r.header, []byte(jetstreamext.BatchIDHeader)) || bytes.Contains(r.header, []byte(jetstreamext.BatchCommitHeader)) {
			s.whole = r.seq
		}
	}
	return s, err
}

// unchanged reports whether every file still looks as it did when it was last inspected or written.
func (f *folder) unchanged() bool {
	return f.sound && !slices.ContainsFunc(f.meta, func(s stamp) bool { return !s.holds() }) &&
		!slices.ContainsFunc(f.blocks, func(s summary) bool { return !s.holds() })
}

// grew notes that the server has appended the messages up to last to files that were unchanged. Unless
// the last block is seen to have taken them, the files must be inspected again.
func (f *folder) grew(last uint64) {
	if f.sound = f.sound && len(f.blocks) > 0; !f.sound {
		return
	}
	s := &f.blocks[len(f.blocks)-1]
	now, next := stampOf(s.path), stampOf(f.blockPath(s.index+1))
	if f.sound = s.first != 0 && now.info != nil && os.SameFile(s.info, now.info) && now.info.Size() > s.info.Size() && next.info == nil; f.sound {
		s.stamp, s.last, s.whole, s.size = now, last, last, 0
	}
}

// soundMeta reports whether the folder of a stream or a consumer has its settings, with their checksum.
func soundMeta(dir, name string) (bool, error) {
	meta, metaErr := os.ReadFile(filepath.Join(dir, server.JetStreamMetaFile))
	sum, sumErr := os.ReadFile(filepath.Join(dir, server.JetStreamMetaFileSum))
	for _, err := range []error{metaErr, sumErr} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	return bytes.Equal(sum, metaSum(name, meta)), nil
}

func metaSum(name string, meta []byte) []byte {
	sum := checksumFor(name)
	sum.Write(meta)
	return hex.AppendEncode(nil, sum.Sum(nil))
}

// writeMeta writes the stream's settings as those of a stream that is made now.
func (f *folder) writeMeta(config jetstream.StreamConfig) error {
	meta, _ := json.Marshal(struct { // Settings always encode.
		Created time.Time
		jetstream.StreamConfig
	}{time.Now().UTC(), config})
	return errors.Join(
		os.MkdirAll(filepath.Join(f.dir, "msgs"), 0o700),
		paths.WritePrivate(filepath.Join(f.dir, server.JetStreamMetaFile), meta),
		paths.WritePrivate(filepath.Join(f.dir, server.JetStreamMetaFileSum), metaSum(f.stream, meta)))
}

// edit changes a message's record, and reports whether the message is to stay.
type edit func(*record) bool

func keepAll(*record) bool { return true }

// rewrite leaves the stream with sound files that hold nothing but the messages up to keep which pass an edit, the
// newest of them first. Each keeps its number, and the next message gets the one after end. The server must be
// stopped. Each step leaves a stream that it can open.
func (f *folder) rewrite(config jetstream.StreamConfig, keep, end uint64, edit edit) error {
	sound, err := soundMeta(f.dir, f.stream)
	if err == nil && !sound {
		err = f.writeMeta(config)
	}
	if err = errors.Join(err, os.MkdirAll(filepath.Join(f.dir, "msgs"), 0o700), f.removeAllButBlocks()); err != nil {
		return err
	}
	indices, err := f.indices()
	if len(indices) == 0 {
		indices = []int{1}
	}
	if err != nil {
		return err
	}
	newest := true
	for i, index := range slices.Backward(indices) {
		b := f.block(index)
		if err := b.load(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		reached := i == 0 || len(b.records) > 0 && b.records[0].seq <= keep
		b.filter(func(r *record) bool { return r.seq <= keep && (r.kind == tombstone || r.kind == message && edit(r)) })
		if newest && reached {
			b.endAt(end)
			newest = false
		}
		if len(b.records) == 0 {
			err = os.RemoveAll(b.path)
		} else {
			err = b.save()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// removeAllButBlocks removes the server's index, which it then makes again, and the copies of messages that a crash may leave.
func (f *folder) removeAllButBlocks() error {
	var failed error
	for dir, stays := range map[string]func(string) bool{
		f.dir: func(name string) bool {
			return slices.Contains([]string{"msgs", "obs", server.JetStreamMetaFile, server.JetStreamMetaFileSum}, name)
		},
		filepath.Join(f.dir, "msgs"): func(name string) bool { return strings.HasSuffix(name, ".blk") },
	} {
		entries, err := os.ReadDir(dir)
		for _, entry := range entries {
			if !stays(entry.Name()) {
				err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
			}
		}
		failed = errors.Join(failed, err)
	}
	return failed
}
