package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"hash/crc32"
	"os"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/minio/highwayhash"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/ccbus/ccbus/config/paths"
)

// The server keeps a stream in files that it calls blocks. It cuts a block off at the first bad record,
// and leaves the bytes of a deleted message in its block, so the store reads and writes blocks itself.
//
// A record is its length (4 bytes), sequence number (8), time (8) and subject's length (2), all little-endian;
// its subject; if it has a header, the header's length (4) and the header; its data; and a checksum (8).
const (
	recordHead   = 22
	checksumSize = 8
	// hasHeader is a bit of a record's length.
	hasHeader = 1 << 31
	// mostRecords is more than any stream will ever have.
	mostRecords = 1 << 48
)

// recordKind is the top bits of a record's sequence number.
type recordKind uint64

const (
	message recordKind = 0
	// placeholder keeps a sequence number in use, and has no message.
	placeholder recordKind = 1 << 63
	// tombstone says that an earlier message is deleted.
	tombstone recordKind = 1 << 62
)

type record struct {
	kind recordKind
	seq  uint64
	// at is in Unix nanoseconds.
	at                    int64
	subject, header, data []byte
}

// block is the sound records of one file.
type block struct {
	path    string
	sum     hash.Hash64
	records []record
	// broken means that the file has bad bytes before a sound record. torn means that it ends in bad bytes.
	broken, torn bool
	compressed   bool
	content      []byte
	// fileSize and fileSum are of the file as it was loaded.
	fileSize int64
	fileSum  uint32
}

// checksumFor returns the server's checksum for the file that has this name in its scheme.
func checksumFor(name string) hash.Hash64 {
	key := sha256.Sum256([]byte(name))
	sum, _ := highwayhash.New64(key[:]) // The key has the right length.
	return sum
}

// load reads the file. After bad bytes it goes on with the next record that is sound.
func (b *block) load() (err error) {
	if b.content, err = os.ReadFile(b.path); err != nil {
		return err
	}
	b.fileSize, b.fileSum = int64(len(b.content)), crc32.Checksum(b.content, castagnoli)
	b.decompress()
	for rest := b.content; len(rest) > 0; {
		r, size := b.decode(rest)
		if size > 0 {
			b.records, b.broken = append(b.records, r), b.broken || b.torn
		}
		b.torn, rest = size == 0, rest[max(size, 1):]
	}
	return nil
}

// decompress unpacks a compressed block. That is a header, an S2 stream of all but the last checksum, and that checksum.
func (b *block) decompress() {
	const streamStart, mostAhead = "S2sTwO", 32
	magic := bytes.Index(b.content[:min(len(b.content), mostAhead)], []byte(streamStart)) - 4
	end := len(b.content) - checksumSize
	if magic < 0 || magic > end {
		return
	}
	var info server.CompressionInfo
	size, _ := info.UnmarshalMetadata(b.content) // A bad header has the size zero.
	plain := bytes.NewBuffer(make([]byte, 0, min(info.OriginalSize, maxPayload)+bytes.MinRead))
	_, err := plain.ReadFrom(s2.NewReader(bytes.NewReader(b.content[magic:end])))
	if err != nil {
		// The records' own checksums tell which of them the fault has reached.
		plain.Reset()
		_, _ = plain.ReadFrom(s2.NewReader(bytes.NewReader(b.content[magic:end]), s2.ReaderIgnoreCRC()))
	}
	b.content, b.compressed, b.broken = append(plain.Bytes(), b.content[end:]...), true, size != magic || err != nil
}

