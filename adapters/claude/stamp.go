package claude

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

// stamp tells one state of a file from another. It is zero for a file that is missing.
type stamp struct {
	Size     int64 `msgpack:"s,omitempty"`
	Modified int64 `msgpack:"m,omitempty"`
}

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

func stat(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stampOf(info)
}

func (s stamp) time() time.Time { return time.Unix(0, s.Modified) }

// stampGrain is the coarsest step of a file system's clock that is allowed for.
const stampGrain = 20 * time.Millisecond

// settled reports whether any later write is sure to give another stamp.
func (s stamp) settled() bool { return time.Since(s.time()).Abs() > stampGrain }

// maxSmallFile bounds a registry entry, a card or a settings file.
const maxSmallFile = 8 << 20

// readJSON decodes a small file, and returns its bytes too.
func readJSON[T any](path string, into *T) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxSmallFile) {
		return nil, fmt.Errorf("it is no regular file of at most %d MiB", maxSmallFile>>20)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSmallFile))
	if err != nil {
		return nil, err
	}
	return data, json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), into)
}
