package tail

import (
	"fmt"
	"io"
	"os"
)

// maxSmall is far above the size of any of a client's files, transcripts and logs apart.
const maxSmall = 8 << 20

// ReadSmall reads a whole file of at most 8 MiB, without its byte-order mark.
func ReadSmall(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxSmall) {
		return nil, fmt.Errorf("it is no regular file of at most %d MiB", maxSmall>>20)
	}
	f, err := openShared(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSmall))
	return withoutBOM(data), err
}