// decode returns the record that data begins with and its size, which is zero if no sound record begins there.
func (b *block) decode(data []byte) (r record, size int) {
	if len(data) < recordHead+checksumSize {
		return r, 0
	}
	length, seq := binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint64(data[4:])
	size, subjectEnd := int(length&^hasHeader), recordHead+int(binary.LittleEndian.Uint16(data[20:]))
	r.kind = recordKind(seq) & (placeholder | tombstone)
	r.seq, r.at = seq&^uint64(r.kind), int64(binary.LittleEndian.Uint64(data[12:]))
	if size > len(data) || subjectEnd+checksumSize > size || r.seq > mostRecords {
		return r, 0
	}
	r.subject, r.data = data[recordHead:subjectEnd], data[subjectEnd:size-checksumSize]
	if length&hasHeader != 0 {
		if len(r.data) < 4 || uint64(binary.LittleEndian.Uint32(r.data)) > uint64(len(r.data)-4) {
			return r, 0
		}
		end := 4 + binary.LittleEndian.Uint32(r.data)
		r.header, r.data = r.data[4:end], r.data[end:]
	}
	if !r.partsFit(data[recordHead:size]) || !bytes.Equal(b.checksum(nil, data, r), data[size-checksumSize:size]) {
		return r, 0
	}
	return r, size
}

// partsFit checks the lengths of a record's subject and header, which its checksum does not cover. Only
// a frame is stored without a header, and a frame is a map whose first key is its version.
func (r record) partsFit(parts []byte) bool {
	const headerEnd, frameStart, longestSubject = "\r\n\r\n", "\xa7version", 160
	if r.header != nil {
		return len(r.header) >= len(headerEnd) && bytes.Index(r.header, []byte(headerEnd)) == len(r.header)-len(headerEnd)
	}
	key := bytes.Index(parts[:min(len(parts), longestSubject)], []byte(frameStart))
	return key < 0 || key == len(r.subject)+1
}

func (b *block) checksum(to, head []byte, r record) []byte {
	b.sum.Reset()
	for _, part := range [][]byte{head[4:20], r.subject, r.header, r.data} {
		b.sum.Write(part)
	}
	return b.sum.Sum(to)
}

func (b *block) encode(to []byte, r record) []byte {
	start := len(to)
	to = binary.LittleEndian.AppendUint32(to, 0)
	to = binary.LittleEndian.AppendUint64(to, r.seq|uint64(r.kind))
	to = binary.LittleEndian.AppendUint64(to, uint64(r.at))
	to = append(binary.LittleEndian.AppendUint16(to, uint16(len(r.subject))), r.subject...)
	var flag uint32
	if r.header != nil {
		to, flag = append(binary.LittleEndian.AppendUint32(to, uint32(len(r.header))), r.header...), hasHeader
	}
	to = b.checksum(append(to, r.data...), to[start:], r)
	binary.LittleEndian.PutUint32(to[start:], uint32(len(to)-start)|flag)
	return to
}

// filter keeps the records that pass an edit, which is given the newest first.
func (b *block) filter(edit edit) {
	var kept []record
	for _, r := range slices.Backward(b.records) {
		if edit(&r) {
			kept = append(kept, r)
		}
	}
	slices.Reverse(kept)
	b.records = kept
}

// endAt makes the block one that the server can append to, with the number after end.
func (b *block) endAt(end uint64) {
	if b.compressed {
		b.content, b.compressed = nil, false
	}
	if end > 0 && !slices.ContainsFunc(b.records, func(r record) bool { return r.kind == message && r.seq == end }) {
		b.records = append(b.records, record{kind: placeholder, seq: end, at: time.Now().UnixNano()})
	}
}

// save makes the file hold the records and nothing else. A crash leaves the old file or the new.
func (b *block) save() error {
	content := make([]byte, 0, len(b.content))
	for _, r := range b.records {
		content = b.encode(content, r)
	}
	switch {
	case !b.broken && bytes.Equal(content, b.content):
		return nil
	case !b.compressed && bytes.HasPrefix(b.content, content):
		// This takes no room, so it works on a full disk.
		return os.Truncate(b.path, int64(len(content)))
	case b.compressed:
		packed, err := server.S2Compression.Compress(content)
		if err != nil {
			return err
		}
		content = append((&server.CompressionInfo{Algorithm: server.S2Compression, OriginalSize: uint64(len(content))}).MarshalMetadata(), packed...)
	}
	return paths.WritePrivate(b.path, content)
}
