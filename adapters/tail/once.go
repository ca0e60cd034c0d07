package tail

import (
	"fmt"
	"io"
	"os"
)

// endingSize is how much of a file's end is read at first.
const endingSize = 32 << 10

// Ending passes the whole lines at a file's end to visit, in order. If visit returns
// true for none of them, Ending starts over with a larger part of the file.
func Ending(path string, visit func(line []byte) (found bool)) error {
	whole, err := open(path)
	if err != nil {
		return err
	}
	defer whole.Close()
	length, found := whole.Stamp().Size, false
	for size, from := int64(endingSize), length; from > 0 && !found && err == nil; size *= 8 {
		from = max(length-size, 0)
		end := FromReader(io.NewSectionReader(whole.file, from, length-from))
		for line := range end.All {
			// The first line may be the rest of a longer one.
			if (from == 0 || line.Offset > 0) && visit(line.Bytes) {
				found = true
			}
		}
		err, _ = end.Err(), end.Close() // A stream has nothing to close.
	}
	return err
}

// maxSmall is far above the size of any of a client's files, transcripts and logs apart.
const maxSmall = 8 << 20

// ReadSmall reads a whole file of at most 8 MiB, without its byte-order mark.
func ReadSmall(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, notRegular(path)
	} else if err == nil && info.Size() > maxSmall {
		return nil, fmt.Errorf("it is larger than %d MiB", maxSmall>>20)
	}
	f, err := openShared(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSmall))
	return withoutBOM(data), err
}
