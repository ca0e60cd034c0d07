package store

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"slices"
)

// blockSum is what was found in a sound block, with a checksum of the file. That is several times
// quicker to check than the records, and so spares a start most of its work on the blocks that are full.
type blockSum struct {
	Index, Size              int64
	Checksum                 uint32
	First, Last, Hole, Whole uint64
	Compressed               bool
}

// fileSum returns the size and the checksum of a file.
func fileSum(path string) (size int64, checksum uint32, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, 0, err
	}
	defer file.Close()
	sum := crc32.New(castagnoli)
	size, err = io.Copy(sum, file)
	return size, sum.Sum32(), err
}

// loadSums reads the sums that the last run has left. A file that is missing or damaged only costs time.
func (f *folder) loadSums() {
	data := readChecked(f.sumsPath)
	f.sums = make([]blockSum, len(data)/binary.Size(blockSum{}))
	_, _ = binary.Decode(data, binary.BigEndian, f.sums) // The data is long enough.
}

// saveSums writes the sums of the sound blocks before the last, if they have changed.
func (f *folder) saveSums() {
	var sums []blockSum
	for _, s := range f.blocks[:max(len(f.blocks)-1, 0)] {
		if !s.broken && !s.torn && s.size > 0 {
			sums = append(sums, blockSum{int64(s.index), s.size, s.checksum, s.first, s.last, s.hole, s.whole, s.compressed})
		}
	}
	if !slices.Equal(sums, f.sums) {
		f.sums = sums
		_ = os.WriteFile(f.sumsPath, checked(sums), 0o600)
	}
}

// recall fills in a summary from the sums, if its block is still the same in every byte.
func (f *folder) recall(s *summary) bool {
	i := slices.IndexFunc(f.sums, func(sum blockSum) bool { return sum.Index == int64(s.index) })
	if i < 0 {
		return false
	}
	was := f.sums[i]
	if size, checksum, err := fileSum(s.path); err != nil || size != was.Size || checksum != was.Checksum {
		return false
	}
	s.size, s.checksum, s.first, s.span, s.compressed = was.Size, was.Checksum, was.First, span{was.Last, was.Hole, was.Whole}, was.Compressed
	return true
}

// checked encodes numbers, and adds a checksum.
func checked(numbers any) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, numbers) // Numbers always encode.
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// readChecked returns what checked has encoded in a file, or nothing if that is missing or damaged.
func readChecked(path string) []byte {
	data, _ := os.ReadFile(path)
	end := len(data) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil
	}
	return data[:end]
}
